//! Removes records: on request and by retention. All of it waits on the disk.

use std::task::{Context, Poll};

use klamm_log::{Log, StorageError};
use klamm_wire::{Now, Offset};

use super::Replica;
use crate::ReplicaError;

impl Replica {
    /// Deletes the records below `offset`, or all committed ones, and gives the new log start.
    pub fn delete_records(&self, offset: Option<Offset>) -> Result<Offset, ReplicaError> {
        let high_watermark = self.leader_high_watermark()?;
        let offset = offset.unwrap_or(high_watermark);
        if !(Offset(0)..=high_watermark).contains(&offset) {
            let start = self.0.log.offsets().start;
            return Err(ReplicaError::OutOfRange { start, end: high_watermark });
        }
        Ok(self.moving_start(|log| log.advance_start(offset))?)
    }

    /// Ready once no replica on a serving broker has records below `start`, with the lowest of
    /// their log starts. This does not wait on the disk.
    pub fn poll_low_watermark(
        &self,
        start: Offset,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Offset, ReplicaError>> {
        let mut state = self.0.state.lock();
        let (_, leadership) = state.lead(None)?;
        match leadership.low_watermark(self.0.log.offsets().start, &self.0.board) {
            Some(low_watermark) if low_watermark >= start => Poll::Ready(Ok(low_watermark)),
            _ => {
                state.wait(cx);
                Poll::Pending
            }
        }
    }

    /// Deletes what retention no longer keeps.
    ///
    /// Only the leader decides what to delete. Followers adopt its log start, so they all agree.
    pub fn apply_retention(&self, now: Now) -> Result<Offset, ReplicaError> {
        let deletable_end = self.leader_high_watermark().unwrap_or(Offset(0));
        Ok(self.moving_start(|log| log.apply_retention(now, deletable_end))?)
    }

    fn leader_high_watermark(&self) -> Result<Offset, ReplicaError> {
        let mut state = self.0.state.lock();
        state.lead(None)?;
        Ok(state.high_watermark)
    }

    /// Runs what may move the log's start, and tells waiting fetches if it did.
    pub(super) fn moving_start(
        &self,
        change: impl FnOnce(&Log) -> Result<Offset, StorageError>,
    ) -> Result<Offset, StorageError> {
        let before = self.0.log.offsets().start;
        let start = change(&self.0.log)?;
        if start != before {
            let mut state = self.0.state.lock();
            state.high_watermark = state.high_watermark.max(start);
            state.wake_fetches();
        }
        Ok(start)
    }
}
