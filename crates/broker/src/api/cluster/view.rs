//! The cluster as a client of one listener sees it.

use std::collections::BTreeMap;

use klamm_metadata::{Broker, Endpoint, Image, Partition, check_topic_name};
use klamm_wire::{ErrorCode, NodeId};

/// Why there is no topic called `name`. Clients give up on a bad name, and retry any other.
pub(super) fn absence(name: &str) -> ErrorCode {
    match check_topic_name(name) {
        Ok(()) => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        Err(_) => ErrorCode::INVALID_TOPIC_EXCEPTION,
    }
}

pub(super) fn numbers(nodes: &[NodeId]) -> Vec<i32> {
    nodes.iter().map(|node| node.0).collect()
}

/// The live brokers that have a given listener, with its address on each.
pub(super) struct Reachable<'a>(BTreeMap<NodeId, (&'a Broker, &'a Endpoint)>);

impl<'a> Reachable<'a> {
    pub(super) fn through(listener: &str, image: &'a Image) -> Reachable<'a> {
        let live = image.brokers().filter(|broker| !broker.fenced);
        let reachable =
            live.filter_map(|broker| Some((broker.id, (&**broker, broker.endpoint(listener)?))));
        Reachable(reachable.collect())
    }

    pub(super) fn brokers(&self) -> impl Iterator<Item = (&'a Broker, &'a Endpoint)> {
        self.0.values().copied()
    }

    pub(super) fn leader(&self, partition: &Partition) -> Option<NodeId> {
        partition.leader.filter(|leader| self.0.contains_key(leader))
    }

    pub(super) fn offline_replicas(&self, partition: &Partition) -> Vec<i32> {
        let is_online = |id: &NodeId| {
            let place = self.0.get(id).zip(partition.directory_on(*id));
            place.is_some_and(|((broker, _), directory)| broker.directories.contains(&directory))
        };
        partition.replicas.iter().filter(|id| !is_online(id)).map(|id| id.0).collect()
    }

    /// The broker to call "the controller". Clients send admin requests there, and any takes them.
    pub(super) fn admin_broker(&self, own: NodeId) -> NodeId {
        let staying = self.brokers().filter(|(broker, _)| !broker.stopping);
        staying.map(|(broker, _)| broker.id).min_by_key(|&id| id != own).unwrap_or(own)
    }
}
