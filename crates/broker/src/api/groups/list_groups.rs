//! ListGroups: the groups that this node coordinates. v4: by state. v5: by type.

use klamm_groups::GroupFilter;
use klamm_wire::messages::list_groups::{ListGroupsRequest, ListGroupsResponse};

use crate::api::{Api, Caller};
use crate::groups::Groups;

pub(super) struct ListGroups(pub(super) Groups);

impl Api for ListGroups {
    type Request = ListGroupsRequest;

    async fn handle(&self, _: &Caller, _: i16, request: ListGroupsRequest) -> ListGroupsResponse {
        let filter = GroupFilter::new(&request);
        match self.0.read_all(|groups| groups.list(&filter)).await {
            Ok(shards) => {
                let groups = shards.into_iter().flatten().collect();
                ListGroupsResponse { groups, ..Default::default() }
            }
            Err(error_code) => ListGroupsResponse { error_code, ..Default::default() },
        }
    }
}
