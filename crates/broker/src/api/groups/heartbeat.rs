//! Heartbeat. v3: static members.

use klamm_wire::ErrorCode;
use klamm_wire::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};

use crate::api::{Api, Caller};
use crate::groups::Groups;

pub(super) struct Heartbeat(pub(super) Groups);

impl Api for Heartbeat {
    type Request = HeartbeatRequest;

    async fn handle(&self, _: &Caller, _: i16, request: HeartbeatRequest) -> HeartbeatResponse {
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
