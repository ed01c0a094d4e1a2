// Written by `cargo xtask codegen`. Do not edit.

//! The SyncGroup API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 14, versions = 0..=5, flexible_from = 4)]
pub struct SyncGroupRequest {
    pub group_id: Str,
    pub generation_id: i32,
    pub member_id: Str,
    #[wire(versions = 3..)] pub group_instance_id: Option<Str>,
    #[wire(versions = 5..)] pub protocol_type: Option<Str>,
    #[wire(versions = 5..)] pub protocol_name: Option<Str>,
    pub assignments: Vec<SyncGroupRequestAssignment>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct SyncGroupRequestAssignment {
    pub member_id: Str,
    pub assignment: Bytes,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=5, flexible_from = 4)]
pub struct SyncGroupResponse {
    #[wire(versions = 1..)] pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[wire(versions = 5..)] pub protocol_type: Option<Str>,
    #[wire(versions = 5..)] pub protocol_name: Option<Str>,
    pub assignment: Bytes,
}
