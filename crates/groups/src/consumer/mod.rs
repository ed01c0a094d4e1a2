//! The consumer protocol (KIP-848), in which the broker assigns the partitions.
//!
//! Three epochs follow each other, and no member ever waits for the whole group:
//!
//! 1. The *group epoch* rises when a subscription, the members or their topics change.
//! 2. The next heartbeat has an assignor work out a *target* for every member. The *assignment
//!    epoch* is the group epoch that this was done for.
//! 3. Each member moves towards its target in its own heartbeats (`reconcile`), and its *member
//!    epoch* becomes the assignment epoch once it has given up all that is not in the target.
//!
//! A partition is given to a member only while no member holds it. That rule alone keeps the group
//! safe, so it holds whatever part of a new target a crash leaves behind.

mod assign;
mod classic_members;
mod conversion;
mod describe;
mod heartbeat;
mod member;
mod members;
mod offset_rules;
mod reconcile;
mod stored;
mod subscriptions;
mod target;
mod validate;

use std::collections::BTreeSet;

pub(crate) use describe::{GROUP_TYPE, STATE_NAMES};
pub use heartbeat::consumer_heartbeat_refusal;
use klamm_coordinator::Timers;
use klamm_metadata::Image;
use klamm_metadata::settings::{self, Defaults};
use klamm_wire::{Monotonic, PartitionId, Timestamp, TopicId, Uuid};
use member::Progress;
use members::Members;
pub(crate) use stored::{ConsumerRecord, StoredGroup};
pub use subscriptions::Sight;
pub use validate::{check_consumer_heartbeat, check_consumer_protocol};

use crate::history::{Cause, History};
use crate::topics::{Seen, Topics};
use crate::{GroupSettings, Name, Step, millis};

/// The member epoch with which a member joins.
const JOINING: i32 = 0;
/// The member epoch with which a member leaves.
const LEAVING: i32 = -1;
/// The member epoch with which a static member leaves its place for its successor.
const AWAY: i32 = -2;
/// A group starts above [`JOINING`], so that a member can be in it before its first assignment.
const FIRST_EPOCH: i32 = 1;

pub(crate) type Partitions = BTreeSet<PartitionId>;

/// What a group needs of its shard.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Context<'a> {
    pub(crate) settings: &'a GroupSettings,
    pub(crate) topics: &'a Topics,
}

impl<'a> Context<'a> {
    fn image(self) -> &'a Image {
        self.topics.image()
    }

    /// The group's own settings, or else the broker's.
    fn timing(self, group: &str) -> settings::GroupSettings {
        let defaults = Defaults::of(self.image(), &self.settings.broker);
        settings::GroupSettings::resolve(self.image().group_overrides(group), defaults)
    }
}

/// The membership of one group.
#[derive(Debug)]
pub(crate) struct ConsumerGroup {
    id: Name,
    epoch: i32,
    /// Stands for the topics that the group read at `epoch`, and their sizes.
    topics_hash: i64,
    /// How far it has followed the changes to topics. `None` until it has looked at them all.
    seen: Option<Seen>,
    assignment_epoch: i32,
    /// When the targets were worked out. Cleared when the last member leaves.
    assigned_at: Option<Timestamp>,
    /// When the last member left, if one ever has.
    emptied_at: Option<Timestamp>,
    members: Members,
    sessions: Timers<Name>,
    /// By when a member must have given up partitions, or a classic one have joined or synced.
    rebalance_deadlines: Timers<Name>,
    /// Whether `epoch` has yet to be stored.
    is_epoch_unsaved: bool,
    /// Whether `assignment_epoch` has yet to be stored.
    is_assignment_unsaved: bool,
    /// Whether the last member of the consumer protocol may just have gone.
    may_be_all_classic: bool,
    pub(crate) history: History,
}

impl ConsumerGroup {
    pub(crate) fn new(id: Name) -> ConsumerGroup {
        ConsumerGroup {
            id,
            epoch: FIRST_EPOCH,
            topics_hash: 0,
            seen: None,
            assignment_epoch: FIRST_EPOCH,
            assigned_at: None,
            emptied_at: None,
            members: Members::default(),
            sessions: Timers::default(),
            rebalance_deadlines: Timers::default(),
            is_epoch_unsaved: false,
            is_assignment_unsaved: false,
            may_be_all_classic: false,
            history: History::default(),
        }
    }

    pub(crate) fn id(&self) -> &Name {
        &self.id
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.members.len() == 0
    }

    pub(crate) fn poll_deadline(&self) -> Option<Monotonic> {
        self.sessions.earliest().into_iter().chain(self.rebalance_deadlines.earliest()).min()
    }

    /// Removes every member whose deadline has passed.
    pub(crate) fn handle_timeout(&mut self, step: &mut Step) {
        let now = step.now().monotonic;
        while let Some(id) = self.sessions.pop_due(now) {
            let event = match self.members[&id].holding.epoch {
                AWAY => "did not come back within its session timeout",
                _ => "sent no heartbeat within its session timeout",
            };
            self.remove_member(step, &id, event, None);
        }
        while let Some(id) = self.rebalance_deadlines.pop_due(now) {
            let event = match self.members[&id].profile.classic {
                Some(_) => "did not join and sync within its rebalance timeout",
                None => "did not give up partitions within its rebalance timeout",
            };
            self.remove_member(step, &id, event, None);
        }
    }

    fn remove_member(&mut self, step: &Step, id: &Name, event: &'static str, why: Option<&str>) {
        let cause = self.members[id].profile.blame(id, event, why);
        self.forget_member(id);
        self.raise_epoch(step, cause);
        self.settle_if_empty(step);
    }

    fn forget_member(&mut self, id: &Name) {
        self.members.remove(id);
        self.sessions.cancel(id);
        self.rebalance_deadlines.cancel(id);
        self.may_be_all_classic = true;
    }

    /// A group without members has nothing to assign, and nobody to wait for when one comes.
    fn settle_if_empty(&mut self, step: &Step) {
        if self.is_empty() {
            self.assignment_epoch = self.epoch;
            (self.assigned_at, self.emptied_at) = (None, Some(step.now().wall));
            self.is_assignment_unsaved = true;
        }
    }

    fn renew_session(&mut self, step: &Step, context: Context<'_>, id: &Name) {
        let timeout = match &self.members[id].profile.classic {
            Some(terms) => millis(terms.session_timeout_ms),
            None => context.timing(&self.id).session_timeout,
        };
        self.sessions.set(id.clone(), step.now().monotonic + timeout);
    }

    /// Starts the clocks of members that this coordinator has not heard from yet.
    pub(crate) fn renew_all_sessions(&mut self, step: &Step, context: Context<'_>) {
        for id in self.members.iter().map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.renew_session(step, context, &id);
            if self.members[&id].holding.progress == Progress::Revoking {
                self.start_rebalance_timeout(step, &id);
            }
        }
    }

    fn start_rebalance_timeout(&mut self, step: &Step, id: &Name) {
        let timeout = millis(self.members[id].profile.rebalance_timeout_ms);
        self.rebalance_deadlines.set(id.clone(), step.now().monotonic + timeout);
    }

    /// One step raises the epoch once, however many causes it finds.
    fn raise_epoch(&mut self, step: &Step, cause: Cause) {
        if !self.is_epoch_unsaved {
            self.epoch = self.epoch.checked_add(1).unwrap_or(FIRST_EPOCH);
            self.is_epoch_unsaved = true;
        }
        self.history.note(&self.id, step.now().wall, self.epoch, cause);
    }
}

/// The indexes of each topic among `partitions`, which are in order.
pub(crate) fn by_topic<'a>(
    partitions: impl IntoIterator<Item = &'a PartitionId>,
) -> Vec<(TopicId, Vec<i32>)> {
    let mut topics = Vec::<(TopicId, Vec<i32>)>::new();
    for &PartitionId { topic, index } in partitions {
        match topics.last_mut() {
            Some((last, indexes)) if *last == topic => indexes.push(index),
            _ => topics.push((topic, vec![index])),
        }
    }
    topics
}

/// The inverse of [`by_topic`], for one topic.
fn of_topic(topic: Uuid, indexes: &[i32]) -> impl Iterator<Item = PartitionId> {
    indexes.iter().map(move |&index| PartitionId { topic: TopicId(topic), index })
}
