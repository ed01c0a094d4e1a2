//! The groups of one shard, their deadlines, and how records change them.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_coordinator::{BadRecord, Marker, Record, StateMachine, Timers};
use klamm_metadata::{Delta, Image};
use klamm_wire::messages::join_group::JoinGroupResponse;
use klamm_wire::messages::sync_group::SyncGroupResponse;
use klamm_wire::{Monotonic, PartitionId, ProducerId};

use crate::classic::ClassicGroup;
use crate::consumer::Context;
use crate::load::Replayed;
use crate::member_ids::MemberIds;
use crate::membership::Membership;
use crate::offsets::{Offsets, OpenTransactions};
use crate::record::{GroupRecord, OffsetRecord};
use crate::topics::Topics;
use crate::{GroupSettings, Name, Step, migration};

/// The answer to a request that can wait for the rest of its group.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    /// To [`GroupCoordinator::join`].
    Join(JoinGroupResponse),
    /// To [`GroupCoordinator::sync`].
    Sync(SyncGroupResponse),
}

/// A group. One that only commits offsets has a classic membership that nobody ever joined.
#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) membership: Membership,
    pub(crate) offsets: Offsets,
    /// Whether an offset was ever committed. The group then outlives its offsets, until the next
    /// check for expiry.
    pub(crate) has_committed: bool,
}

/// The groups that one partition of `__consumer_offsets` holds.
#[derive(Debug)]
pub struct GroupCoordinator {
    pub(crate) settings: GroupSettings,
    pub(crate) groups: BTreeMap<Name, Group>,
    pub(crate) topics: Topics,
    pub(crate) member_ids: MemberIds,
    pub(crate) open_transactions: OpenTransactions,
    /// The memberships in the log. Empty once the shard has loaded.
    pub(crate) replayed: Replayed,
    /// The earliest deadline of each group that has one.
    deadlines: Timers<Name>,
    /// `None` while there is no group, so that an unused shard never wakes.
    next_expiry_check: Option<Monotonic>,
}

impl GroupCoordinator {
    /// A shard with no groups. `seed` decides the member ids, so it must differ for every load.
    pub fn new(settings: GroupSettings, seed: u64, image: Arc<Image>) -> GroupCoordinator {
        GroupCoordinator {
            settings,
            groups: BTreeMap::new(),
            topics: Topics::new(image),
            member_ids: MemberIds::new(seed),
            open_transactions: OpenTransactions::default(),
            replayed: Replayed::default(),
            deadlines: Timers::default(),
            next_expiry_check: None,
        }
    }

    /// Takes note of each new image, and after loading of the latest, for which there is no delta.
    /// The image must be no older than any that a commit was checked against.
    pub fn adopt(&mut self, step: &mut Step, image: &Arc<Image>, delta: Option<&Delta>) {
        self.topics.adopt(image, delta);
        let is_restored = |&topic| {
            image
                .partition(PartitionId { topic, index: 0 })
                .is_some_and(|it| it.restoration.is_some())
        };
        // The last leader may have died between a deletion and its tombstones.
        if delta.is_none_or(|it| {
            !it.deleted_topics.is_empty() || it.created_topics.iter().any(is_restored)
        }) {
            self.follow_topics(step, image);
        }
    }

    pub(crate) fn group_or_new(&mut self, id: &Name) -> &mut Group {
        self.groups.entry(id.clone()).or_insert_with(|| Group {
            membership: Membership::unused(id),
            offsets: Offsets::default(),
            has_committed: false,
        })
    }

    pub(crate) fn membership(&self, id: &str) -> Option<&Membership> {
        self.groups.get(id).map(|group| &group.membership)
    }

    /// Runs `change` on the membership of group `id`, if there is one, stores what it leaves
    /// unsaved, and takes note of the new deadline. Every change to a membership goes through here.
    pub(crate) fn change_membership<T>(
        &mut self,
        step: &mut Step,
        id: &str,
        change: impl FnOnce(&mut Membership, &mut Step, Context<'_>) -> T,
    ) -> Option<T> {
        let group = self.groups.get_mut(id)?;
        let context = Context { settings: &self.settings, topics: &self.topics };
        let result = change(&mut group.membership, step, context);
        if let Membership::Consumer(consumer) = &mut group.membership {
            consumer.save(step, context);
            migration::downgrade_if_due(&mut group.membership, step, context);
        }
        match group.membership.poll_deadline() {
            Some(deadline) => self.deadlines.set(group.membership.id().clone(), deadline),
            None => _ = self.deadlines.cancel(id),
        }
        if group.membership.is_unused() && !group.has_committed {
            self.groups.remove(id);
        }
        self.schedule_expiry_check(step);
        Some(result)
    }

    /// Like [`GroupCoordinator::change_membership`], if the group is a classic one.
    pub(crate) fn change_classic<T>(
        &mut self,
        step: &mut Step,
        id: &str,
        change: impl FnOnce(&mut ClassicGroup, &mut Step) -> T,
    ) -> Option<T> {
        self.change_membership(step, id, |membership, step, _| match membership {
            Membership::Classic(group) => Some(change(group, step)),
            Membership::Consumer(_) => None,
        })?
    }

    /// Changes the offsets as `record` says, whether it was just written or is being replayed.
    pub(crate) fn apply(&mut self, record: OffsetRecord) {
        let OffsetRecord { group, topic, partition, committed } = record;
        if let Some(committed) = committed {
            let group = self.group_or_new(&group);
            group.has_committed = true;
            group.offsets.insert(topic, partition, committed);
        } else if let Some(group) = self.groups.get_mut(&group) {
            group.offsets.remove(&topic, partition);
        }
    }

    /// Writes and applies deletions of offsets.
    pub(crate) fn delete(&mut self, step: &mut Step, tombstones: Vec<OffsetRecord>) {
        step.write_each(tombstones.iter().map(OffsetRecord::encode));
        tombstones.into_iter().for_each(|tombstone| self.apply(tombstone));
    }

    /// Removes a group whose offsets are deleted.
    pub(crate) fn remove_group(&mut self, step: &mut Step, id: &str) {
        self.deadlines.cancel(id);
        if let Some(group) = self.groups.remove(id) {
            group.membership.erase(step);
        }
    }

    pub(crate) fn schedule_expiry_check(&mut self, step: &Step) {
        if self.next_expiry_check.is_none() && !self.groups.is_empty() {
            self.next_expiry_check =
                Some(step.now().monotonic + self.settings.retention_check_interval);
        }
    }
}

impl StateMachine for GroupCoordinator {
    type Reply = Reply;

    fn replay(&mut self, record: Record) -> Result<(), BadRecord> {
        match GroupRecord::decode(record)? {
            Some(GroupRecord::Offset(record)) => self.apply(record),
            Some(GroupRecord::Membership { group, record }) => {
                self.replay_membership(group, record)
            }
            None => {}
        }
        Ok(())
    }

    fn replay_in_transaction(
        &mut self,
        producer: ProducerId,
        record: Record,
    ) -> Result<(), BadRecord> {
        if let Some(GroupRecord::Offset(record)) = GroupRecord::decode(record)? {
            self.apply_in_transaction(producer, record);
        }
        Ok(())
    }

    fn apply_marker(&mut self, marker: Marker) {
        self.end_transaction(marker);
    }

    fn resume(&mut self, step: &mut Step) {
        self.restore_memberships(step);
        self.schedule_expiry_check(step);
    }

    fn poll_deadline(&self) -> Option<Monotonic> {
        self.deadlines.earliest().into_iter().chain(self.next_expiry_check).min()
    }

    fn handle_timeout(&mut self, step: &mut Step) {
        let now = step.now().monotonic;
        while let Some(id) = self.deadlines.pop_due(now) {
            self.change_membership(step, &id, |group, step, _| group.handle_timeout(step));
        }
        if self.next_expiry_check.take_if(|check| *check <= now).is_some() {
            self.expire(step);
            self.schedule_expiry_check(step);
        }
    }
}
