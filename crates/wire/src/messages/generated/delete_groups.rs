// Written by `cargo xtask codegen`. Do not edit.

//! The DeleteGroups API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 42, versions = 0..=3, flexible_from = 2)]
pub struct DeleteGroupsRequest {
    pub groups_names: Vec<Str>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=3, flexible_from = 2)]
pub struct DeleteGroupsResponse {
    pub throttle_time_ms: i32,
    pub results: Vec<DeletableGroupResult>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct DeletableGroupResult {
    pub group_id: Str,
    pub error_code: ErrorCode,
    #[wire(versions = 3..)] pub error_message: Option<Str>,
}
