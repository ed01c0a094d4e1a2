//! Describing, listing and deleting whole groups.

use klamm_wire::messages::klamm_admin::Rebalance;
use klamm_wire::messages::list_groups::{ListGroupsRequest, ListedGroup};
use klamm_wire::messages::{consumer_group_describe, describe_groups};
use klamm_wire::{ErrorCode, Str};

use crate::consumer::Context;
use crate::membership::Membership;
use crate::{GroupCoordinator, Refusal, Step, classic, consumer};

/// Which groups a ListGroups request asks for.
#[derive(Debug)]
pub struct GroupFilter {
    /// The states in which a classic group matches.
    classic_states: Vec<&'static str>,
    /// Likewise for a consumer group.
    consumer_states: Vec<&'static str>,
}

impl GroupFilter {
    /// Reads the request's filters. Letter case and surrounding spaces do not matter, and an empty
    /// filter admits everything.
    pub fn new(request: &ListGroupsRequest) -> GroupFilter {
        let admits = |filter: &[Str], name: &str| {
            filter.is_empty() || filter.iter().any(|given| given.trim().eq_ignore_ascii_case(name))
        };
        let states_of = |group_type, states: [&'static str; 4]| {
            let is_wanted = admits(&request.types_filter, group_type);
            states
                .into_iter()
                .filter(|it| is_wanted && admits(&request.states_filter, it))
                .collect()
        };
        GroupFilter {
            classic_states: states_of(classic::GROUP_TYPE, classic::STATE_NAMES),
            consumer_states: states_of(consumer::GROUP_TYPE, consumer::STATE_NAMES),
        }
    }

    fn admits(&self, membership: &Membership) -> bool {
        match membership {
            Membership::Classic(group) => self.classic_states.contains(&group.state_name()),
            Membership::Consumer(group) => self.consumer_states.contains(&group.state_name()),
        }
    }
}

impl GroupCoordinator {
    /// DescribeGroups, for one group, which must be classic.
    pub fn describe(&self, group_id: &str) -> Result<describe_groups::DescribedGroup, Refusal> {
        match self.membership(group_id) {
            Some(Membership::Classic(group)) => Ok(group.describe()),
            Some(Membership::Consumer(_)) => Err(Refusal::other_type(group_id, "classic group.")),
            None => Err(Refusal::no_group(group_id)),
        }
    }

    /// ConsumerGroupDescribe, for one group, which must be a consumer group.
    pub fn describe_consumer_group(
        &self,
        group_id: &str,
    ) -> Result<consumer_group_describe::DescribedGroup, Refusal> {
        let context = Context { settings: &self.settings, topics: &self.topics };
        match self.membership(group_id) {
            Some(Membership::Consumer(group)) => Ok(group.describe(context)),
            Some(Membership::Classic(_)) => Err(Refusal::other_type(group_id, "consumer group")),
            None => Err(Refusal::no_group(group_id)),
        }
    }

    /// DescribeRebalances.
    pub fn rebalances(&self, group_id: &str) -> Option<Vec<Rebalance>> {
        self.membership(group_id).map(|membership| membership.history().to_vec())
    }

    /// ListGroups, for this shard.
    pub fn list(&self, filter: &GroupFilter) -> Vec<ListedGroup> {
        let memberships = self.groups.values().map(|group| &group.membership);
        memberships.filter(|group| filter.admits(group)).map(Membership::summarise).collect()
    }

    /// Whether there is such a group.
    pub fn has_group(&self, group_id: &str) -> bool {
        self.groups.contains_key(group_id)
    }

    /// DeleteGroups, for one group: removes it with its offsets, unless it has members.
    pub fn delete_group(&mut self, step: &mut Step, group_id: &str) -> Result<(), ErrorCode> {
        let (id, group) =
            self.groups.get_key_value(group_id).ok_or(ErrorCode::GROUP_ID_NOT_FOUND)?;
        if !group.membership.is_empty() {
            return Err(ErrorCode::NON_EMPTY_GROUP);
        }
        self.delete(step, group.offsets.tombstones(id, |_| |_: &_| true));
        self.remove_group(step, group_id);
        tracing::info!(group = ?group_id, "deleted a group");
        Ok(())
    }
}
