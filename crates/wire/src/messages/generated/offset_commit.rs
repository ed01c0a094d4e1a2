// Written by `cargo xtask codegen`. Do not edit.

//! The OffsetCommit API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 8, versions = 2..=10, flexible_from = 8)]
pub struct OffsetCommitRequest {
    pub group_id: Str,
    #[wire(default = -1)] pub generation_id_or_member_epoch: i32,
    pub member_id: Str,
    #[wire(versions = 7..)] pub group_instance_id: Option<Str>,
    #[wire(versions = 2..=4, default = -1)] pub retention_time_ms: i64,
    pub topics: Vec<OffsetCommitRequestTopic>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct OffsetCommitRequestTopic {
    #[wire(versions = 2..=9)] pub name: Str,
    #[wire(versions = 10..)] pub topic_id: Uuid,
    pub partitions: Vec<OffsetCommitRequestPartition>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct OffsetCommitRequestPartition {
    pub partition_index: i32,
    pub committed_offset: i64,
    #[wire(versions = 6.., default = -1)] pub committed_leader_epoch: i32,
    #[wire(default = empty())] pub committed_metadata: Option<Str>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 2..=10, flexible_from = 8)]
pub struct OffsetCommitResponse {
    #[wire(versions = 3..)] pub throttle_time_ms: i32,
    pub topics: Vec<OffsetCommitResponseTopic>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct OffsetCommitResponseTopic {
    #[wire(versions = 2..=9)] pub name: Str,
    #[wire(versions = 10..)] pub topic_id: Uuid,
    pub partitions: Vec<OffsetCommitResponsePartition>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct OffsetCommitResponsePartition {
    pub partition_index: i32,
    pub error_code: ErrorCode,
}
