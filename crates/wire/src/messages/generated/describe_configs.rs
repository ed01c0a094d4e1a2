// Written by `cargo xtask codegen`. Do not edit.

//! The DescribeConfigs API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 32, versions = 1..=4, flexible_from = 4)]
pub struct DescribeConfigsRequest {
    pub resources: Vec<DescribeConfigsResource>,
    pub include_synonyms: bool,
    #[wire(versions = 3..)] pub include_documentation: bool,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct DescribeConfigsResource {
    pub resource_type: i8,
    pub resource_name: Str,
    #[wire(default = empty())] pub configuration_keys: Option<Vec<Str>>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 1..=4, flexible_from = 4)]
pub struct DescribeConfigsResponse {
    pub throttle_time_ms: i32,
    pub results: Vec<DescribeConfigsResult>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct DescribeConfigsResult {
    pub error_code: ErrorCode,
    #[wire(default = empty())] pub error_message: Option<Str>,
    pub resource_type: i8,
    pub resource_name: Str,
    pub configs: Vec<DescribeConfigsResourceResult>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct DescribeConfigsResourceResult {
    pub name: Str,
    #[wire(default = empty())] pub value: Option<Str>,
    pub read_only: bool,
    #[wire(default = -1)] pub config_source: i8,
    pub is_sensitive: bool,
    pub synonyms: Vec<DescribeConfigsSynonym>,
    #[wire(versions = 3..)] pub config_type: i8,
    #[wire(versions = 3.., default = empty())] pub documentation: Option<Str>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct DescribeConfigsSynonym {
    pub name: Str,
    #[wire(default = empty())] pub value: Option<Str>,
    pub source: i8,
}
