//! Building the memberships from their records.
//!
//! Replay only keeps the last value of each key, so it cannot matter which earlier records
//! compaction has removed. Groups are built once the whole log is read.
//!
//! A crash can cut a conversion short. The classic record is the last to go in an upgrade and the
//! first to come in a downgrade, so while it exists the group is classic.

use std::collections::BTreeMap;
use std::mem;

use klamm_wire::messages::group_records::GroupMetadataValue;

use crate::classic::ClassicGroup;
use crate::consumer::{ConsumerGroup, StoredGroup};
use crate::membership::Membership;
use crate::record::MembershipRecord;
use crate::{GroupCoordinator, Name, Step};

#[derive(Debug, Default)]
pub(crate) struct Replayed(BTreeMap<Name, Stored>);

#[derive(Debug, Default)]
struct Stored {
    classic: Option<GroupMetadataValue>,
    consumer: StoredGroup,
}

impl GroupCoordinator {
    pub(crate) fn replay_membership(&mut self, id: Name, record: MembershipRecord) {
        let stored = self.replayed.0.entry(id.clone()).or_default();
        match record {
            MembershipRecord::Classic(value) => stored.classic = value,
            MembershipRecord::Consumer(record) => stored.consumer.apply(record),
        }
        if stored.classic.is_none() && stored.consumer.is_empty() {
            self.replayed.0.remove(&id);
            if self.groups.get(&id).is_some_and(|group| group.offsets.is_empty()) {
                self.groups.remove(&id);
            }
        }
    }

    /// Gives every member a whole session in which to find the new coordinator.
    pub(crate) fn restore_memberships(&mut self, step: &mut Step) {
        for (id, Stored { classic, consumer }) in mem::take(&mut self.replayed).0 {
            self.group_or_new(&id);
            self.change_membership(step, &id, |membership, step, context| {
                if classic.is_none() && consumer.exists() {
                    let group = ConsumerGroup::restore(step, context, id.clone(), consumer);
                    return *membership = Membership::Consumer(Box::new(group));
                }
                consumer.erase(step, &id);
                if let Some(classic) = classic {
                    let mut group = ClassicGroup::restore(id.clone(), &classic);
                    group.resume(step, context.settings.members_max);
                    *membership = Membership::Classic(Box::new(group));
                }
            });
        }
    }
}
