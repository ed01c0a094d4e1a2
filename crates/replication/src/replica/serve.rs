//! Decides what a fetch may read from a leader.

use std::sync::Arc;

use klamm_wire::{BrokerEpoch, LeaderEpoch, Monotonic, NodeId, Offset};

use super::{Replica, check_online};
use crate::ReplicaError;
use crate::leadership::Report;
use crate::watcher::Watcher;

/// Who fetches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fetcher {
    Consumer,
    Follower { node: NodeId, broker_epoch: Option<BrokerEpoch> },
}

/// Where a fetcher stands in one partition.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    pub(crate) offset: Offset,
    /// The epoch that it believes to be current.
    pub(crate) leader_epoch: Option<LeaderEpoch>,
    /// The epoch of the last record that it has.
    pub(crate) last_epoch: Option<LeaderEpoch>,
}

/// What the leader lets a fetcher see.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub(crate) leader_epoch: LeaderEpoch,
    pub(crate) start: Offset,
    pub(crate) high_watermark: Offset,
    /// It may read the records below this.
    pub(crate) readable_end: Offset,
    /// Set if it has records that the leader lacks: their last common epoch, and its end here.
    pub(crate) diverged_after: Option<(LeaderEpoch, Offset)>,
}

impl Replica {
    /// Checks a fetcher's position and notes a follower's progress. If it succeeds, `subscriber`
    /// hears of the first change after the window that it returns.
    pub(crate) fn open_window(
        &self,
        fetcher: Fetcher,
        position: Position,
        subscriber: Option<(&Arc<Watcher>, usize)>,
        now: Monotonic,
    ) -> Result<Window, ReplicaError> {
        let log = &self.0.log;
        let mut state = self.0.state.lock();
        let high_watermark = state.high_watermark;
        let (leader_epoch, leadership) = state.lead(position.leader_epoch)?;
        check_online(log)?;
        if let Fetcher::Follower { node, .. } = fetcher
            && !leadership.has_follower(node)
        {
            return Err(ReplicaError::NotLeader);
        }

        let offsets = log.offsets();
        let out_of_range = || ReplicaError::OutOfRange { start: offsets.start, end: offsets.end };
        if position.offset < offsets.start {
            return Err(out_of_range());
        }
        let mut diverged_after = None;
        if let Some(last_epoch) = position.last_epoch {
            let (epoch, end) = log.end_of_epoch(last_epoch).ok_or_else(out_of_range)?;
            diverged_after = (epoch < last_epoch || end < position.offset).then_some((epoch, end));
        }
        if diverged_after.is_none() && position.offset > offsets.end {
            return Err(out_of_range());
        }

        // A diverging follower's offset counts records that the leader never had.
        if let (Fetcher::Follower { node, broker_epoch }, None) = (fetcher, diverged_after) {
            let report = Report { node, broker_epoch, offset: position.offset };
            leadership.handle_fetch(report, offsets.written, high_watermark, now);
            state.advance(log);
        }
        if let Some((watcher, slot)) = subscriber {
            state.subscribers.add(watcher, slot);
        }
        let high_watermark = state.high_watermark;
        let readable_end = match fetcher {
            _ if diverged_after.is_some() => position.offset,
            Fetcher::Consumer => high_watermark,
            Fetcher::Follower { .. } => offsets.written,
        };
        Ok(Window {
            leader_epoch,
            start: offsets.start,
            high_watermark,
            readable_end,
            diverged_after,
        })
    }

    pub(crate) fn unsubscribe(&self, watcher: &Arc<Watcher>) {
        self.0.state.lock().subscribers.remove(watcher);
    }
}
