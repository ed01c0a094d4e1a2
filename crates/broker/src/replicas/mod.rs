//! The replicas on this node: finding them, keeping them in step with the image, and their upkeep.

mod handle;
mod reconcile;
pub(crate) mod upkeep;

use std::sync::Arc;

use foldhash::HashMap;
use klamm_metadata::Image;
use klamm_replication::{Replica, ReplicaLookup, TopicKey};
use klamm_wire::{ErrorCode, NodeId, PartitionId, TopicId};
use parking_lot::RwLock;

pub(crate) use handle::ReplicaHandle;
pub(crate) use reconcile::Reconciler;

/// Finds this node's replicas.
#[derive(Clone)]
pub(crate) struct Replicas {
    node: NodeId,
    hosted: Arc<RwLock<Hosted>>,
}

/// The two change together, so a lookup's error agrees with what it did not find.
#[derive(Default)]
struct Hosted {
    image: Arc<Image>,
    replicas: HashMap<PartitionId, ReplicaHandle>,
}

/// A topic as a request names it.
#[derive(Clone, Copy)]
pub(crate) enum TopicRef<'a> {
    Name(&'a str),
    Id(TopicId),
}

impl Replicas {
    pub(crate) fn get(&self, id: PartitionId) -> Option<ReplicaHandle> {
        self.hosted.read().replicas.get(&id).cloned()
    }

    /// The replica, or the code that tells a client why there is none here.
    pub(crate) fn find(&self, topic: TopicRef<'_>, index: i32) -> Result<Replica, ErrorCode> {
        let hosted = self.hosted.read();
        let unknown = ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;
        let topic = match topic {
            TopicRef::Name(name) => hosted.image.topic_named(name).ok_or(unknown)?.id,
            TopicRef::Id(id) => id,
        };
        if let Some(handle) = hosted.replicas.get(&PartitionId { topic, index }) {
            return Ok(handle.replica.clone());
        }
        let topic = hosted.image.topic(topic).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)?;
        if topic.partition(index).ok_or(unknown)?.replicas.contains(&self.node) {
            Err(ErrorCode::KAFKA_STORAGE_ERROR)
        } else {
            Err(ErrorCode::NOT_LEADER_OR_FOLLOWER)
        }
    }

    /// Every replica, in no particular order.
    pub(crate) fn all(&self) -> Vec<ReplicaHandle> {
        self.hosted.read().replicas.values().cloned().collect()
    }
}

impl ReplicaLookup for Replicas {
    fn find(&self, topic: &TopicKey, partition: i32) -> Result<Replica, ErrorCode> {
        match topic {
            TopicKey::Name(name) => self.find(TopicRef::Name(name), partition),
            TopicKey::Id(id) => self.find(TopicRef::Id(*id), partition),
        }
    }
}
