//! What differs between one image and the next.

use std::collections::BTreeSet;

use klamm_wire::{NodeId, PartitionId, TopicId};

use crate::{ConfigScope, DeletedTopic, Image};

/// Names what changed; the new image has the values. Whatever it names, other than a deleted
/// topic or a removed broker, is in that image.
///
/// Act on `deleted_topics` first, since a name can be deleted and taken again in one step. A delta
/// may repeat what its reader already knows (see [`Delta::everything`]).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Delta {
    /// Topics that a committed record deleted, for good or not. One that is retired and later purged
    /// is named both times.
    pub deleted_topics: Vec<DeletedTopic>,
    /// New and restored topics. Their partitions are in `changed_partitions`.
    pub created_topics: BTreeSet<TopicId>,
    /// Partitions that are new or have a new state.
    pub changed_partitions: BTreeSet<PartitionId>,
    /// Where settings were set or removed.
    pub changed_configs: BTreeSet<ConfigScope>,
    /// Brokers that registered, changed or were removed.
    pub changed_brokers: BTreeSet<NodeId>,
}

impl Delta {
    /// The delta that brings any earlier image up to `image`: all that it holds, and every deletion
    /// that it remembers. It is what a reader gets at start-up and after a snapshot.
    pub fn everything(image: &Image) -> Delta {
        let partitions = image.topics().flat_map(|topic| {
            (0..topic.partition_count()).map(|index| PartitionId { topic: topic.id, index })
        });
        let scopes = image.topics().map(|topic| ConfigScope::Topic(topic.id));
        let scopes = scopes.chain(image.brokers().map(|broker| ConfigScope::Broker(broker.id)));
        let retired = image.retired_topics().map(|retired| &retired.retirement.topic);
        Delta {
            deleted_topics: image.deleted.iter().chain(retired).cloned().collect(),
            created_topics: image.topics().map(|topic| topic.id).collect(),
            changed_partitions: partitions.collect(),
            changed_configs: scopes.chain([ConfigScope::Cluster]).collect(),
            changed_brokers: image.brokers().map(|broker| broker.id).collect(),
        }
    }
}
