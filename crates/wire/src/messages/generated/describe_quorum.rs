// Written by `cargo xtask codegen`. Do not edit.

//! The DescribeQuorum API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 55, versions = 0..=2, flexible_from = 0)]
pub struct DescribeQuorumRequest {
    pub topics: Vec<TopicData>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TopicData {
    pub topic_name: Str,
    pub partitions: Vec<PartitionData>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct PartitionData {
    pub partition_index: i32,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=2, flexible_from = 0)]
pub struct DescribeQuorumResponse {
    pub error_code: ErrorCode,
    #[wire(versions = 2.., default = empty())] pub error_message: Option<Str>,
    pub topics: Vec<TopicQuorum>,
    #[wire(versions = 2..)] pub nodes: Vec<Node>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TopicQuorum {
    pub topic_name: Str,
    pub partitions: Vec<PartitionQuorum>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct PartitionQuorum {
    pub partition_index: i32,
    pub error_code: ErrorCode,
    #[wire(versions = 2.., default = empty())] pub error_message: Option<Str>,
    pub leader_id: i32,
    pub leader_epoch: i32,
    pub high_watermark: i64,
    pub current_voters: Vec<ReplicaState>,
    pub observers: Vec<ReplicaState>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct Node {
    pub node_id: i32,
    pub listeners: Vec<Listener>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct Listener {
    pub name: Str,
    pub host: Str,
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ReplicaState {
    pub replica_id: i32,
    #[wire(versions = 2..)] pub replica_directory_id: Uuid,
    pub log_end_offset: i64,
    #[wire(versions = 1.., default = -1)] pub last_fetch_timestamp: i64,
    #[wire(versions = 1.., default = -1)] pub last_caught_up_timestamp: i64,
}
