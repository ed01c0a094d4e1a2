// Written by `cargo xtask codegen`. Do not edit.

//! The ListConfigResources API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 74, versions = 0..=1, flexible_from = 0)]
pub struct ListConfigResourcesRequest {
    #[wire(versions = 1..)] pub resource_types: Vec<i8>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=1, flexible_from = 0)]
pub struct ListConfigResourcesResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub config_resources: Vec<ConfigResource>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ConfigResource {
    pub resource_name: Str,
    #[wire(versions = 1.., default = 16)] pub resource_type: i8,
}
