//! Finds the replica that a request is for.

use std::sync::Arc;

use foldhash::HashMap;
use klamm_metadata::Image;
use klamm_wire::{ErrorCode, NodeId, PartitionId, TopicId};

use super::{Directory, Host};
use crate::{Replica, ReplicaLookup, TopicKey};

/// A replica and the directory that it is in.
#[derive(Clone)]
pub struct Hosted {
    /// The replica.
    pub replica: Replica,
    /// Where its log is.
    pub directory: Arc<Directory>,
}

/// The two change together, so a lookup's error agrees with what it did not find.
#[derive(Default)]
pub(super) struct Table {
    image: Arc<Image>,
    replicas: HashMap<PartitionId, Hosted>,
}

impl Table {
    pub(super) fn update(&mut self, image: Arc<Image>, shown: Vec<(PartitionId, Option<Hosted>)>) {
        self.image = image;
        for (id, hosted) in shown {
            match hosted {
                Some(hosted) => self.replicas.insert(id, hosted),
                None => self.replicas.remove(&id),
            };
        }
    }

    fn find(&self, node: NodeId, id: PartitionId) -> Result<Replica, ErrorCode> {
        if let Some(hosted) = self.replicas.get(&id) {
            return Ok(hosted.replica.clone());
        }
        let topic = self.image.topic(id.topic).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)?;
        let partition = topic.partition(id.index).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?;
        if partition.replicas.contains(&node) {
            Err(ErrorCode::KAFKA_STORAGE_ERROR)
        } else {
            Err(ErrorCode::NOT_LEADER_OR_FOLLOWER)
        }
    }
}

impl Host {
    /// The image that the replicas match.
    pub fn image(&self) -> Arc<Image> {
        self.0.table.read().image.clone()
    }

    /// The partition's replica on this node.
    pub fn get(&self, id: PartitionId) -> Option<Hosted> {
        self.0.table.read().replicas.get(&id).cloned()
    }

    /// Every replica, in order of partition.
    pub fn all(&self) -> Vec<Hosted> {
        let mut all: Vec<_> = self.0.table.read().replicas.values().cloned().collect();
        all.sort_by_cached_key(|hosted| hosted.replica.log().partition());
        all
    }

    /// The replica, or the code that tells a client why there is none here.
    pub fn find_by_id(&self, topic: TopicId, index: i32) -> Result<Replica, ErrorCode> {
        self.0.table.read().find(self.0.settings.node_id, PartitionId { topic, index })
    }

    /// As [`Host::find_by_id`].
    pub fn find_by_name(&self, topic: &str, index: i32) -> Result<Replica, ErrorCode> {
        let table = self.0.table.read();
        let topic = table.image.topic_named(topic).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?;
        table.find(self.0.settings.node_id, PartitionId { topic: topic.id, index })
    }
}

impl ReplicaLookup for Host {
    fn find(&self, topic: &TopicKey, partition: i32) -> Result<Replica, ErrorCode> {
        match topic {
            TopicKey::Name(name) => self.find_by_name(name, partition),
            TopicKey::Id(id) => self.find_by_id(*id, partition),
        }
    }
}
