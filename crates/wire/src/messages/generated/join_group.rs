// Written by `cargo xtask codegen`. Do not edit.

//! The JoinGroup API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 11, versions = 0..=9, flexible_from = 6)]
pub struct JoinGroupRequest {
    pub group_id: Str,
    pub session_timeout_ms: i32,
    #[wire(versions = 1.., default = -1)] pub rebalance_timeout_ms: i32,
    pub member_id: Str,
    #[wire(versions = 5..)] pub group_instance_id: Option<Str>,
    pub protocol_type: Str,
    pub protocols: Vec<JoinGroupRequestProtocol>,
    #[wire(versions = 8..)] pub reason: Option<Str>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct JoinGroupRequestProtocol {
    pub name: Str,
    pub metadata: Bytes,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=9, flexible_from = 6)]
pub struct JoinGroupResponse {
    #[wire(versions = 2..)] pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[wire(default = -1)] pub generation_id: i32,
    #[wire(versions = 7..)] pub protocol_type: Option<Str>,
    #[wire(nullable = 7.., default = empty())] pub protocol_name: Option<Str>,
    pub leader: Str,
    #[wire(versions = 9..)] pub skip_assignment: bool,
    pub member_id: Str,
    pub members: Vec<JoinGroupResponseMember>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct JoinGroupResponseMember {
    pub member_id: Str,
    #[wire(versions = 5..)] pub group_instance_id: Option<Str>,
    pub metadata: Bytes,
}
