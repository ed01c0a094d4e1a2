//! ListGroups: the groups that this node coordinates. v4: by state. v5: by type.

use klamm_groups::GroupFilter;
use klamm_metadata::{Action, Resource};
use klamm_wire::messages::list_groups::{ListGroupsRequest, ListGroupsResponse};

use crate::api::{Api, Caller};
use crate::groups::Groups;

pub(super) struct ListGroups(pub(super) Groups);

impl Api for ListGroups {
    type Request = ListGroupsRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: ListGroupsRequest,
    ) -> ListGroupsResponse {
        let filter = GroupFilter::new(&request);
        match self.0.read_all(|groups| groups.list(&filter)).await {
            Ok(shards) => {
                let mut groups: Vec<_> = shards.into_iter().flatten().collect();
                groups.retain(|it| {
                    caller.could_list(Action::Describe, Resource::group(&it.group_id))
                });
                ListGroupsResponse { groups, ..Default::default() }
            }
            Err(error_code) => ListGroupsResponse { error_code, ..Default::default() },
        }
    }
}
