//! The groups of one shard, their deadlines, and how records change them.

use std::collections::BTreeMap;

use klamm_coordinator::{BadRecord, Marker, Record, StateMachine, Timers};
use klamm_wire::messages::join_group::JoinGroupResponse;
use klamm_wire::messages::sync_group::SyncGroupResponse;
use klamm_wire::{Monotonic, ProducerId};

use crate::classic::{ClassicGroup, MemberIds};
use crate::offsets::{Offsets, OpenTransactions};
use crate::record::GroupRecord;
use crate::{GroupSettings, Name, Step};

/// The answer to a request that can wait for the rest of its group.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    /// To [`GroupCoordinator::join`].
    Join(JoinGroupResponse),
    /// To [`GroupCoordinator::sync`].
    Sync(SyncGroupResponse),
}

/// A group. One that only commits offsets has a membership that nobody ever joined.
#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) membership: ClassicGroup,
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
    pub(crate) member_ids: MemberIds,
    pub(crate) open_transactions: OpenTransactions,
    /// The earliest deadline of each group that has one.
    deadlines: Timers<Name>,
    /// `None` while there is no group, so that an unused shard never wakes.
    next_expiry_check: Option<Monotonic>,
}

impl GroupCoordinator {
    /// A shard with no groups. `seed` decides the member ids, so it must differ for every load.
    pub fn new(settings: GroupSettings, seed: u64) -> GroupCoordinator {
        GroupCoordinator {
            settings,
            groups: BTreeMap::new(),
            member_ids: MemberIds::new(seed),
            open_transactions: OpenTransactions::default(),
            deadlines: Timers::default(),
            next_expiry_check: None,
        }
    }

    pub(crate) fn group_or_new(&mut self, id: &Name) -> &mut Group {
        self.groups.entry(id.clone()).or_insert_with(|| Group {
            membership: ClassicGroup::new(id.clone()),
            offsets: Offsets::default(),
            has_committed: false,
        })
    }

    /// Runs `change` on the membership of group `id`, if there is one, and takes note of its new
    /// deadline. Every change to a membership goes through here.
    pub(crate) fn change_membership<T>(
        &mut self,
        step: &mut Step,
        id: &str,
        change: impl FnOnce(&mut ClassicGroup, &mut Step) -> T,
    ) -> Option<T> {
        let group = self.groups.get_mut(id)?;
        let result = change(&mut group.membership, step);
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

    /// Changes the state as `record` says, whether it was just written or is being replayed.
    ///
    /// The exception is the record of a membership, which is written from the live state and so
    /// applied only on replay.
    pub(crate) fn apply(&mut self, record: GroupRecord) {
        match record {
            GroupRecord::Offset { group, topic, partition, committed: Some(committed) } => {
                let group = self.group_or_new(&group);
                group.has_committed = true;
                group.offsets.insert(topic, partition, committed);
            }
            GroupRecord::Offset { group, topic, partition, committed: None } => {
                if let Some(group) = self.groups.get_mut(&group) {
                    group.offsets.remove(&topic, partition);
                }
            }
            GroupRecord::ClassicGroup { group, stored: Some(stored) } => {
                self.group_or_new(&group).membership =
                    ClassicGroup::restore(group.clone(), &stored);
            }
            GroupRecord::ClassicGroup { group, stored: None } => {
                self.deadlines.cancel(&group);
                self.groups.remove(&group);
            }
        }
    }

    /// Writes and applies deletions. Any prefix of them leaves a sound state, provided that a
    /// group's own tombstone follows those of its offsets.
    pub(crate) fn delete(&mut self, step: &mut Step, tombstones: Vec<GroupRecord>) {
        step.write_each(tombstones.iter().map(GroupRecord::encode));
        tombstones.into_iter().for_each(|tombstone| self.apply(tombstone));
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
        if let Some(record) = GroupRecord::decode(record)? {
            self.apply(record);
        }
        Ok(())
    }

    fn replay_in_transaction(
        &mut self,
        producer: ProducerId,
        record: Record,
    ) -> Result<(), BadRecord> {
        if let Some(record) = GroupRecord::decode(record)? {
            self.apply_in_transaction(producer, record);
        }
        Ok(())
    }

    fn apply_marker(&mut self, marker: Marker) {
        self.end_transaction(marker);
    }

    fn resume(&mut self, step: &mut Step) {
        let members_max = self.settings.members_max;
        for id in self.groups.keys().cloned().collect::<Vec<_>>() {
            self.change_membership(step, &id, |group, step| group.resume(step, members_max));
        }
    }

    fn poll_deadline(&self) -> Option<Monotonic> {
        self.deadlines.earliest().into_iter().chain(self.next_expiry_check).min()
    }

    fn handle_timeout(&mut self, step: &mut Step) {
        let now = step.now().monotonic;
        while let Some(id) = self.deadlines.pop_due(now) {
            self.change_membership(step, &id, ClassicGroup::handle_timeout);
        }
        if self.next_expiry_check.take_if(|check| *check <= now).is_some() {
            self.expire(step);
            self.schedule_expiry_check(step);
        }
    }
}
