//! A follower's side of replication: what to ask the leader for, and what to do with the answer.

use klamm_log::{AppendError, Origin, StorageError};
use klamm_records::{CorruptBatch, batches};
use klamm_wire::messages::fetch::{FetchPartition, PartitionData};
use klamm_wire::{ErrorCode, LeaderEpoch, NodeId, Now, Offset};

use super::{Replica, Role, State};

/// A follower's next fetch.
#[derive(Clone, Debug, PartialEq)]
pub struct FollowPosition {
    /// Whom to ask.
    pub leader: NodeId,
    /// What to ask for.
    pub request: FetchPartition,
}

/// Why a follower could not use its leader's answer.
#[derive(Debug, thiserror::Error)]
pub enum FollowError {
    /// The leader refused the fetch.
    #[error("the leader answered {0}")]
    Refused(ErrorCode),
    /// The records were damaged on the leader's disk or on the way.
    #[error("the leader sent a damaged batch: {0}")]
    Corrupt(#[from] CorruptBatch),
    /// The records could not be read from the leader's file.
    #[error("the leader's records cannot be read: {0}")]
    Unreadable(#[from] std::io::Error),
    /// The log refused the records.
    #[error(transparent)]
    Append(#[from] AppendError),
    /// The log or its disk is unusable.
    #[error(transparent)]
    Storage(#[from] StorageError),
}

impl Replica {
    /// The next fetch, if there is a leader to follow.
    ///
    /// The leader takes the fetch offset as a promise that the records below it are safe here, so
    /// there is none until the log has written, and if need be synced, all that it was given.
    pub fn follow_position(&self, max_bytes: i32) -> Option<FollowPosition> {
        let state = self.0.state.lock();
        let Role::Follower { leader: Some(leader) } = state.role else { return None };
        let offsets = self.0.log.offsets();
        let has_records = offsets.end > offsets.start;
        let last_epoch = has_records.then(|| self.0.log.epoch_of(offsets.end + -1)).flatten();
        let request = FetchPartition {
            partition: self.0.log.partition().index,
            current_leader_epoch: state.epochs?.0.0,
            fetch_offset: offsets.end.0,
            last_fetched_epoch: LeaderEpoch::to_wire(last_epoch),
            log_start_offset: offsets.start.0,
            high_watermark: state.high_watermark.0,
            partition_max_bytes: max_bytes,
            ..FetchPartition::default()
        };
        (offsets.progress == offsets.end).then_some(FollowPosition { leader, request })
    }

    /// Applies the leader's answer to `asked`, unless the replica has moved on since.
    ///
    /// This waits on the disk if it truncates or moves the log's start. Appended batches may be
    /// only staged, as with [`Replica::append`].
    pub fn handle_fetched(
        &self,
        asked: &FollowPosition,
        answer: &PartitionData,
        now: Now,
    ) -> Result<(), FollowError> {
        let log = &self.0.log;
        let mut state = self.0.state.lock();
        let end = log.offsets().end;
        let is_current = matches!(state.role, Role::Follower { leader: Some(_) })
            && state.epochs.is_some_and(|(epoch, _)| epoch.0 == asked.request.current_leader_epoch)
            && end.0 == asked.request.fetch_offset;
        if !is_current {
            return Ok(());
        }

        let leader_start = Offset(answer.log_start_offset);
        if answer.error_code == ErrorCode::OFFSET_OUT_OF_RANGE && leader_start >= Offset(0) {
            // The two logs have no record in common that the leader could vouch for.
            log.reset(leader_start)?;
            state.high_watermark = leader_start;
            return Ok(());
        }
        answer.error_code.into_result().map_err(FollowError::Refused)?;
        if let Some(epoch) = LeaderEpoch::from_wire(answer.diverging_epoch.epoch) {
            return self.truncate(
                &mut state,
                epoch,
                Offset(answer.diverging_epoch.end_offset),
                now,
            );
        }

        let records = answer.records.as_ref().map(|records| records.to_bytes()).transpose()?;
        for batch in batches(records.as_deref().unwrap_or_default()) {
            let batch = batch?;
            batch.verify_checksum()?;
            log.append_as_follower(batch, Origin::Client, now)?;
        }
        let offsets = log.offsets();
        let committed_here = Offset(answer.high_watermark).min(offsets.end);
        state.high_watermark = state.high_watermark.max(committed_here);
        if leader_start.min(offsets.written) > offsets.start {
            log.advance_start(leader_start.min(offsets.written))?;
        }
        Ok(())
    }

    /// Cuts the log where it last can agree with the leader's, whose `epoch` ends at `leader_end`.
    ///
    /// The cut is by epoch and never to the high watermark, which on a follower lags behind what
    /// is committed (KIP-101). If this log lacks `epoch`, the next fetch asks about an earlier one,
    /// and so on until the two agree (KIP-279).
    fn truncate(
        &self,
        state: &mut State,
        epoch: LeaderEpoch,
        leader_end: Offset,
        now: Now,
    ) -> Result<(), FollowError> {
        let own_end = self.0.log.end_of_epoch(epoch).map_or(leader_end, |(_, end)| end);
        let end = self.0.log.truncate_to(own_end.min(leader_end), now)?;
        state.high_watermark = state.high_watermark.min(end);
        Ok(())
    }
}
