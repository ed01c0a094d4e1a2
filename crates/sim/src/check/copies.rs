//! How many of a partition's copies are damaged, against how many it can bear.
//!
//! This is kept from what the faults did and from the committed metadata. It never asks a replica
//! what it holds, so a replica that loses records on its own is not excused.

use std::collections::BTreeSet;

use klamm_metadata::Partition;
use klamm_wire::NodeId;

pub(super) struct Copies {
    damaged: BTreeSet<NodeId>,
    /// The least `min.insync.replicas` since that many sound replicas were last in sync. Raising
    /// the setting protects nothing until the copies are made.
    promised: usize,
    was_ever_damaged: bool,
}

impl Copies {
    pub(super) fn new(partition: &Partition) -> Copies {
        Copies {
            damaged: BTreeSet::new(),
            promised: partition.min_in_sync,
            was_ever_damaged: false,
        }
    }

    pub(super) fn is_damaged(&self, node: NodeId) -> bool {
        self.damaged.contains(&node)
    }

    pub(super) fn damage(&mut self, node: NodeId) {
        self.damaged.insert(node);
        self.was_ever_damaged = true;
    }

    pub(super) fn was_ever_damaged(&self) -> bool {
        self.was_ever_damaged
    }

    /// Whether the promise would hold with the copy on `more` damaged too.
    pub(super) fn can_bear(&self, more: Option<NodeId>) -> bool {
        self.damaged.len() + usize::from(more.is_some_and(|node| !self.is_damaged(node)))
            < self.promised
    }

    /// Takes in what a new state takes away. This comes before [`Copies::repair`], since one entry
    /// can leave a damaged copy as the only one, and then elect it.
    pub(super) fn lower(&mut self, partition: &Partition) {
        self.damaged.retain(|node| partition.replicas.contains(node));
        self.promised = self.promised.min(partition.min_in_sync);
    }

    /// Takes in what a new state restores. `is_sound` says whether the controller's idea of a
    /// replica is of the process and the disk that are at work now.
    pub(super) fn repair(&mut self, partition: &Partition, is_sound: impl Fn(NodeId) -> bool) {
        self.damaged.retain(|&node| !(partition.in_sync.contains(&node) && is_sound(node)));
        let whole = partition.in_sync.iter().filter(|node| !self.is_damaged(**node)).count();
        self.promised = self.promised.max(whole.min(partition.min_in_sync));
    }
}
