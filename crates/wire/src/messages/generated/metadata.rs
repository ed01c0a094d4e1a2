// Written by `cargo xtask codegen`. Do not edit.

//! The Metadata API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 3, versions = 0..=13, flexible_from = 9)]
pub struct MetadataRequest {
    #[wire(nullable = 1.., default = empty())] pub topics: Option<Vec<MetadataRequestTopic>>,
    #[wire(versions = 4.., default = true)] pub allow_auto_topic_creation: bool,
    #[wire(versions = 8..=10)] pub include_cluster_authorized_operations: bool,
    #[wire(versions = 8..)] pub include_topic_authorized_operations: bool,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct MetadataRequestTopic {
    #[wire(versions = 10..)] pub topic_id: Uuid,
    #[wire(nullable = 10.., default = empty())] pub name: Option<Str>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=13, flexible_from = 9)]
pub struct MetadataResponse {
    #[wire(versions = 3..)] pub throttle_time_ms: i32,
    pub brokers: Vec<MetadataResponseBroker>,
    #[wire(versions = 2..)] pub cluster_id: Option<Str>,
    #[wire(versions = 1.., default = -1)] pub controller_id: i32,
    pub topics: Vec<MetadataResponseTopic>,
    #[wire(versions = 8..=10, default = -2147483648)] pub cluster_authorized_operations: i32,
    #[wire(versions = 13..)] pub error_code: ErrorCode,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct MetadataResponseBroker {
    pub node_id: i32,
    pub host: Str,
    pub port: i32,
    #[wire(versions = 1..)] pub rack: Option<Str>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct MetadataResponseTopic {
    pub error_code: ErrorCode,
    #[wire(nullable = 12.., default = empty())] pub name: Option<Str>,
    #[wire(versions = 10..)] pub topic_id: Uuid,
    #[wire(versions = 1..)] pub is_internal: bool,
    pub partitions: Vec<MetadataResponsePartition>,
    #[wire(versions = 8.., default = -2147483648)] pub topic_authorized_operations: i32,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct MetadataResponsePartition {
    pub error_code: ErrorCode,
    pub partition_index: i32,
    pub leader_id: i32,
    #[wire(versions = 7.., default = -1)] pub leader_epoch: i32,
    pub replica_nodes: Vec<i32>,
    pub isr_nodes: Vec<i32>,
    #[wire(versions = 5..)] pub offline_replicas: Vec<i32>,
}
