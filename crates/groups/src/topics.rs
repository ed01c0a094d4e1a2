//! The topics as a shard knows them, and how they have lately changed.
//!
//! A new image costs a shard only a look at what its delta names. Each group reads the changes that
//! it has missed at its next heartbeat, so a group without members costs nothing.

use std::collections::VecDeque;
use std::sync::Arc;

use klamm_metadata::{Delta, Image};

use crate::Name;

/// A group that has missed more changes than this looks at all of its topics instead.
const CHANGES_MAX: usize = 1024;

/// A change that can alter an assignment.
#[derive(Debug)]
pub(crate) struct TopicChange {
    pub(crate) name: Name,
    /// What happened, as the history of rebalances puts it.
    pub(crate) event: &'static str,
}

/// How many changes a group has seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Seen(u64);

#[derive(Debug)]
pub(crate) struct Topics {
    image: Arc<Image>,
    /// The latest changes, oldest first.
    changes: VecDeque<TopicChange>,
    /// How many there have been.
    total: u64,
}

impl Topics {
    pub(crate) fn new(image: Arc<Image>) -> Topics {
        Topics { image, changes: VecDeque::new(), total: 0 }
    }

    pub(crate) fn image(&self) -> &Image {
        &self.image
    }

    pub(crate) fn seen(&self) -> Seen {
        Seen(self.total)
    }

    /// `None` if they are no longer all known.
    pub(crate) fn changes_since(&self, seen: Seen) -> Option<impl Iterator<Item = &TopicChange>> {
        let missed = usize::try_from(self.total - seen.0).ok()?;
        Some(self.changes.range(self.changes.len().checked_sub(missed)?..))
    }

    /// Without a delta, anything may have changed.
    pub(crate) fn adopt(&mut self, image: &Arc<Image>, delta: Option<&Delta>) {
        let old = std::mem::replace(&mut self.image, image.clone());
        let Some(delta) = delta else {
            self.changes.clear();
            self.total += 1;
            return;
        };
        for deleted in delta.deleted_topics.iter().filter(|it| old.topic(it.id).is_some()) {
            self.note(&deleted.name, "a topic was deleted");
        }
        let mut touched: Vec<_> = delta.changed_partitions.iter().map(|it| it.topic).collect();
        touched.dedup();
        for topic in touched.into_iter().filter_map(|id| image.topic(id)) {
            match old
                .topic(topic.id)
                .filter(|old| old.name == topic.name)
                .map(|old| old.partition_count())
            {
                None => self.note(&topic.name, "a topic was created"),
                Some(count) if count != topic.partition_count() => {
                    self.note(&topic.name, "a topic grew");
                }
                Some(_) => {}
            }
        }
    }

    fn note(&mut self, name: &Name, event: &'static str) {
        if self.changes.len() == CHANGES_MAX {
            self.changes.pop_front();
        }
        self.changes.push_back(TopicChange { name: name.clone(), event });
        self.total += 1;
    }
}
