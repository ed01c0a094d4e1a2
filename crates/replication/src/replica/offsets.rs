//! Answers questions about offsets: by time, by name and by epoch.

use klamm_log::TimedOffset;
use klamm_wire::{LeaderEpoch, Offset, Timestamp};

use super::{Replica, check_online};
use crate::ReplicaError;

/// Which offset is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffsetQuery {
    /// The log's start.
    Earliest,
    /// The high watermark.
    Latest,
    /// The first record with the largest timestamp.
    LargestTimestamp,
    /// The first record whose timestamp is this or later.
    AtOrAfter(Timestamp),
}

impl OffsetQuery {
    /// Whether answering it can wait on the disk.
    pub fn needs_disk(self) -> bool {
        matches!(self, OffsetQuery::LargestTimestamp | OffsetQuery::AtOrAfter(_))
    }
}

impl Replica {
    /// Finds an offset among the committed records. See [`OffsetQuery::needs_disk`].
    pub fn find_offset(
        &self,
        query: OffsetQuery,
        epoch: Option<LeaderEpoch>,
    ) -> Result<Option<TimedOffset>, ReplicaError> {
        let log = &self.0.log;
        let (leader_epoch, high_watermark, is_settled) = {
            let mut state = self.0.state.lock();
            let high_watermark = state.high_watermark;
            let (leader_epoch, leadership) = state.lead(epoch)?;
            (leader_epoch, high_watermark, high_watermark >= leadership.epoch_start)
        };
        check_online(log)?;
        let untimed =
            |offset, leader_epoch| TimedOffset { offset, timestamp: Timestamp::NONE, leader_epoch };
        let found = match query {
            OffsetQuery::Earliest => {
                let start = log.offsets().start;
                return Ok(Some(untimed(start, log.epoch_of(start))));
            }
            OffsetQuery::Latest | OffsetQuery::LargestTimestamp if !is_settled => None,
            OffsetQuery::Latest => Some(untimed(high_watermark, Some(leader_epoch))),
            OffsetQuery::LargestTimestamp => log.offset_of_max_timestamp(high_watermark)?,
            OffsetQuery::AtOrAfter(time) => log.offset_for_timestamp(time, high_watermark)?,
        };
        // The last leader may have shown more, and an answer must never go backwards.
        if found.is_none() && !is_settled {
            Err(ReplicaError::OffsetNotAvailable)
        } else {
            Ok(found)
        }
    }

    /// The largest epoch in the log that is no later than `asked`, and the offset where it ends.
    pub fn end_of_epoch(
        &self,
        asked: LeaderEpoch,
        epoch: Option<LeaderEpoch>,
    ) -> Result<Option<(LeaderEpoch, Offset)>, ReplicaError> {
        let mut state = self.0.state.lock();
        state.lead(epoch)?;
        check_online(&self.0.log)?;
        Ok(self.0.log.end_of_epoch(asked))
    }
}
