//! Describing, listing and deleting whole groups.

use klamm_wire::messages::describe_groups::DescribedGroup;
use klamm_wire::messages::klamm_admin::Rebalance;
use klamm_wire::messages::list_groups::{ListGroupsRequest, ListedGroup};
use klamm_wire::{ErrorCode, Str};

use crate::classic::{GROUP_TYPE, STATE_NAMES};
use crate::record::GroupRecord;
use crate::{GroupCoordinator, Step};

/// Which groups a ListGroups request asks for.
#[derive(Debug)]
pub struct GroupFilter {
    /// The states in which a classic group matches.
    classic_states: Vec<&'static str>,
}

impl GroupFilter {
    /// Reads the request's filters. Letter case and surrounding spaces do not matter, and an empty
    /// filter admits everything.
    pub fn new(request: &ListGroupsRequest) -> GroupFilter {
        let admits = |filter: &[Str], name: &str| {
            filter.is_empty() || filter.iter().any(|given| given.trim().eq_ignore_ascii_case(name))
        };
        let classic = admits(&request.types_filter, GROUP_TYPE);
        let states = STATE_NAMES.into_iter();
        GroupFilter {
            classic_states: states
                .filter(|state| classic && admits(&request.states_filter, state))
                .collect(),
        }
    }
}

impl GroupCoordinator {
    /// DescribeGroups, for one group.
    pub fn describe(&self, group_id: &str) -> Option<DescribedGroup> {
        self.groups.get(group_id).map(|group| group.membership.describe())
    }

    /// DescribeRebalances.
    pub fn rebalances(&self, group_id: &str) -> Option<Vec<Rebalance>> {
        self.groups.get(group_id).map(|group| group.membership.history().to_vec())
    }

    /// ListGroups, for this shard.
    pub fn list(&self, filter: &GroupFilter) -> Vec<ListedGroup> {
        let memberships = self.groups.values().map(|group| &group.membership);
        memberships
            .filter(|group| filter.classic_states.contains(&group.state_name()))
            .map(|group| group.summarise())
            .collect()
    }

    /// DeleteGroups, for one group: removes it with its offsets, unless it has members.
    pub fn delete_group(&mut self, step: &mut Step, group_id: &str) -> Result<(), ErrorCode> {
        let (id, group) =
            self.groups.get_key_value(group_id).ok_or(ErrorCode::GROUP_ID_NOT_FOUND)?;
        if !group.membership.is_empty() {
            return Err(ErrorCode::NON_EMPTY_GROUP);
        }
        let mut tombstones = group.offsets.tombstones(id, |_| |_: &_| true);
        tombstones.push(GroupRecord::ClassicGroup { group: id.clone(), stored: None });
        self.delete(step, tombstones);
        tracing::info!(group = ?group_id, "deleted a group");
        Ok(())
    }
}
