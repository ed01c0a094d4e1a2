// Written by `cargo xtask codegen`. Do not edit.

//! The DescribeGroups API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 15, versions = 0..=6, flexible_from = 5)]
pub struct DescribeGroupsRequest {
    pub groups: Vec<Str>,
    #[wire(versions = 3..)] pub include_authorized_operations: bool,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=6, flexible_from = 5)]
pub struct DescribeGroupsResponse {
    #[wire(versions = 1..)] pub throttle_time_ms: i32,
    pub groups: Vec<DescribedGroup>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct DescribedGroup {
    pub error_code: ErrorCode,
    #[wire(versions = 6..)] pub error_message: Option<Str>,
    pub group_id: Str,
    pub group_state: Str,
    pub protocol_type: Str,
    pub protocol_data: Str,
    pub members: Vec<DescribedGroupMember>,
    #[wire(versions = 3.., default = -2147483648)] pub authorized_operations: i32,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct DescribedGroupMember {
    pub member_id: Str,
    #[wire(versions = 4..)] pub group_instance_id: Option<Str>,
    pub client_id: Str,
    pub client_host: Str,
    pub member_metadata: Bytes,
    pub member_assignment: Bytes,
}
