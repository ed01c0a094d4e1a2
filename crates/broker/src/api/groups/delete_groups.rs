//! DeleteGroups. Groups fail separately.

use klamm_metadata::Action;
use klamm_wire::ErrorCode;
use klamm_wire::messages::delete_groups::{
    DeletableGroupResult, DeleteGroupsRequest, DeleteGroupsResponse,
};

use super::{check_group, without_repeats};
use crate::api::{Api, Caller};
use crate::groups::Groups;

pub(super) struct DeleteGroups(pub(super) Groups);

impl Api for DeleteGroups {
    type Request = DeleteGroupsRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: DeleteGroupsRequest,
    ) -> DeleteGroupsResponse {
        let mut results = Vec::new();
        for group_id in without_repeats(request.groups_names, |id| id) {
            let deleted = async {
                check_group(caller, Action::Delete, &group_id)?;
                super::begin(caller, &self.0, "DeleteGroups", &group_id, String::new()).await?;
                self.0
                    .run(&group_id, |groups, step, _| groups.delete_group(step, &group_id))
                    .await?
            };
            let error_code = deleted.await.err().unwrap_or(ErrorCode::NONE);
            results.push(DeletableGroupResult { group_id, error_code, ..Default::default() });
        }
        DeleteGroupsResponse { results, ..Default::default() }
    }
}
