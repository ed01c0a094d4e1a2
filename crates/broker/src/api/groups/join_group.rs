//! JoinGroup. v1: rebalance timeout. v4: MEMBER_ID_REQUIRED. v5: static members. v7: protocol type,
//! and a protocol name that may be null. v8: reason. v9: SkipAssignment.

use klamm_groups::{Client, Reply, join_refusal};
use klamm_metadata::Action;
use klamm_wire::messages::join_group::{JoinGroupRequest, JoinGroupResponse};

use super::{check_group, host_of};
use crate::api::{Api, Caller};
use crate::groups::Groups;

const FIRST_VERSION_WITH_NULL_PROTOCOL: i16 = 7;

pub(super) struct JoinGroup(pub(super) Groups);

impl Api for JoinGroup {
    type Request = JoinGroupRequest;

    async fn handle(
        &self,
        caller: &Caller,
        version: i16,
        request: JoinGroupRequest,
    ) -> JoinGroupResponse {
        let client = Client { id: &caller.client_id, host: &host_of(caller) };
        let allowed = check_group(caller, Action::Read, &request.group_id);
        let submitted = allowed.and_then(|()| {
            self.0.submit(&request.group_id, |groups, step, ticket| {
                groups.join(step, ticket, client, version, &request);
            })
        });
        let member_id = if allowed.is_ok() { request.member_id.to_string() } else { String::new() };
        drop(request);

        let mut response = match async { submitted?.reply().await }.await {
            Ok(Reply::Join(response)) => response,
            Ok(other) => unreachable!("JoinGroup was answered with {other:?}"),
            Err(code) => join_refusal(&member_id, code),
        };
        if version < FIRST_VERSION_WITH_NULL_PROTOCOL {
            response.protocol_name.get_or_insert_default();
        }
        response
    }
}
