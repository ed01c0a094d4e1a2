//! LeaveGroup. v3: several members, by member id or instance id. v5: reasons.

use klamm_metadata::Action;
use klamm_wire::messages::leave_group::{LeaveGroupRequest, LeaveGroupResponse, MemberIdentity};

use super::check_group;
use crate::api::{Api, Caller};
use crate::groups::Groups;

const FIRST_VERSION_WITH_SEVERAL_MEMBERS: i16 = 3;

pub(super) struct LeaveGroup(pub(super) Groups);

impl Api for LeaveGroup {
    type Request = LeaveGroupRequest;

    async fn handle(
        &self,
        caller: &Caller,
        version: i16,
        request: LeaveGroupRequest,
    ) -> LeaveGroupResponse {
        let LeaveGroupRequest { group_id, member_id, mut members } = request;
        if let Err(error_code) = check_group(caller, Action::Read, &group_id) {
            return LeaveGroupResponse { error_code, ..Default::default() };
        }
        let single = version < FIRST_VERSION_WITH_SEVERAL_MEMBERS;
        if single {
            members = vec![MemberIdentity { member_id, group_instance_id: None, reason: None }];
        }
        let left = self.0.run(&group_id, |groups, step, _| groups.leave(step, &group_id, &members));
        let error_code = match left.await.flatten() {
            Ok(members) if single => members[0].error_code,
            Ok(members) => return LeaveGroupResponse { members, ..Default::default() },
            Err(code) => code,
        };
        LeaveGroupResponse { error_code, ..Default::default() }
    }
}
