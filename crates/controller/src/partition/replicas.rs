//! Changing which brokers hold a partition, and in which directories.

use klamm_metadata::{Partition, Reassignment};
use klamm_wire::{NodeId, Uuid};

use super::{Revision, is_holder};

/// The replicas that a partition has once any reassignment is done.
pub(crate) fn target_of(state: &Partition) -> &[NodeId] {
    state.reassignment.as_ref().map_or(&state.replicas, |change| &change.target)
}

impl Revision<'_> {
    /// Heads for `target`, whose new brokers each have a directory, in place of any earlier target.
    ///
    /// What only the earlier target added goes at once, unless the partition has come to count on
    /// it. Then it is kept as if it had always been there, and goes when this change is done.
    pub(crate) fn retarget(&mut self, target: Vec<NodeId>) {
        let state = &mut self.state;
        let earlier = state.reassignment.take();
        let mut original = earlier.map_or_else(|| state.replicas.clone(), |it| it.original);
        let is_abandoned = |node: &NodeId| !original.contains(node) && !target.contains(node);
        if state.in_sync.iter().filter(|node| !is_abandoned(node)).count() < state.min_in_sync {
            let abandoned = state.replicas.iter().copied().filter(is_abandoned);
            let needed: Vec<_> = abandoned.filter(|&node| is_holder(state, node)).collect();
            original.extend(needed);
        }
        let change = Reassignment { original, target };
        let replicas = change.target.iter().copied().chain(change.removing()).collect();
        if change.adding().chain(change.removing()).next().is_some() {
            state.reassignment = Some(change);
        }
        self.set_replicas(replicas);
    }

    /// Ends the reassignment if the new replicas have caught up and the target can take writes
    /// without the old ones. Says whether it did.
    pub(super) fn complete_reassignment(&mut self) -> bool {
        let (in_sync, policy) = (&self.state.in_sync, self.policy);
        let done = self.state.reassignment.take_if(|change| {
            let ready = change.target.iter().filter(|node| in_sync.contains(node)).count();
            change.adding().all(|node| in_sync.contains(&node))
                && ready >= policy.min_in_sync(change.target.len())
        });
        done.map(|change| self.set_replicas(change.target)).is_some()
    }

    fn set_replicas(&mut self, replicas: Vec<NodeId>) {
        for position in 0..self.state.replicas.len() {
            let node = self.state.replicas[position];
            if !replicas.contains(&node) {
                // Its log is erased, so what the leader knows of it must not count if it returns.
                self.start_term();
                self.forget(node);
            }
        }
        let directories = replicas.iter().map(|&node| {
            let directory =
                self.state.directory_on(node).or_else(|| self.turns.next(self.image, node));
            directory.expect("a new replica's broker has a directory")
        });
        self.state.directories = directories.collect();
        self.state.replicas = replicas;
    }

    /// The replica on `node` is now in `directory`.
    pub(crate) fn set_directory(&mut self, node: NodeId, directory: Uuid) {
        let state = &mut self.state;
        let position = state.replicas.iter().position(|&replica| replica == node);
        state.directories[position.expect("it is a replica")] = directory;
        state.directory_moves.retain(|&(mover, _)| mover != node);
    }

    /// Starts each replica whose directory is gone afresh, now that there is a leader to copy from.
    pub(super) fn replace_lost_directories(&mut self) {
        for position in 0..self.state.replicas.len() {
            let node = self.state.replicas[position];
            if !self.has_log(node)
                && let Some(directory) = self.turns.next(self.image, node)
            {
                self.set_directory(node, directory);
                self.state.survivors.retain(|survivor| survivor.node != node);
                // The broker epoch may be the same, and would let the old log vouch for the new.
                self.start_term();
            }
        }
    }

    pub(super) fn drop_impossible_directory_moves(&mut self) {
        let mut moves = std::mem::take(&mut self.state.directory_moves);
        moves.retain(|&(node, target)| {
            self.has_log(node)
                && self.image.broker(node).is_some_and(|it| it.directories.contains(&target))
        });
        self.state.directory_moves = moves;
    }
}
