//! The members of a consumer group, with indexes that let one of them change without a look at the
//! others, and a note of what has yet to be stored.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::Index;

use klamm_wire::{ErrorCode, PartitionId};

use super::Partitions;
use super::assign::Assignor;
use super::member::{Holding, Member, Profile};
use super::subscriptions::Subscriptions;
use crate::membership::Claim;
use crate::refusal::quote;
use crate::tally::Tally;
use crate::{Name, Refusal};

/// The members whose records are out of date.
#[derive(Debug, Default)]
pub(super) struct Unsaved {
    pub(super) profiles: BTreeSet<Name>,
    pub(super) targets: BTreeSet<Name>,
    pub(super) holdings: BTreeSet<Name>,
    pub(super) removed: BTreeSet<Name>,
}

#[derive(Debug, Default)]
pub(super) struct Members {
    by_id: BTreeMap<Name, Member>,
    id_by_instance: BTreeMap<Name, Name>,
    /// No count is over 1, unless two classic members laid claim to a partition before an upgrade.
    holders: Tally<PartitionId>,
    votes: Tally<Assignor>,
    classic_count: usize,
    /// How many classic members support each of their protocols.
    supporters: Tally<Name>,
    profile_bytes: usize,
    pub(super) subscriptions: Subscriptions,
    pub(super) unsaved: Unsaved,
}

impl Index<&Name> for Members {
    type Output = Member;

    fn index(&self, id: &Name) -> &Member {
        &self.by_id[id]
    }
}

impl Members {
    pub(super) fn len(&self) -> usize {
        self.by_id.len()
    }

    /// About how much memory the members take, apart from their partitions.
    pub(super) fn bytes(&self) -> usize {
        self.profile_bytes + self.subscriptions.bytes()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Name, &Member)> {
        self.by_id.iter()
    }

    /// The id as it is kept, if it is a member's.
    pub(super) fn find(&self, id: &str) -> Option<&Name> {
        self.by_id.get_key_value(id).map(|(id, _)| id)
    }

    pub(super) fn with_instance(&self, instance: &str) -> Option<&Name> {
        self.id_by_instance.get(instance)
    }

    /// The member that `claim` names, unless a later process has taken over its instance id.
    pub(super) fn verify(&self, group: &str, claim: Claim<'_>) -> Result<Name, Refusal> {
        let unknown = |message| Refusal::new(ErrorCode::UNKNOWN_MEMBER_ID, message);
        let member = quote(claim.member);
        let Some(instance) = claim.instance else {
            return self.find(claim.member).cloned().ok_or_else(|| {
                unknown(format!("Member {member} is not a member of group {}.", quote(group)))
            });
        };
        match self.with_instance(instance) {
            Some(id) if **id == *claim.member => Ok(id.clone()),
            Some(id) => {
                let (instance, id) = (quote(instance), quote(id));
                let message = format!(
                    "Static member {member} with instance id {instance} was fenced by member {id}."
                );
                Err(Refusal::new(ErrorCode::FENCED_INSTANCE_ID, message))
            }
            None => Err(unknown(format!("Instance id {} is unknown.", quote(instance)))),
        }
    }

    /// Whether a member with `holding` has `partition` already, or is free to take it.
    pub(super) fn is_available(&self, partition: &PartitionId, holding: &Holding) -> bool {
        holding.assigned.contains_key(partition)
            || self.holders.count(partition)
                == usize::from(holding.revoking.contains_key(partition))
    }

    pub(super) fn votes_for(&self, assignor: Assignor) -> usize {
        self.votes.count(&assignor)
    }

    pub(super) fn are_all_classic(&self) -> bool {
        self.classic_count == self.len()
    }

    pub(super) fn all_classic_support(&self, protocol: &str) -> bool {
        self.supporters.count(protocol) == self.classic_count
    }

    /// Adds a member whose id and instance id are both free.
    pub(super) fn insert(&mut self, id: Name, mut member: Member) {
        self.count_in(&id, &mut member.profile);
        member.holding.partitions().for_each(|partition| _ = self.holders.add(*partition));
        let Unsaved { profiles, targets, holdings, removed } = &mut self.unsaved;
        [profiles, targets, holdings].into_iter().for_each(|ids| _ = ids.insert(id.clone()));
        removed.remove(&id);
        self.by_id.insert(id, member);
    }

    pub(super) fn remove(&mut self, id: &Name) {
        let Some(member) = self.by_id.remove(id) else { return };
        self.count_out(id, &member.profile);
        member.holding.partitions().for_each(|partition| _ = self.holders.remove(partition));
        let Unsaved { profiles, targets, holdings, removed } = &mut self.unsaved;
        [profiles, targets, holdings].into_iter().for_each(|ids| _ = ids.remove(id));
        removed.insert(id.clone());
    }

    pub(super) fn set_profile(&mut self, id: &Name, mut profile: Profile) {
        if self[id].profile != profile {
            let old = mem::take(&mut self.member_mut(id).profile);
            self.count_out(id, &old);
            self.count_in(id, &mut profile);
            self.member_mut(id).profile = profile;
            self.unsaved.profiles.insert(id.clone());
        }
    }

    pub(super) fn set_target(&mut self, id: &Name, target: Partitions) {
        if self[id].target != target {
            self.member_mut(id).target = target;
            self.unsaved.targets.insert(id.clone());
        }
    }

    /// Says whether that is a change.
    pub(super) fn set_holding(&mut self, id: &Name, holding: Holding) -> bool {
        if self[id].holding == holding {
            return false;
        }
        holding.partitions().for_each(|partition| _ = self.holders.add(*partition));
        let old = mem::replace(&mut self.member_mut(id).holding, holding);
        old.partitions().for_each(|partition| _ = self.holders.remove(partition));
        self.unsaved.holdings.insert(id.clone());
        true
    }

    fn member_mut(&mut self, id: &Name) -> &mut Member {
        self.by_id.get_mut(id).expect("only a member is changed")
    }

    fn count_in(&mut self, id: &Name, profile: &mut Profile) {
        if let Some(instance) = &profile.instance {
            self.id_by_instance.insert(instance.clone(), id.clone());
        }
        if let Some(terms) = &profile.classic {
            self.classic_count += 1;
            terms.protocols.iter().for_each(|it| _ = self.supporters.add(it.name.clone()));
        }
        profile.assignor.into_iter().for_each(|vote| _ = self.votes.add(vote));
        self.subscriptions.add(&mut profile.subscription);
        self.profile_bytes += profile.bytes(id);
    }

    fn count_out(&mut self, id: &Name, profile: &Profile) {
        if let Some(instance) = &profile.instance {
            self.id_by_instance.remove(instance);
        }
        if let Some(terms) = &profile.classic {
            self.classic_count -= 1;
            terms.protocols.iter().for_each(|it| _ = self.supporters.remove(&it.name));
        }
        profile.assignor.iter().for_each(|vote| _ = self.votes.remove(vote));
        self.subscriptions.remove(&profile.subscription);
        self.profile_bytes -= profile.bytes(id);
    }
}
