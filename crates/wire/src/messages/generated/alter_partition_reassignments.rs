// Written by `cargo xtask codegen`. Do not edit.

//! The AlterPartitionReassignments API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 45, versions = 0..=1, flexible_from = 0)]
pub struct AlterPartitionReassignmentsRequest {
    #[wire(default = 60000)] pub timeout_ms: i32,
    #[wire(versions = 1.., default = true)] pub allow_replication_factor_change: bool,
    pub topics: Vec<ReassignableTopic>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ReassignableTopic {
    pub name: Str,
    pub partitions: Vec<ReassignablePartition>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ReassignablePartition {
    pub partition_index: i32,
    pub replicas: Option<Vec<i32>>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=1, flexible_from = 0)]
pub struct AlterPartitionReassignmentsResponse {
    pub throttle_time_ms: i32,
    #[wire(versions = 1.., default = true)] pub allow_replication_factor_change: bool,
    pub error_code: ErrorCode,
    #[wire(default = empty())] pub error_message: Option<Str>,
    pub responses: Vec<ReassignableTopicResponse>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ReassignableTopicResponse {
    pub name: Str,
    pub partitions: Vec<ReassignablePartitionResponse>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ReassignablePartitionResponse {
    pub partition_index: i32,
    pub error_code: ErrorCode,
    #[wire(default = empty())] pub error_message: Option<Str>,
}
