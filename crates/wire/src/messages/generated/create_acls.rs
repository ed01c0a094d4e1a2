// Written by `cargo xtask codegen`. Do not edit.

//! The CreateAcls API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 30, versions = 1..=3, flexible_from = 2)]
pub struct CreateAclsRequest {
    pub creations: Vec<AclCreation>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct AclCreation {
    pub resource_type: i8,
    pub resource_name: Str,
    #[wire(default = 3)] pub resource_pattern_type: i8,
    pub principal: Str,
    pub host: Str,
    pub operation: i8,
    pub permission_type: i8,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 1..=3, flexible_from = 2)]
pub struct CreateAclsResponse {
    pub throttle_time_ms: i32,
    pub results: Vec<AclCreationResult>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct AclCreationResult {
    pub error_code: ErrorCode,
    #[wire(default = empty())] pub error_message: Option<Str>,
}
