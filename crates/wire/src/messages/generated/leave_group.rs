// Written by `cargo xtask codegen`. Do not edit.

//! The LeaveGroup API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 13, versions = 0..=5, flexible_from = 4)]
pub struct LeaveGroupRequest {
    pub group_id: Str,
    #[wire(versions = 0..=2)] pub member_id: Str,
    #[wire(versions = 3..)] pub members: Vec<MemberIdentity>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct MemberIdentity {
    pub member_id: Str,
    pub group_instance_id: Option<Str>,
    #[wire(versions = 5..)] pub reason: Option<Str>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=5, flexible_from = 4)]
pub struct LeaveGroupResponse {
    #[wire(versions = 1..)] pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[wire(versions = 3..)] pub members: Vec<MemberResponse>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct MemberResponse {
    pub member_id: Str,
    #[wire(default = empty())] pub group_instance_id: Option<Str>,
    pub error_code: ErrorCode,
}
