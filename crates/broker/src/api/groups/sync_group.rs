//! SyncGroup. v3: static members. v5: the protocol's type and name, which are required.

use klamm_groups::Reply;
use klamm_metadata::Action;
use klamm_wire::ErrorCode;
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};

use super::check_group;
use crate::api::{Api, Caller};
use crate::groups::Groups;

const FIRST_VERSION_WITH_PROTOCOL: i16 = 5;

pub(super) struct SyncGroup(pub(super) Groups);

impl Api for SyncGroup {
    type Request = SyncGroupRequest;

    async fn handle(
        &self,
        caller: &Caller,
        version: i16,
        request: SyncGroupRequest,
    ) -> SyncGroupResponse {
        let error_code = match self.sync(caller, version, request).await {
            Ok(Reply::Sync(response)) => return response,
            Ok(other) => unreachable!("SyncGroup was answered with {other:?}"),
            // Java clients would throw on this code here. The member has to join again anyway.
            Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS) => ErrorCode::REBALANCE_IN_PROGRESS,
            Err(code) => code,
        };
        SyncGroupResponse { error_code, ..Default::default() }
    }
}

impl SyncGroup {
    async fn sync(
        &self,
        caller: &Caller,
        version: i16,
        request: SyncGroupRequest,
    ) -> Result<Reply, ErrorCode> {
        let names_protocol = request.protocol_type.is_some() && request.protocol_name.is_some();
        if version >= FIRST_VERSION_WITH_PROTOCOL && !names_protocol {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        check_group(caller, Action::Read, &request.group_id)?;
        let submitted = self.0.submit(&request.group_id, |groups, step, ticket| {
            groups.sync(step, ticket, &request)
        })?;
        drop(request);
        submitted.reply().await
    }
}
