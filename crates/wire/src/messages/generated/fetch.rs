// Written by `cargo xtask codegen`. Do not edit.

//! The Fetch API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 1, versions = 4..=18, flexible_from = 12)]
pub struct FetchRequest {
    #[wire(versions = 12.., tag = 0)] pub cluster_id: Option<Str>,
    #[wire(versions = 4..=14, default = -1)] pub replica_id: i32,
    #[wire(versions = 15.., tag = 1)] pub replica_state: ReplicaState,
    pub max_wait_ms: i32,
    pub min_bytes: i32,
    #[wire(default = 0x7fffffff)] pub max_bytes: i32,
    pub isolation_level: i8,
    #[wire(versions = 7..)] pub session_id: i32,
    #[wire(versions = 7.., default = -1)] pub session_epoch: i32,
    pub topics: Vec<FetchTopic>,
    #[wire(versions = 7..)] pub forgotten_topics_data: Vec<ForgottenTopic>,
    #[wire(versions = 11..)] pub rack_id: Str,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ReplicaState {
    #[wire(default = -1)] pub replica_id: i32,
    #[wire(default = -1)] pub replica_epoch: i64,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct FetchTopic {
    #[wire(versions = 4..=12)] pub topic: Str,
    #[wire(versions = 13..)] pub topic_id: Uuid,
    pub partitions: Vec<FetchPartition>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct FetchPartition {
    pub partition: i32,
    #[wire(versions = 9.., default = -1)] pub current_leader_epoch: i32,
    pub fetch_offset: i64,
    #[wire(versions = 12.., default = -1)] pub last_fetched_epoch: i32,
    #[wire(versions = 5.., default = -1)] pub log_start_offset: i64,
    pub partition_max_bytes: i32,
    #[wire(versions = 17.., tag = 0)] pub replica_directory_id: Uuid,
    #[wire(versions = 18.., tag = 1, default = 9223372036854775807)] pub high_watermark: i64,
    #[wire(versions = 12.., tag = 10000, default = -1)] pub cleaned_to: i64,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ForgottenTopic {
    #[wire(versions = 7..=12)] pub topic: Str,
    #[wire(versions = 13..)] pub topic_id: Uuid,
    pub partitions: Vec<i32>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 4..=18, flexible_from = 12)]
pub struct FetchResponse {
    pub throttle_time_ms: i32,
    #[wire(versions = 7..)] pub error_code: ErrorCode,
    #[wire(versions = 7..)] pub session_id: i32,
    pub responses: Vec<FetchableTopicResponse>,
    #[wire(versions = 16.., tag = 0)] pub node_endpoints: Vec<NodeEndpoint>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct FetchableTopicResponse {
    #[wire(versions = 4..=12)] pub topic: Str,
    #[wire(versions = 13..)] pub topic_id: Uuid,
    pub partitions: Vec<PartitionData>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct PartitionData {
    pub partition_index: i32,
    pub error_code: ErrorCode,
    pub high_watermark: i64,
    #[wire(default = -1)] pub last_stable_offset: i64,
    #[wire(versions = 5.., default = -1)] pub log_start_offset: i64,
    #[wire(versions = 12.., tag = 0)] pub diverging_epoch: EpochEndOffset,
    #[wire(versions = 12.., tag = 1)] pub current_leader: LeaderIdAndEpoch,
    #[wire(versions = 12.., tag = 2)] pub snapshot_id: SnapshotId,
    #[wire(default = empty())] pub aborted_transactions: Option<Vec<AbortedTransaction>>,
    #[wire(versions = 11.., default = -1)] pub preferred_read_replica: i32,
    #[wire(default = empty())] pub records: Option<Records>,
    #[wire(versions = 12.., tag = 10000, default = -1)] pub all_cleaned_to: i64,
    #[wire(versions = 12.., tag = 10001, default = -1)] pub wanted_cleaned_to: i64,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct EpochEndOffset {
    #[wire(default = -1)] pub epoch: i32,
    #[wire(default = -1)] pub end_offset: i64,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct LeaderIdAndEpoch {
    #[wire(default = -1)] pub leader_id: i32,
    #[wire(default = -1)] pub leader_epoch: i32,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct SnapshotId {
    #[wire(default = -1)] pub end_offset: i64,
    #[wire(default = -1)] pub epoch: i32,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct AbortedTransaction {
    pub producer_id: i64,
    pub first_offset: i64,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct NodeEndpoint {
    pub node_id: i32,
    pub host: Str,
    pub port: i32,
    pub rack: Option<Str>,
}
