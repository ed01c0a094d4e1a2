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
    /// The end of what the asker may see.
    Latest,
    /// The first record with the largest timestamp.
    LargestTimestamp,
    /// The first record whose timestamp is this or later.
    AtOrAfter(Timestamp),
}

/// Who asks for an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asker {
    /// Only the leader answers it, from the committed records.
    Consumer,
    /// As [`Asker::Consumer`], from the records below the last stable offset.
    CommittedConsumer,
    /// Only the leader answers it, from the whole log.
    Replica,
    /// Any replica answers it, from the whole log.
    Debugger,
}

impl OffsetQuery {
    /// Whether answering it can wait on the disk.
    pub fn needs_disk(self) -> bool {
        matches!(self, OffsetQuery::LargestTimestamp | OffsetQuery::AtOrAfter(_))
    }
}

impl Replica {
    /// Finds an offset. See [`OffsetQuery::needs_disk`].
    pub fn find_offset(
        &self,
        query: OffsetQuery,
        asker: Asker,
        epoch: Option<LeaderEpoch>,
    ) -> Result<Option<TimedOffset>, ReplicaError> {
        let log = &self.0.log;
        let (leader_epoch, visible_end, is_settled) = {
            let mut state = self.0.state.lock();
            let high_watermark = state.high_watermark;
            match asker {
                Asker::Consumer | Asker::CommittedConsumer => {
                    let visible_end = match asker {
                        Asker::CommittedConsumer => state.last_stable(log.offsets()),
                        _ => high_watermark,
                    };
                    let (leader_epoch, leadership) = state.lead(epoch)?;
                    let is_settled = high_watermark >= leadership.tenure.inherited_end;
                    (leader_epoch, visible_end, is_settled)
                }
                Asker::Replica => (state.lead(epoch)?.0, log.offsets().written, true),
                Asker::Debugger => (state.check_epoch(epoch)?, log.offsets().written, true),
            }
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
            OffsetQuery::Latest => Some(untimed(visible_end, Some(leader_epoch))),
            OffsetQuery::LargestTimestamp => log.offset_of_max_timestamp(visible_end)?,
            OffsetQuery::AtOrAfter(time) => log.offset_for_timestamp(time, visible_end)?,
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
