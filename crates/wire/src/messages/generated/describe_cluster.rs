// Written by `cargo xtask codegen`. Do not edit.

//! The DescribeCluster API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 60, versions = 0..=2, flexible_from = 0)]
pub struct DescribeClusterRequest {
    pub include_cluster_authorized_operations: bool,
    #[wire(versions = 1.., default = 1)] pub endpoint_type: i8,
    #[wire(versions = 2..)] pub include_fenced_brokers: bool,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=2, flexible_from = 0)]
pub struct DescribeClusterResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    #[wire(versions = 1.., default = 1)] pub endpoint_type: i8,
    pub cluster_id: Str,
    #[wire(default = -1)] pub controller_id: i32,
    pub brokers: Vec<DescribeClusterBroker>,
    #[wire(default = -2147483648)] pub cluster_authorized_operations: i32,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct DescribeClusterBroker {
    pub broker_id: i32,
    pub host: Str,
    pub port: i32,
    pub rack: Option<Str>,
    #[wire(versions = 2..)] pub is_fenced: bool,
}
