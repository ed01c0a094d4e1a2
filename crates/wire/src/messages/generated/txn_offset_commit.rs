// Written by `cargo xtask codegen`. Do not edit.

//! The TxnOffsetCommit API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 28, versions = 0..=6, flexible_from = 3)]
pub struct TxnOffsetCommitRequest {
    pub transactional_id: Str,
    pub group_id: Str,
    pub producer_id: i64,
    pub producer_epoch: i16,
    #[wire(versions = 3.., default = -1)] pub generation_id_or_member_epoch: i32,
    #[wire(versions = 3..)] pub member_id: Str,
    #[wire(versions = 3..)] pub group_instance_id: Option<Str>,
    pub topics: Vec<TxnOffsetCommitRequestTopic>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TxnOffsetCommitRequestTopic {
    #[wire(versions = 0..=5)] pub name: Str,
    #[wire(versions = 6..)] pub topic_id: Uuid,
    pub partitions: Vec<TxnOffsetCommitRequestPartition>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TxnOffsetCommitRequestPartition {
    pub partition_index: i32,
    pub committed_offset: i64,
    #[wire(versions = 2.., default = -1)] pub committed_leader_epoch: i32,
    #[wire(default = empty())] pub committed_metadata: Option<Str>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=6, flexible_from = 3)]
pub struct TxnOffsetCommitResponse {
    pub throttle_time_ms: i32,
    pub topics: Vec<TxnOffsetCommitResponseTopic>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TxnOffsetCommitResponseTopic {
    #[wire(versions = 0..=5)] pub name: Str,
    #[wire(versions = 6..)] pub topic_id: Uuid,
    pub partitions: Vec<TxnOffsetCommitResponsePartition>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TxnOffsetCommitResponsePartition {
    pub partition_index: i32,
    pub error_code: ErrorCode,
}
