// Written by `cargo xtask codegen`. Do not edit.

//! The ListGroups API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 16, versions = 0..=5, flexible_from = 3)]
pub struct ListGroupsRequest {
    #[wire(versions = 4..)] pub states_filter: Vec<Str>,
    #[wire(versions = 5..)] pub types_filter: Vec<Str>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=5, flexible_from = 3)]
pub struct ListGroupsResponse {
    #[wire(versions = 1..)] pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub groups: Vec<ListedGroup>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ListedGroup {
    pub group_id: Str,
    pub protocol_type: Str,
    #[wire(versions = 4..)] pub group_state: Str,
    #[wire(versions = 5..)] pub group_type: Str,
}
