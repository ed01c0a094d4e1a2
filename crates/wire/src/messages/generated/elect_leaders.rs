// Written by `cargo xtask codegen`. Do not edit.

//! The ElectLeaders API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 43, versions = 0..=2, flexible_from = 2)]
pub struct ElectLeadersRequest {
    #[wire(versions = 1..)] pub election_type: i8,
    #[wire(default = empty())] pub topic_partitions: Option<Vec<TopicPartitions>>,
    #[wire(default = 60000)] pub timeout_ms: i32,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TopicPartitions {
    pub topic: Str,
    pub partitions: Vec<i32>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=2, flexible_from = 2)]
pub struct ElectLeadersResponse {
    pub throttle_time_ms: i32,
    #[wire(versions = 1..)] pub error_code: ErrorCode,
    pub replica_election_results: Vec<ReplicaElectionResult>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ReplicaElectionResult {
    pub topic: Str,
    pub partition_result: Vec<PartitionResult>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct PartitionResult {
    pub partition_id: i32,
    pub error_code: ErrorCode,
    #[wire(default = empty())] pub error_message: Option<Str>,
}
