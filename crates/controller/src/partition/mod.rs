//! The rules that every change to a partition goes through.
//!
//! An operation changes only the fact that it knows: a broker is fenced, a follower has caught up,
//! the replicas should be these. [`Revision::settle`] then works out all that follows, so these
//! hold in every state that is recorded:
//!
//! - A replica in `in_sync` is online, and there is a leader exactly when there is such a replica.
//! - A replica in `in_sync` or `eligible` has every committed record.
//! - `eligible` and `survivors` are empty unless `in_sync` is below the minimum. The high watermark
//!   stands still there, which is why a replica that leaves misses nothing (KIP-966). The leader
//!   learns the minimum and the set from one state, so a change of the minimum is no special case.

mod election;
mod policy;
mod replicas;
mod revise;
mod sets;

use klamm_metadata::{Image, Partition};
use klamm_wire::NodeId;

pub use election::UncleanElection;
pub(crate) use policy::{MIN_IN_SYNC, Policy, UNCLEAN_ELECTION};
pub(crate) use replicas::target_of;
pub(crate) use sets::is_holder;

use crate::directories::DirectoryTurns;

/// One partition's next state, in the making.
pub(crate) struct Revision<'a> {
    pub(crate) state: Partition,
    /// The brokers as they are in that state.
    pub(crate) image: &'a Image,
    policy: Policy,
    turns: &'a mut DirectoryTurns,
    /// Whether the leader epoch rises even if the leader stays.
    starts_term: bool,
    /// Whether the partition epoch rises even if nothing else changes.
    supersedes: bool,
    is_unclean: bool,
}

impl<'a> Revision<'a> {
    pub(crate) fn new(
        state: Partition,
        image: &'a Image,
        policy: Policy,
        turns: &'a mut DirectoryTurns,
    ) -> Revision<'a> {
        let (starts_term, supersedes, is_unclean) = (false, false, false);
        Revision { state, image, policy, turns, starts_term, supersedes, is_unclean }
    }

    /// Makes the leader forget how far its followers were, and refuse their fetches in flight.
    pub(crate) fn start_term(&mut self) {
        self.starts_term = true;
    }

    /// Makes every report about the present state stale.
    pub(crate) fn supersede(&mut self) {
        self.supersedes = true;
    }

    /// Restores the rules that this module lists.
    pub(crate) fn settle(&mut self) {
        self.demote_offline();
        self.elect();
        if self.complete_reassignment() {
            self.elect();
        }
        self.demote_stopping_followers();
        self.state.min_in_sync = self.policy.min_in_sync_of(&self.state);
        self.drop_impossible_directory_moves();
        if self.state.leader.is_some() {
            self.replace_lost_directories();
            self.trim_reserves();
        }
    }

    /// The settled state with its epochs, unless it is no different from `before`.
    fn finish(self, before: &Partition) -> Option<Partition> {
        let mut state = self.state;
        state.leader_epoch.0 += i32::from(self.starts_term || state.leader != before.leader);
        let differs = self.supersedes || state != *before;
        state.partition_epoch.0 += 1;
        differs.then_some(state)
    }

    /// Whether the directory of the replica on `node` worked when its broker was last heard from.
    fn has_log(&self, node: NodeId) -> bool {
        let place = self.image.broker(node).zip(self.state.directory_on(node));
        place.is_some_and(|(broker, directory)| broker.directories.contains(&directory))
    }

    fn is_stopping(&self, node: NodeId) -> bool {
        self.image.broker(node).is_some_and(|broker| broker.stopping)
    }

    /// Whether the replica on `node` may take on leadership or join the in-sync set.
    pub(crate) fn is_available(&self, node: NodeId) -> bool {
        self.image.is_online(&self.state, node) && !self.is_stopping(node)
    }
}
