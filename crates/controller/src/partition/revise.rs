//! From revisions to records: one for each topic, however many of its partitions change.

use std::convert::Infallible;
use std::sync::Arc;

use klamm_metadata::{Broker, Partition, PartitionStates, Record, Topic};

use super::{Revision, UncleanElection};
use crate::{Draft, Refusal};

impl Draft<'_> {
    /// Lets `change` revise one partition, unless it refuses. A later revision sees the result, but
    /// the image does so only after [`Draft::record_revisions`].
    pub(crate) fn revise<E>(
        &mut self,
        topic: &Topic,
        index: i32,
        change: impl FnOnce(&mut Revision<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let revised = self.revised.get(&topic.id).and_then(|states| states.get(&index));
        let before = revised.unwrap_or_else(|| topic.partition(index).expect("it was looked up"));
        let policy = self.controller.policy.for_topic(&self.image, topic);
        let mut revision = Revision::new(before.clone(), &self.image, policy, &mut self.turns);
        change(&mut revision)?;
        revision.settle();
        if let Some(leader) = revision.state.leader.filter(|_| revision.is_unclean) {
            let topic = topic.name.clone();
            self.unclean_elections.push(UncleanElection { topic, index, leader });
        }
        if let Some(state) = revision.finish(before) {
            self.revised.entry(topic.id).or_default().insert(index, state);
        }
        Ok(())
    }

    /// The state of one partition of `topic`, with the revisions so far.
    pub(crate) fn state_of<'a>(&'a self, topic: &'a Topic, index: i32) -> &'a Partition {
        let revised = self.revised.get(&topic.id).and_then(|states| states.get(&index));
        revised.unwrap_or_else(|| topic.partition(index).expect("it was looked up"))
    }

    /// [`Draft::revise`] with a change that cannot be refused.
    pub(crate) fn amend(
        &mut self,
        topic: &Topic,
        index: i32,
        change: impl FnOnce(&mut Revision<'_>),
    ) {
        let Ok(()) = self.revise(topic, index, |revision| {
            change(revision);
            Ok::<_, Infallible>(())
        });
    }

    /// Records what has been revised.
    pub(crate) fn record_revisions(&mut self) {
        for (topic, revised) in std::mem::take(&mut self.revised) {
            let mut states = PartitionStates::default();
            revised.iter().for_each(|(&index, state)| states.insert(index, state));
            self.record(Record::Partitions { topic, states });
        }
    }

    /// Revises and records the partitions of `topic` that `selects`. The rest cost only that test.
    pub(crate) fn revise_topic(
        &mut self,
        topic: &Topic,
        mut selects: impl FnMut(&Partition) -> bool,
        mut change: impl FnMut(&mut Revision<'_>),
    ) {
        for (index, _) in topic.partitions().filter(|(_, state)| selects(state)) {
            self.amend(topic, index, &mut change);
        }
        self.record_revisions();
    }

    /// Records `broker`, and revises the partitions that it holds.
    pub(crate) fn revise_broker(
        &mut self,
        broker: Broker,
        mut change: impl FnMut(&mut Revision<'_>),
    ) {
        let id = broker.id;
        self.record(Record::Broker(broker));
        for topic in self.image.clone().topics() {
            self.revise_topic(topic, |state| state.replicas.contains(&id), &mut change);
        }
    }

    /// Brings the partitions of `topic` up to date with its settings.
    pub(crate) fn apply_policy(&mut self, topic: &Topic) {
        let policy = self.controller.policy.for_topic(&self.image, topic);
        let is_behind = |state: &Partition| {
            state.min_in_sync != policy.min_in_sync_of(state)
                || (policy.allows_unclean && state.leader.is_none())
        };
        self.revise_topic(topic, is_behind, |_| ());
    }

    /// The topic called `name`, if it has a partition numbered `index`.
    pub(crate) fn topic_with(&self, name: &str, index: i32) -> Result<Arc<Topic>, Refusal> {
        let topic = self.image.topic_named(name).ok_or_else(|| Refusal::unknown_topic(name))?;
        topic.partition(index).ok_or_else(|| Refusal::unknown_partition(topic, index))?;
        Ok(topic.clone())
    }
}
