//! The memory of deleted topics.
//!
//! A topic can be absent from an image because the image is old or the metadata was lost, so
//! absence never justifies erasing a replica. Only an entry here does.

use std::sync::Arc;

use imbl::{OrdSet, Vector};
use klamm_wire::TopicId;

/// How many deletions an image remembers. A broker that sleeps through more than this keeps the
/// replicas of the earliest on its disk, which wastes space but loses nothing.
pub const DELETED_TOPICS_MAX: usize = 100_000;

/// A topic that a committed record deleted.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct DeletedTopic {
    /// Its id.
    pub id: TopicId,
    /// The name it had, which a newer topic may have now.
    pub name: Arc<str>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct DeletedTopics {
    oldest_first: Vector<DeletedTopic>,
    ids: OrdSet<TopicId>,
}

impl DeletedTopics {
    pub(crate) fn remember(&mut self, topic: DeletedTopic) {
        self.ids.insert(topic.id);
        self.oldest_first.push_back(topic);
        if self.oldest_first.len() > DELETED_TOPICS_MAX
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.ids.remove(&oldest.id);
        }
    }

    pub(crate) fn contains(&self, id: TopicId) -> bool {
        self.ids.contains(&id)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &DeletedTopic> {
        self.oldest_first.iter()
    }
}
