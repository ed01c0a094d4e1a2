//! Heartbeat. v3: static members.

use klamm_metadata::Action;
use klamm_wire::ErrorCode;
use klamm_wire::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};

use super::check_group;
use crate::api::{Api, Caller};
use crate::groups::Groups;

pub(super) struct Heartbeat(pub(super) Groups);

impl Api for Heartbeat {
    type Request = HeartbeatRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: HeartbeatRequest,
    ) -> HeartbeatResponse {
        if let Err(error_code) = check_group(caller, Action::Read, &request.group_id) {
            return HeartbeatResponse { error_code, ..Default::default() };
        }
        let beat =
            self.0.run(&request.group_id, |groups, step, _| groups.heartbeat(step, &request));
        let error_code = match beat.await.flatten() {
            // No session runs while a shard loads, so the member may simply carry on.
            Ok(()) | Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS) => ErrorCode::NONE,
            Err(code) => code,
        };
        HeartbeatResponse { error_code, ..Default::default() }
    }
}
