//! A replica's state, and the events that change its role and its high watermark.

mod append;
mod follow;
mod offsets;
mod serve;
mod upkeep;

use std::cmp::Ordering;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use klamm_log::Log;
use klamm_metadata::Partition;
use klamm_wire::{LeaderEpoch, Monotonic, NodeId, Offset, PartitionEpoch};
use parking_lot::Mutex;

pub use append::{Acks, Ticket};
pub use follow::{FollowError, FollowPosition};
pub use offsets::OffsetQuery;
pub(crate) use serve::{Fetcher, Position, Window};

use crate::leadership::Leadership;
use crate::watcher::Subscribers;
use crate::{InSyncChange, ReplicaConfig, ReplicaError};

/// This node's copy of one partition. Clones share it.
#[derive(Clone)]
pub struct Replica(Arc<Shared>);

struct Shared {
    node: NodeId,
    log: Log,
    /// Taken before the log's own lock. Only a follower holds it while it waits on the disk.
    state: Mutex<State>,
}

struct State {
    config: Arc<ReplicaConfig>,
    role: Role,
    /// Those of the last assignment; `None` before the first.
    epochs: Option<(LeaderEpoch, PartitionEpoch)>,
    /// Every in-sync replica has the records below it. It falls only when a follower truncates.
    high_watermark: Offset,
    /// The log's `written` offset as subscribers were last told it.
    announced_end: Offset,
    /// Producers that wait for the log or for the followers.
    producers: Vec<Waker>,
    subscribers: Subscribers,
}

enum Role {
    Leader(Leadership),
    /// Also the role of a replica that has no leader to follow.
    Follower {
        leader: Option<NodeId>,
    },
}

impl Replica {
    /// A replica on `node` that neither leads nor follows until it is assigned.
    pub fn new(node: NodeId, log: Log, config: Arc<ReplicaConfig>) -> Replica {
        log.set_config(config.log.clone());
        let offsets = log.offsets();
        let state = State {
            config,
            role: Role::Follower { leader: None },
            epochs: None,
            high_watermark: offsets.start,
            announced_end: offsets.written,
            producers: Vec::new(),
            subscribers: Subscribers::default(),
        };
        Replica(Arc::new(Shared { node, log, state: Mutex::new(state) }))
    }

    /// The log, for its name and size. Changing it directly would bypass the replica's rules.
    pub fn log(&self) -> &Log {
        &self.0.log
    }

    /// The settings in force.
    pub fn config(&self) -> Arc<ReplicaConfig> {
        self.0.state.lock().config.clone()
    }

    /// Applies new settings.
    pub fn set_config(&self, config: Arc<ReplicaConfig>) {
        self.0.log.set_config(config.log.clone());
        self.0.state.lock().config = config;
        // Lifting `flush.messages` counts unsynced records as progress.
        self.handle_log_progress();
    }

    /// The epoch in which this replica leads, if it does.
    pub fn leader_epoch(&self) -> Option<LeaderEpoch> {
        self.0.state.lock().lead(None).ok().map(|(epoch, _)| epoch)
    }

    /// The offset below which records are committed.
    pub fn high_watermark(&self) -> Offset {
        self.0.state.lock().high_watermark
    }

    /// Takes the role that the controller has given it. A state that it has seen is ignored.
    pub fn assign(&self, partition: &Partition, now: Monotonic) {
        let state = &mut *self.0.state.lock();
        let epochs = (partition.leader_epoch, partition.partition_epoch);
        if state.epochs >= Some(epochs) {
            return;
        }
        let continues = state.lead(Some(partition.leader_epoch)).is_ok();
        state.epochs = Some(epochs);
        if partition.leader != Some(self.0.node) {
            state.role = Role::Follower { leader: partition.leader };
        } else if !continues {
            self.0.log.begin_epoch(partition.leader_epoch);
            state.role = Role::Leader(Leadership::new(self.0.log.offsets().end));
        }
        if let Role::Leader(leadership) = &mut state.role {
            leadership.adopt(partition, now);
        }
        state.advance(&self.0.log);
        state.wake_all();
    }

    /// Stops leading or following, and fails every request that waits.
    pub fn resign(&self) {
        let mut state = self.0.state.lock();
        state.role = Role::Follower { leader: None };
        state.wake_all();
    }

    /// To be called whenever the data directory reports this log: it has written, synced or failed.
    pub fn handle_log_progress(&self) {
        let mut state = self.0.state.lock();
        state.advance(&self.0.log);
        if self.0.log.failure().is_some() {
            state.subscribers.notify();
        }
        state.wake_producers();
    }

    /// A change to send to the controller, if a follower has caught up or lagged for `lag_max`.
    ///
    /// There is no other until the next [`Replica::assign`] or [`Replica::handle_in_sync_refusal`].
    /// If the controller's answer is lost, send the same change again.
    pub fn poll_in_sync_change(&self, lag_max: Duration, now: Monotonic) -> Option<InSyncChange> {
        let mut state = self.0.state.lock();
        let (leader_epoch, partition_epoch) = state.epochs?;
        let (_, leadership) = state.lead(None).ok()?;
        let followers = leadership.poll_proposal(self.0.log.offsets().written, lag_max, now)?;
        let partition = self.0.log.partition();
        Some(InSyncChange { partition, leader_epoch, partition_epoch, followers })
    }

    /// Learns that the controller has not made `change` and never will.
    pub fn handle_in_sync_refusal(&self, change: &InSyncChange) {
        let mut state = self.0.state.lock();
        if state.epochs == Some((change.leader_epoch, change.partition_epoch))
            && let Role::Leader(leadership) = &mut state.role
        {
            leadership.withdraw_proposal();
            state.advance(&self.0.log);
        }
    }
}

impl State {
    /// Checks that this replica leads, and in the epoch that the request names if it names one.
    fn lead(
        &mut self,
        requested: Option<LeaderEpoch>,
    ) -> Result<(LeaderEpoch, &mut Leadership), ReplicaError> {
        let (epoch, _) = self.epochs.ok_or(ReplicaError::NotLeader)?;
        match (requested.map_or(Ordering::Equal, |requested| requested.cmp(&epoch)), &mut self.role)
        {
            (Ordering::Less, _) => Err(ReplicaError::FencedEpoch),
            (Ordering::Greater, _) => Err(ReplicaError::UnknownEpoch),
            (Ordering::Equal, Role::Leader(leadership)) => Ok((epoch, leadership)),
            (Ordering::Equal, Role::Follower { .. }) => Err(ReplicaError::NotLeader),
        }
    }

    /// Raises a leader's high watermark as far as it may go, and wakes whoever gains by that.
    fn advance(&mut self, log: &Log) {
        let Role::Leader(leadership) = &self.role else { return };
        let offsets = log.offsets();
        let followers_have_news =
            leadership.has_followers() && offsets.written > self.announced_end;
        self.announced_end = offsets.written;
        match leadership.replicated_end(offsets.progress) {
            Some(replicated) if replicated > self.high_watermark => {
                self.high_watermark = replicated;
                self.wake_all();
            }
            _ if followers_have_news => self.subscribers.notify(),
            _ => {}
        }
    }

    fn wake_all(&mut self) {
        self.subscribers.notify();
        self.wake_producers();
    }

    fn wake_producers(&mut self) {
        self.producers.drain(..).for_each(Waker::wake);
    }
}

/// Fails if the log is offline or deleted.
fn check_online(log: &Log) -> Result<(), ReplicaError> {
    log.failure().map_or(Ok(()), |failure| Err(failure.into()))
}
