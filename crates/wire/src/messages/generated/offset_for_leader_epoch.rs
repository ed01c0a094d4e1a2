// Written by `cargo xtask codegen`. Do not edit.

//! The OffsetForLeaderEpoch API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 23, versions = 2..=4, flexible_from = 4)]
pub struct OffsetForLeaderEpochRequest {
    #[wire(versions = 3.., default = -2)] pub replica_id: i32,
    pub topics: Vec<OffsetForLeaderTopic>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct OffsetForLeaderTopic {
    pub topic: Str,
    pub partitions: Vec<OffsetForLeaderPartition>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct OffsetForLeaderPartition {
    pub partition: i32,
    #[wire(default = -1)] pub current_leader_epoch: i32,
    pub leader_epoch: i32,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 2..=4, flexible_from = 4)]
pub struct OffsetForLeaderEpochResponse {
    pub throttle_time_ms: i32,
    pub topics: Vec<OffsetForLeaderTopicResult>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct OffsetForLeaderTopicResult {
    pub topic: Str,
    pub partitions: Vec<EpochEndOffset>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct EpochEndOffset {
    pub error_code: ErrorCode,
    pub partition: i32,
    #[wire(default = -1)] pub leader_epoch: i32,
    #[wire(default = -1)] pub end_offset: i64,
}
