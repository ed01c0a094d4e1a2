//! Committed offsets.
//!
//! These modules know nothing of how a group keeps its members. They ask the membership whether a
//! commit is allowed, which topics it reads, and how long offsets last.

mod commit;
mod delete;
mod expiry;
mod fetch;

use std::collections::BTreeMap;

pub use commit::commit_refusal;
pub(crate) use expiry::Retention;
use klamm_metadata::Topic;
use klamm_wire::{Offset, Timestamp, TopicId};

use crate::Name;
use crate::record::GroupRecord;

/// A group's position in one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Committed {
    pub(crate) offset: Offset,
    /// As the client gave it; only clients interpret it.
    pub(crate) leader_epoch: i32,
    pub(crate) metadata: Box<str>,
    pub(crate) committed_at: Timestamp,
    /// Set by a client that chose its own retention, which OffsetCommit allowed up to v4.
    pub(crate) expires_at: Option<Timestamp>,
    /// `None` along with `expires_at`, since no stored layout has room for both.
    pub(crate) topic_id: Option<TopicId>,
}

impl Committed {
    /// Whether this was committed for `topic`, and not for a deleted topic of the same name.
    fn belongs_to(&self, topic: &Topic) -> bool {
        self.topic_id.is_none_or(|id| id == topic.id)
    }
}

/// The offsets of one group, by topic name and partition. No topic is without offsets.
#[derive(Debug, Default)]
pub(crate) struct Offsets(BTreeMap<Name, BTreeMap<i32, Committed>>);

impl Offsets {
    pub(crate) fn insert(&mut self, topic: Name, partition: i32, committed: Committed) {
        self.0.entry(topic).or_default().insert(partition, committed);
    }

    pub(crate) fn remove(&mut self, topic: &str, partition: i32) {
        if let Some(partitions) = self.0.get_mut(topic) {
            partitions.remove(&partition);
            if partitions.is_empty() {
                self.0.remove(topic);
            }
        }
    }

    fn get(&self, topic: &str, partition: i32) -> Option<&Committed> {
        self.0.get(topic)?.get(&partition)
    }

    fn len(&self) -> usize {
        self.0.values().map(BTreeMap::len).sum()
    }

    /// The records that delete each offset for which `doomed_in(topic)(offset)` holds. A scan
    /// covers every offset of a shard, so what depends only on the topic is worked out once.
    pub(crate) fn tombstones<Doomed: Fn(&Committed) -> bool>(
        &self,
        group: &Name,
        doomed_in: impl Fn(&str) -> Doomed,
    ) -> impl Iterator<Item = GroupRecord> {
        self.0.iter().flat_map(move |(topic, partitions)| {
            let doomed = doomed_in(topic);
            let partitions = partitions.iter().filter(move |(_, offset)| doomed(offset));
            partitions.map(move |(&partition, _)| tombstone(group, topic, partition))
        })
    }
}

fn tombstone(group: &Name, topic: &Name, partition: i32) -> GroupRecord {
    GroupRecord::Offset { group: group.clone(), topic: topic.clone(), partition, committed: None }
}
