//! When the group epoch rises, and when the members get new targets.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_metadata::Topic;
use klamm_wire::ErrorCode;

use super::assign::{Assignee, Assignor, TopicSize};
use super::member::{Member, Profile};
use super::{ConsumerGroup, Context, JOINING, Sight};
use crate::history::Cause;
use crate::{Name, Refusal, Step};

/// A group's members may take this many times the size of the largest batch in memory.
const MEMBER_BYTES_PER_BATCH_BYTE: usize = 64;

/// A member that joins, or says something new of itself.
pub(super) struct Arrival {
    pub(super) id: Name,
    /// The member that it is already, or the static one whose place it takes.
    pub(super) known_as: Option<Name>,
    pub(super) profile: Profile,
}

impl ConsumerGroup {
    /// The profile on which an arrival's changes are made.
    pub(super) fn profile_of(&self, known_as: Option<&Name>) -> Profile {
        known_as.map(|id| self.members[id].profile.clone()).unwrap_or_default()
    }

    /// Checks that the group can take one member more.
    pub(super) fn check_size(&self, context: Context<'_>) -> Result<(), Refusal> {
        let max = context.settings.broker.group_consumer_max_size;
        if self.members.len() < max {
            return Ok(());
        }
        let message =
            format!("The consumer group has reached its maximum capacity of {max} members.");
        Err(Refusal::new(ErrorCode::GROUP_MAX_SIZE_REACHED, message))
    }

    /// Checks that `arrival` can be stored, and that the group can afford the memory that it adds.
    pub(super) fn check_bytes(&self, step: &Step, arrival: &Arrival) -> Result<(), Refusal> {
        let Arrival { id, known_as, profile } = arrival;
        let before = known_as.as_ref().map_or(0, |id| self.members[id].profile.bytes(id));
        let mut added = profile.bytes(id).saturating_sub(before);
        if !self.members.subscriptions.contains(&profile.subscription) {
            added += profile.subscription.bytes();
        }
        let batch_max = step.batch_bytes_max();
        let group_max = batch_max.saturating_mul(MEMBER_BYTES_PER_BATCH_BYTE);
        let excess = if added == 0 {
            return Ok(());
        } else if profile.bytes(id) + profile.subscription.stored_bytes() > batch_max {
            format!("The member's subscription is over {batch_max} bytes")
        } else if self.members.bytes() + added > group_max {
            format!("The group's subscriptions would pass {group_max} bytes")
        } else {
            return Ok(());
        };
        let message =
            format!("{excess}. Raise max.message.bytes of __consumer_offsets to allow more.");
        Err(Refusal::new(ErrorCode::GROUP_MAX_SIZE_REACHED, message))
    }

    /// Makes `arrival` a member as it describes itself, and raises the epoch if that can change the
    /// assignment. Says whether its subscription changed.
    pub(super) fn receive(
        &mut self,
        step: &Step,
        context: Context<'_>,
        arrival: Arrival,
        reason: Option<&str>,
    ) -> bool {
        let Arrival { id, known_as, profile } = arrival;
        let assignor = self.assignor(context);
        let resubscribed = match &known_as {
            Some(known) => self.members[known].profile.subscription != profile.subscription,
            None => !profile.subscription.is_empty(),
        };
        match &known_as {
            Some(known) if *known == id => self.members.set_profile(&id, profile),
            Some(predecessor) => {
                let Member { target, mut holding, .. } = self.members[predecessor].clone();
                (holding.epoch, holding.previous_epoch) = (JOINING, JOINING);
                self.forget_member(predecessor);
                self.members.insert(id.clone(), Member { profile, target, holding });
            }
            None => self.members.insert(id.clone(), Member { profile, ..Member::default() }),
        }
        if resubscribed || assignor != self.assignor(context) {
            let event = match (known_as, resubscribed) {
                (None, _) => "joined",
                (Some(_), true) => "changed its subscription",
                (Some(_), false) => "voted for another assignor",
            };
            self.raise_epoch(step, self.members[&id].profile.blame(&id, event, reason));
        }
        resubscribed
    }

    /// The assignor with the most votes. A tie goes to the first in `group.consumer.assignors`.
    pub(super) fn assignor(&self, context: Context<'_>) -> Assignor {
        let offered = context.settings.broker.group_consumer_assignors.iter();
        let offered = offered.filter_map(|name| Assignor::named(name));
        offered.min_by_key(|it| Reverse(self.members.votes_for(*it))).unwrap_or(Assignor::Uniform)
    }

    /// Brings the targets up to date with the subscriptions and the topics, unless the last ones
    /// are younger than the assignment interval.
    pub(super) fn refresh_targets(&mut self, step: &Step, context: Context<'_>) {
        self.follow_topics(step, context);
        if self.assignment_epoch == self.epoch {
            return;
        }
        let (now, interval) = (step.now().wall, context.timing(&self.id).assignment_interval);
        // A time in the future is from a coordinator whose clock was ahead, and holds up nothing.
        let resting = 0..interval.as_millis() as i64;
        if !self.assigned_at.is_some_and(|at| resting.contains(&now.millis_since(at))) {
            self.assign(context);
            (self.assignment_epoch, self.assigned_at) = (self.epoch, Some(now));
            self.is_assignment_unsaved = true;
        }
    }

    /// Keeps the pattern of the member `id` to the topics in its sight.
    pub(super) fn review_pattern(
        &mut self,
        step: &Step,
        context: Context<'_>,
        id: &Name,
        sight: Sight<'_>,
    ) {
        let Some(pattern) = self.members[id].profile.subscription.pattern.clone() else { return };
        self.follow_topics(step, context);
        let subscriptions = &mut self.members.subscriptions;
        if subscriptions.review(&pattern, sight)
            && !self.is_epoch_unsaved
            && subscriptions.hash(context.image()) != self.topics_hash
        {
            self.raise_epoch(
                step,
                Cause::event("a pattern's permitted topics changed", Some(&pattern)),
            );
        }
    }

    /// Raises the epoch if a topic that the group reads has changed since it last looked.
    fn follow_topics(&mut self, step: &Step, context: Context<'_>) {
        let (image, subscriptions) = (context.image(), &mut self.members.subscriptions);
        let seen = self.seen.replace(context.topics.seen());
        let mut suspect = None;
        if let Some(changes) = seen.and_then(|seen| context.topics.changes_since(seen)) {
            for change in changes {
                let was_read = subscriptions.has_topic(&change.name);
                subscriptions.rematch_topic(context, &change.name);
                if was_read || subscriptions.has_topic(&change.name) {
                    suspect = Some(Cause::event(change.event, Some(&change.name)));
                }
            }
        } else {
            subscriptions.rematch_all(context);
            suspect = Some(Cause::event("the group's topics changed", None));
        }
        if let Some(pattern) = subscriptions.match_new_patterns(context) {
            suspect = Some(Cause::event("a new pattern matched topics", Some(&pattern)));
        }
        if let Some(cause) = suspect
            && !self.is_epoch_unsaved
            && subscriptions.hash(image) != self.topics_hash
        {
            self.raise_epoch(step, cause);
        }
    }

    fn assign(&mut self, context: Context<'_>) {
        let mut subscriptions = Vec::new();
        // Equal subscriptions are one allocation, so this need not compare their names.
        let mut places = BTreeMap::new();
        let mut assignees = Vec::new();
        for (_, Member { profile, target, .. }) in self.members.iter() {
            let place = places.entry(Arc::as_ptr(&profile.subscription)).or_insert_with(|| {
                let names = self.members.subscriptions.topics_of(&profile.subscription);
                let topics = names.filter_map(|name| context.image().topic_named(name));
                let size = |topic: &Arc<Topic>| TopicSize {
                    id: topic.id,
                    partitions: topic.partition_count(),
                };
                subscriptions.push(topics.map(size).collect());
                subscriptions.len() - 1
            });
            let instance = profile.instance.as_deref();
            assignees.push(Assignee { instance, subscription: *place, previous: target });
        }
        let targets = self.assignor(context).assign(&subscriptions, &assignees);
        let ids: Vec<_> = self.members.iter().map(|(id, _)| id.clone()).collect();
        ids.iter().zip(targets).for_each(|(id, target)| self.members.set_target(id, target));
    }
}
