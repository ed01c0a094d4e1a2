//! Decides what a fetch may read.

use std::sync::Arc;

use klamm_log::{Log, Offsets};
use klamm_wire::{BrokerEpoch, LeaderEpoch, Monotonic, NodeId, Offset};

use super::{CleaningMarks, Replica, Role, State, check_online};
use crate::following::Distance;
use crate::leadership::Progress;
use crate::watcher::Watcher;
use crate::{Lane, ReplicaError};

/// Who fetches.
#[derive(Clone, Debug)]
pub(crate) enum Fetcher {
    Consumer {
        /// Whether it is new enough to read from a follower (KIP-392).
        accepts_followers: bool,
        /// Whether it reads only decided transactions, and is told which were aborted.
        read_committed: bool,
        /// The brokers in its rack, unless this is one of them.
        nearer: Option<Arc<[NodeId]>>,
    },
    Follower {
        node: NodeId,
        broker_epoch: Option<BrokerEpoch>,
    },
}

impl Fetcher {
    pub(crate) fn is_follower(&self) -> bool {
        matches!(self, Fetcher::Follower { .. })
    }

    pub(crate) fn reads_committed(&self) -> bool {
        matches!(self, Fetcher::Consumer { read_committed: true, .. })
    }
}

/// Where a fetcher stands in one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) offset: Offset,
    /// The epoch that it believes to be current.
    pub(crate) leader_epoch: Option<LeaderEpoch>,
    /// The epoch of the last record that it has.
    pub(crate) last_epoch: Option<LeaderEpoch>,
    /// Where a follower's log starts.
    pub(crate) start: Offset,
    /// How far a follower has compacted.
    pub(crate) cleaned_to: Offset,
    /// The high watermark of a follower that wants to hear of a higher at once (KIP-1166).
    pub(crate) high_watermark: Option<Offset>,
    /// Whether it has just said so. What a session only remembers is no sign of life.
    pub(crate) is_fresh: bool,
}

/// What a replica lets a fetcher see.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub(crate) leader_epoch: LeaderEpoch,
    pub(crate) start: Offset,
    pub(crate) high_watermark: Offset,
    pub(crate) last_stable: Offset,
    pub(crate) cleaning: CleaningMarks,
    /// It may read the records below this.
    pub(crate) readable_end: Offset,
    pub(crate) lane: Lane,
    pub(crate) detour: Option<Detour>,
}

/// What a fetcher gets in place of records.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Detour {
    /// It has records that this log lacks. These are their last common epoch, and its end here.
    Diverged(LeaderEpoch, Offset),
    /// It should read from this follower.
    Nearer(NodeId),
}

impl Replica {
    /// Checks a fetcher's position and notes a follower's progress. If it succeeds, `subscriber`
    /// hears of the first change after the window that it returns.
    pub(crate) fn open_window(
        &self,
        fetcher: &Fetcher,
        position: Position,
        subscriber: Option<(&Arc<Watcher>, usize)>,
        now: Monotonic,
    ) -> Result<Window, ReplicaError> {
        let log = &self.0.log;
        let state = &mut *self.0.state.lock();
        let leader_epoch = state.check_epoch(position.leader_epoch)?;
        self.check_serves(state, fetcher, position)?;
        check_online(log)?;
        let offsets = log.offsets();
        let (mut detour, mut lane) = (check_position(log, offsets, position)?, Lane::Live);

        match (fetcher, &state.role) {
            // A diverging follower's offset counts records that the leader never had.
            _ if detour.is_some() => {}
            (&Fetcher::Follower { node, broker_epoch }, _) => {
                let Position { start, offset: end, cleaned_to, high_watermark, is_fresh, .. } =
                    position;
                let has_consumers = high_watermark.is_some();
                let progress = Progress { broker_epoch, start, end, cleaned_to, has_consumers };
                let progress = is_fresh.then_some(progress);
                lane = self.handle_follower(state, node, progress, offsets.written, now)?;
            }
            (Fetcher::Consumer { nearer: Some(nearer), .. }, Role::Leader(leadership)) => {
                let spread = log.partition().index as usize;
                let chosen = leadership.choose_reader(nearer, position.offset, spread);
                detour = chosen.map(Detour::Nearer);
            }
            (Fetcher::Consumer { .. }, _) => {}
        }

        let cleaning = match &state.role {
            Role::Leader(leadership) if fetcher.is_follower() => leadership.cleaning,
            _ => CleaningMarks::default(),
        };
        let high_watermark = state.high_watermark;
        // A follower's progress may just have committed a marker.
        let is_stale = fetcher.is_follower() && offsets.first_unstable.is_some();
        let last_stable = state.last_stable(if is_stale { log.offsets() } else { offsets });
        let (subscribers, readable_end) = match fetcher {
            Fetcher::Consumer { read_committed: true, .. } => (&mut state.consumers, last_stable),
            Fetcher::Consumer { .. } => (&mut state.consumers, high_watermark),
            Fetcher::Follower { .. } => (&mut state.followers, offsets.written),
        };
        if let Some((watcher, slot)) = subscriber {
            subscribers.add(watcher, slot);
        }
        let readable_end = if detour.is_some() { position.offset } else { readable_end };
        Ok(Window {
            leader_epoch,
            start: offsets.start,
            high_watermark,
            last_stable,
            cleaning,
            readable_end,
            lane,
            detour,
        })
    }

    /// A follower that is out of sync serves nobody: it could keep a consumer waiting for hours,
    /// or call its offset out of range.
    fn check_serves(
        &self,
        state: &mut State,
        fetcher: &Fetcher,
        position: Position,
    ) -> Result<(), ReplicaError> {
        match (&mut state.role, fetcher) {
            (Role::Leader(_), Fetcher::Consumer { .. }) => Ok(()),
            (Role::Leader(it), Fetcher::Follower { node, .. }) if it.has_follower(*node) => Ok(()),
            // It may have heard before this node that it is a replica, and so should try again.
            (Role::Leader(_), Fetcher::Follower { .. }) if position.leader_epoch.is_some() => {
                Err(ReplicaError::UnknownEpoch)
            }
            (Role::Follower(following), Fetcher::Consumer { accepts_followers: true, .. })
                if following.distance == Distance::InSync && !state.is_cutting =>
            {
                if !std::mem::replace(&mut following.has_consumers, true) {
                    self.nudge_link(state, None);
                }
                Ok(())
            }
            _ => Err(ReplicaError::NotLeader),
        }
    }

    /// Notes that `node` is being read for, and gives the lane that it is due.
    fn handle_follower(
        &self,
        state: &mut State,
        node: NodeId,
        progress: Option<Progress>,
        leader_end: Offset,
        now: Monotonic,
    ) -> Result<Lane, ReplicaError> {
        let (board, log) = (&self.0.board, &self.0.log);
        if let Some(progress) = progress {
            let high_watermark = state.high_watermark;
            let (_, leadership) = state.lead(None)?;
            let has_new_start = leadership.handle_progress(node, progress, leader_end, now);
            if leadership.consider_admitting(node, high_watermark, board, now) {
                board.check_at(now, self.downgrade());
            }
            if has_new_start {
                state.wake_waiters();
            }
            state.advance(log);
        }
        let (_, leadership) = state.lead(None)?;
        leadership.handle_read(node, leader_end, now);
        if !leadership.is_behind(node, now) {
            return Ok(Lane::Live);
        }
        let listed = &state.config.throttled_leaders;
        Ok(Lane::when_behind(listed.contains(log.partition().index, board.node())))
    }

    pub(crate) fn unsubscribe(&self, watcher: &Arc<Watcher>) {
        let mut state = self.0.state.lock();
        state.consumers.remove(watcher);
        state.followers.remove(watcher);
    }
}

fn check_position(
    log: &Log,
    offsets: Offsets,
    position: Position,
) -> Result<Option<Detour>, ReplicaError> {
    let out_of_range = || ReplicaError::OutOfRange { start: offsets.start, end: offsets.end };
    if position.offset < offsets.start {
        return Err(out_of_range());
    }
    if let Some(last_epoch) = position.last_epoch {
        let (epoch, end) = log.end_of_epoch(last_epoch).ok_or_else(out_of_range)?;
        if epoch < last_epoch || end < position.offset {
            return Ok(Some(Detour::Diverged(epoch, end)));
        }
    }
    if position.offset > offsets.end { Err(out_of_range()) } else { Ok(None) }
}
