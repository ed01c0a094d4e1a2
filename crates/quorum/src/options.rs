//! What a member starts from.

use std::path::PathBuf;
use std::sync::Arc;

use klamm_wire::NodeId;

use crate::Transport;

/// What a member starts from.
#[derive(Clone)]
pub struct Options {
    /// Where its log and snapshot are kept. It is created if need be.
    pub directory: PathBuf,
    /// Its `node.id`.
    pub node: NodeId,
    /// Whether it may vote.
    pub is_controller: bool,
    /// Whether it holds partitions, for [`Quorum::founders`](crate::Quorum::founders).
    pub is_broker: bool,
    /// Where others reach it. A broker has no such address, and a node that is alone needs none.
    pub address: Option<String>,
    /// The controllers that found the cluster and through which it is joined, with their ids if the
    /// settings give them. A controller that has none but itself is alone.
    pub seeds: Vec<(Option<NodeId>, String)>,
    /// The cluster that its data or its settings name.
    pub cluster_id: Option<String>,
    /// Whether its data has belonged to a cluster, in which case it never founds one.
    pub holds_data: bool,
    /// How it reaches its peers.
    pub transport: Arc<dyn Transport>,
}

impl Options {
    pub(crate) fn is_own_seed(&self, (node, address): &(Option<NodeId>, String)) -> bool {
        node.map_or(self.address.as_ref() == Some(address), |node| node == self.node)
    }

    /// Whether its settings name no other node.
    pub(crate) fn is_alone(&self) -> bool {
        self.is_controller && self.seeds.iter().all(|seed| self.is_own_seed(seed))
    }

    /// The seeds in a form that all founders must agree on. Addresses count only where there is no
    /// id, since nodes may have different routes to each other.
    pub(crate) fn seed_names(&self) -> Vec<String> {
        let name = |(node, address): &(Option<NodeId>, String)| {
            node.map_or_else(|| address.clone(), |node| node.to_string())
        };
        let mut names: Vec<_> = self.seeds.iter().map(name).collect();
        names.sort();
        names
    }
}
