// Written by `cargo xtask codegen`. Do not edit.

//! The CreateTopics API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 19, versions = 2..=7, flexible_from = 5)]
pub struct CreateTopicsRequest {
    pub topics: Vec<CreatableTopic>,
    #[wire(default = 60000)] pub timeout_ms: i32,
    pub validate_only: bool,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct CreatableTopic {
    pub name: Str,
    pub num_partitions: i32,
    pub replication_factor: i16,
    pub assignments: Vec<CreatableReplicaAssignment>,
    pub configs: Vec<CreatableTopicConfig>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct CreatableReplicaAssignment {
    pub partition_index: i32,
    pub broker_ids: Vec<i32>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct CreatableTopicConfig {
    pub name: Str,
    #[wire(default = empty())] pub value: Option<Str>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 2..=7, flexible_from = 5)]
pub struct CreateTopicsResponse {
    pub throttle_time_ms: i32,
    pub topics: Vec<CreatableTopicResult>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct CreatableTopicResult {
    pub name: Str,
    #[wire(versions = 7..)] pub topic_id: Uuid,
    pub error_code: ErrorCode,
    #[wire(default = empty())] pub error_message: Option<Str>,
    #[wire(versions = 5.., tag = 0)] pub topic_config_error_code: ErrorCode,
    #[wire(versions = 5.., default = -1)] pub num_partitions: i32,
    #[wire(versions = 5.., default = -1)] pub replication_factor: i16,
    #[wire(versions = 5.., default = empty())] pub configs: Option<Vec<CreatableTopicConfigs>>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct CreatableTopicConfigs {
    pub name: Str,
    #[wire(default = empty())] pub value: Option<Str>,
    pub read_only: bool,
    #[wire(default = -1)] pub config_source: i8,
    pub is_sensitive: bool,
}
