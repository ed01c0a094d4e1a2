//! A consumer group as records, and back.
//!
//! A group has records for its epoch, its assignment epoch and each pattern, and three for each
//! member. A step writes those that it changed, in as many batches as they need, so a crash can
//! keep any prefix. Their order makes every prefix a group that mends itself:
//!
//! | Written | If nothing after it is |
//! |---|---|
//! | The group epoch | The targets are worked out again |
//! | Profiles, which say who is a member | A new member has nothing yet, and its request is sent again |
//! | Patterns, and targets | Targets may overlap, which holdings never do, until they are worked out again |
//! | The assignment epoch | Members move on at their next heartbeats |
//! | Holdings | What is left of a removed member shows that its partitions need another owner |
//! | Tombstones for the rest of removed members | |

mod member;
mod record;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use klamm_wire::Timestamp;
use klamm_wire::messages::consumer_group_records::{
    ConsumerGroupMetadataValue as EpochValue, ConsumerGroupRegularExpressionValue as PatternValue,
    ConsumerGroupTargetAssignmentMetadataValue as AssignmentValue,
};
pub(crate) use record::ConsumerRecord;
use record::{HoldingValue, ProfileValue, TargetValue};

use super::member::Member;
use super::members::Unsaved;
use super::{ConsumerGroup, Context};
use crate::history::Cause;
use crate::{Name, Step, name, text};

/// The last value of each of a group's keys.
#[derive(Debug, Default)]
pub(crate) struct StoredGroup {
    epoch: Option<EpochValue>,
    assignment: Option<AssignmentValue>,
    patterns: BTreeMap<Name, PatternValue>,
    profiles: BTreeMap<Name, ProfileValue>,
    targets: BTreeMap<Name, TargetValue>,
    holdings: BTreeMap<Name, HoldingValue>,
}

impl StoredGroup {
    pub(crate) fn apply(&mut self, record: ConsumerRecord) {
        fn set<V>(map: &mut BTreeMap<Name, V>, key: Name, value: Option<V>) {
            match value {
                Some(value) => map.insert(key, value),
                None => map.remove(&key),
            };
        }
        match record {
            ConsumerRecord::Epoch(value) => self.epoch = value,
            ConsumerRecord::Assignment(value) => self.assignment = value,
            ConsumerRecord::Pattern(text, value) => set(&mut self.patterns, text, value),
            ConsumerRecord::Profile(id, value) => set(&mut self.profiles, id, value),
            ConsumerRecord::Target(id, value) => set(&mut self.targets, id, value),
            ConsumerRecord::Holding(id, value) => set(&mut self.holdings, id, value),
        }
    }

    /// The epoch is the last record of a new group, and the first to go. Without it the others are
    /// what a crash left behind.
    pub(crate) fn exists(&self) -> bool {
        self.epoch.is_some()
    }

    pub(crate) fn is_empty(&self) -> bool {
        let StoredGroup { epoch, assignment, patterns, profiles, targets, holdings } = self;
        let has_no_member = profiles.is_empty() && targets.is_empty() && holdings.is_empty();
        epoch.is_none() && assignment.is_none() && patterns.is_empty() && has_no_member
    }

    pub(crate) fn erase(&self, step: &mut Step, group: &Name) {
        if !self.is_empty() {
            let ids = self.profiles.keys().chain(self.targets.keys()).chain(self.holdings.keys());
            let ids: BTreeSet<_> = ids.collect();
            erase(step, group, ids.into_iter(), self.patterns.keys());
        }
    }
}

fn erase<'a>(
    step: &mut Step,
    group: &Name,
    members: impl Iterator<Item = &'a Name>,
    patterns: impl Iterator<Item = &'a Name>,
) {
    let members = members.flat_map(|id| {
        let [target, holding] = remains(id);
        [ConsumerRecord::Profile(id.clone(), None), target, holding]
    });
    let patterns = patterns.map(|text| ConsumerRecord::Pattern(text.clone(), None));
    let own = [ConsumerRecord::Epoch(None), ConsumerRecord::Assignment(None)];
    step.write_each(own.into_iter().chain(members).chain(patterns).map(|it| it.encode(group)));
}

/// The tombstones for what is left of a member without its profile.
fn remains(id: &Name) -> [ConsumerRecord; 2] {
    [ConsumerRecord::Target(id.clone(), None), ConsumerRecord::Holding(id.clone(), None)]
}

impl ConsumerGroup {
    /// Builds the group that `stored` describes, and mends what a crash left unfinished.
    pub(crate) fn restore(
        step: &Step,
        context: Context<'_>,
        id: Name,
        mut stored: StoredGroup,
    ) -> ConsumerGroup {
        let mut group = ConsumerGroup::new(id);
        let (epoch, assignment) = (stored.epoch.unwrap_or_default(), stored.assignment);
        (group.epoch, group.topics_hash) = (epoch.epoch, epoch.metadata_hash);
        for (id, profile) in stored.profiles {
            let member = Member {
                profile: member::restore_profile(&profile),
                target: stored.targets.remove(&id).map(member::restore_target).unwrap_or_default(),
                holding: (stored.holdings.remove(&id).map(member::restore_holding))
                    .unwrap_or_default(),
            };
            group.members.insert(id, member);
        }
        for (pattern, matched) in stored.patterns {
            let topics = matched.topics.iter().map(name).collect();
            group.members.subscriptions.restore_matches(pattern, topics);
        }
        if let Some(AssignmentValue { assignment_epoch, assignment_timestamp }) = assignment {
            group.assignment_epoch = assignment_epoch;
            let time =
                if group.is_empty() { &mut group.emptied_at } else { &mut group.assigned_at };
            *time = Some(Timestamp(assignment_timestamp)).filter(|at| at.0 > 0);
        }

        let removed = stored.targets.into_keys().chain(stored.holdings.into_keys()).collect();
        group.members.unsaved = Unsaved { removed, ..Unsaved::default() };
        if !group.members.unsaved.removed.is_empty() {
            group.raise_epoch(step, Cause::event("the coordinator moved during a rebalance", None));
            group.settle_if_empty(step);
        }
        group.renew_all_sessions(step, context);
        group
    }

    /// Writes what has changed.
    pub(crate) fn save(&mut self, step: &mut Step, context: Context<'_>) {
        self.members.subscriptions.end_step();
        let mut records = Vec::new();
        if mem::take(&mut self.is_epoch_unsaved) {
            self.topics_hash = self.members.subscriptions.hash(context.image());
            records.push(self.epoch_record());
        }
        self.take_unsaved(step.now().wall, context, &mut records);
        step.write_each(records.iter().map(|record| record.encode(&self.id)));
    }

    /// Writes a group of which nothing is stored yet.
    pub(crate) fn save_new(&mut self, step: &mut Step, context: Context<'_>) {
        let mut records = Vec::new();
        self.is_assignment_unsaved = true;
        self.take_unsaved(step.now().wall, context, &mut records);
        records.push(self.epoch_record());
        step.write_each(records.iter().map(|record| record.encode(&self.id)));
    }

    /// Writes the tombstones of a group that is saved.
    pub(crate) fn erase(&self, step: &mut Step) {
        let members = self.members.iter().map(|(id, _)| id);
        erase(step, &self.id, members, self.members.subscriptions.patterns());
    }

    fn epoch_record(&self) -> ConsumerRecord {
        let value = EpochValue { epoch: self.epoch, metadata_hash: self.topics_hash };
        ConsumerRecord::Epoch(Some(value))
    }

    fn take_unsaved(
        &mut self,
        now: Timestamp,
        context: Context<'_>,
        records: &mut Vec<ConsumerRecord>,
    ) {
        let Unsaved { profiles, targets, holdings, removed } = mem::take(&mut self.members.unsaved);
        let patterns = mem::take(&mut self.members.subscriptions.unsaved);
        let members = &self.members;
        records.extend(removed.iter().map(|id| ConsumerRecord::Profile(id.clone(), None)));
        records.extend(profiles.into_iter().map(|id| {
            let value = member::store_profile(&members[&id].profile);
            ConsumerRecord::Profile(id, Some(value))
        }));
        records.extend(patterns.into_iter().map(|pattern| {
            let value = members.subscriptions.matched(&pattern).map(|topics| PatternValue {
                topics: topics.iter().map(text).collect(),
                version: context.image().version().0 as i64,
                timestamp: now.0,
            });
            ConsumerRecord::Pattern(pattern, value)
        }));
        records.extend(targets.into_iter().map(|id| {
            let value = member::store_target(&members[&id].target);
            ConsumerRecord::Target(id, Some(value))
        }));
        if mem::take(&mut self.is_assignment_unsaved) {
            let time = if members.len() == 0 { self.emptied_at } else { self.assigned_at };
            records.push(ConsumerRecord::Assignment(Some(AssignmentValue {
                assignment_epoch: self.assignment_epoch,
                assignment_timestamp: time.map_or(0, |at| at.0),
            })));
        }
        records.extend(holdings.into_iter().map(|id| {
            let value = member::store_holding(&members[&id].holding);
            ConsumerRecord::Holding(id, Some(value))
        }));
        records.extend(removed.iter().flat_map(remains));
    }
}
