//! The assignors: pure functions from subscriptions and previous targets to new targets.

mod range;
#[cfg(test)]
mod tests;
mod uniform;

use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::{PartitionId, TopicId};

use super::Partitions;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Assignor {
    Uniform,
    Range,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TopicSize {
    pub(super) id: TopicId,
    pub(super) partitions: i32,
}

impl TopicSize {
    fn partitions(self) -> impl Iterator<Item = PartitionId> {
        (0..self.partitions).map(move |index| PartitionId { topic: self.id, index })
    }
}

/// A member. The assignors know it by its place in a list that is in the order of the member ids.
#[derive(Clone, Copy, Debug)]
pub(super) struct Assignee<'a> {
    pub(super) instance: Option<&'a str>,
    /// Its place in the list of subscriptions.
    pub(super) subscription: usize,
    /// It may name partitions that are gone, or that another member's names too.
    pub(super) previous: &'a Partitions,
}

/// The topics that have the same readers. A group whose members all subscribe alike has one pool.
struct Pool {
    topics: Vec<TopicSize>,
    /// In order, and never empty.
    readers: Vec<usize>,
}

impl Assignor {
    pub(super) fn named(name: &str) -> Option<Assignor> {
        [Assignor::Uniform, Assignor::Range].into_iter().find(|it| it.name() == name)
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Assignor::Uniform => "uniform",
            Assignor::Range => "range",
        }
    }

    /// Gives each partition of the `subscriptions`, every one of which some member has, to one
    /// member that reads it. The targets are in the order of `members`.
    pub(super) fn assign(
        self,
        subscriptions: &[BTreeSet<TopicSize>],
        members: &[Assignee<'_>],
    ) -> Vec<Partitions> {
        let pools = pools(subscriptions, members);
        match self {
            Assignor::Uniform => uniform::assign(pools, members),
            Assignor::Range => range::assign(pools, members),
        }
    }
}

fn pools(subscriptions: &[BTreeSet<TopicSize>], members: &[Assignee<'_>]) -> Vec<Pool> {
    let mut subscribers = vec![Vec::new(); subscriptions.len()];
    for (place, member) in members.iter().enumerate() {
        subscribers[member.subscription].push(place);
    }
    let mut audiences = BTreeMap::<TopicSize, Vec<usize>>::new();
    for (place, topics) in subscriptions.iter().enumerate() {
        topics.iter().for_each(|topic| audiences.entry(*topic).or_default().push(place));
    }
    let mut by_audience = BTreeMap::<Vec<usize>, Vec<TopicSize>>::new();
    for (topic, audience) in audiences {
        by_audience.entry(audience).or_default().push(topic);
    }
    let pools = by_audience.into_iter().map(|(audience, topics)| {
        let mut readers: Vec<_> =
            audience.iter().flat_map(|it| &subscribers[*it]).copied().collect();
        readers.sort_unstable();
        Pool { topics, readers }
    });
    pools.collect()
}
