// Written by `cargo xtask codegen`. Do not edit.

//! The OffsetFetch API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 9, versions = 1..=10, flexible_from = 6)]
pub struct OffsetFetchRequest {
    #[wire(versions = 1..=7)] pub group_id: Str,
    #[wire(versions = 1..=7, nullable = 2.., default = empty())] pub topics: Option<Vec<OffsetFetchRequestTopic>>,
    #[wire(versions = 8..)] pub groups: Vec<OffsetFetchRequestGroup>,
    #[wire(versions = 7..)] pub require_stable: bool,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct OffsetFetchRequestTopic {
    pub name: Str,
    pub partition_indexes: Vec<i32>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct OffsetFetchRequestGroup {
    pub group_id: Str,
    #[wire(versions = 9..)] pub member_id: Option<Str>,
    #[wire(versions = 9.., default = -1)] pub member_epoch: i32,
    #[wire(default = empty())] pub topics: Option<Vec<OffsetFetchRequestTopics>>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct OffsetFetchRequestTopics {
    #[wire(versions = 8..=9)] pub name: Str,
    #[wire(versions = 10..)] pub topic_id: Uuid,
    pub partition_indexes: Vec<i32>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 1..=10, flexible_from = 6)]
pub struct OffsetFetchResponse {
    #[wire(versions = 3..)] pub throttle_time_ms: i32,
    #[wire(versions = 1..=7)] pub topics: Vec<OffsetFetchResponseTopic>,
    #[wire(versions = 2..=7)] pub error_code: ErrorCode,
    #[wire(versions = 8..)] pub groups: Vec<OffsetFetchResponseGroup>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct OffsetFetchResponseTopic {
    pub name: Str,
    pub partitions: Vec<OffsetFetchResponsePartition>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct OffsetFetchResponsePartition {
    pub partition_index: i32,
    pub committed_offset: i64,
    #[wire(versions = 5.., default = -1)] pub committed_leader_epoch: i32,
    #[wire(default = empty())] pub metadata: Option<Str>,
    pub error_code: ErrorCode,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct OffsetFetchResponseGroup {
    pub group_id: Str,
    pub topics: Vec<OffsetFetchResponseTopics>,
    pub error_code: ErrorCode,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct OffsetFetchResponseTopics {
    #[wire(versions = 8..=9)] pub name: Str,
    #[wire(versions = 10..)] pub topic_id: Uuid,
    pub partitions: Vec<OffsetFetchResponsePartitions>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct OffsetFetchResponsePartitions {
    pub partition_index: i32,
    pub committed_offset: i64,
    #[wire(default = -1)] pub committed_leader_epoch: i32,
    #[wire(default = empty())] pub metadata: Option<Str>,
    pub error_code: ErrorCode,
}
