// Written by `cargo xtask codegen`. Do not edit.

//! The DescribeAcls API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 29, versions = 1..=3, flexible_from = 2)]
pub struct DescribeAclsRequest {
    pub resource_type_filter: i8,
    #[wire(default = empty())] pub resource_name_filter: Option<Str>,
    #[wire(default = 3)] pub pattern_type_filter: i8,
    #[wire(default = empty())] pub principal_filter: Option<Str>,
    #[wire(default = empty())] pub host_filter: Option<Str>,
    pub operation: i8,
    pub permission_type: i8,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 1..=3, flexible_from = 2)]
pub struct DescribeAclsResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[wire(default = empty())] pub error_message: Option<Str>,
    pub resources: Vec<DescribeAclsResource>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct DescribeAclsResource {
    pub resource_type: i8,
    pub resource_name: Str,
    #[wire(default = 3)] pub pattern_type: i8,
    pub acls: Vec<AclDescription>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct AclDescription {
    pub principal: Str,
    pub host: Str,
    pub operation: i8,
    pub permission_type: i8,
}
