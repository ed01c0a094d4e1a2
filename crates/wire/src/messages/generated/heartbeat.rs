// Written by `cargo xtask codegen`. Do not edit.

//! The Heartbeat API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 12, versions = 0..=4, flexible_from = 4)]
pub struct HeartbeatRequest {
    pub group_id: Str,
    pub generation_id: i32,
    pub member_id: Str,
    #[wire(versions = 3..)] pub group_instance_id: Option<Str>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=4, flexible_from = 4)]
pub struct HeartbeatResponse {
    #[wire(versions = 1..)] pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
}
