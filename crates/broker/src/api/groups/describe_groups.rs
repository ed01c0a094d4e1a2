//! DescribeGroups. v3: authorized operations. v4: instance ids. v6: a group that does not exist or is
//! not classic is an error, where before it was merely `Dead`. Groups fail separately.

use klamm_groups::Refusal;
use klamm_metadata::{Action, Resource};
use klamm_wire::messages::describe_groups::{
    DescribeGroupsRequest, DescribeGroupsResponse, DescribedGroup,
};
use klamm_wire::{ErrorCode, Str};

use super::{check_group, without_repeats};
use crate::api::{Api, Caller};
use crate::groups::Groups;

const FIRST_VERSION_WITH_GROUP_NOT_FOUND: i16 = 6;

pub(super) struct DescribeGroups(pub(super) Groups);

impl Api for DescribeGroups {
    type Request = DescribeGroupsRequest;

    async fn handle(
        &self,
        caller: &Caller,
        version: i16,
        request: DescribeGroupsRequest,
    ) -> DescribeGroupsResponse {
        let mut groups = Vec::new();
        for group_id in without_repeats(request.groups, |id| id) {
            let found = async {
                check_group(caller, Action::Describe, &group_id)?;
                self.0.run(&group_id, |groups, _, _| groups.describe(&group_id)).await
            };
            let mut group = match found.await {
                Ok(Ok(group)) => group,
                Ok(Err(refusal)) => dead(version, group_id, refusal),
                Err(error_code) => DescribedGroup { group_id, error_code, ..Default::default() },
            };
            let is_asked =
                request.include_authorized_operations && group.error_code == ErrorCode::NONE;
            group.authorized_operations =
                caller.operations(is_asked, Resource::group(&group.group_id));
            groups.push(group);
        }
        DescribeGroupsResponse { groups, ..Default::default() }
    }
}

fn dead(version: i16, group_id: Str, refusal: Refusal) -> DescribedGroup {
    let mut group = DescribedGroup { group_state: Str::from_static("Dead"), ..Default::default() };
    if version >= FIRST_VERSION_WITH_GROUP_NOT_FOUND {
        (group.error_code, group.error_message) = (refusal.code, refusal.message.map(Into::into));
    }
    DescribedGroup { group_id, ..group }
}
