// Written by `cargo xtask codegen`. Do not edit.

//! The records of `__consumer_offsets` that hold a group which the broker assigns.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0)]
pub struct ConsumerGroupMetadataKey {
    pub group_id: Str,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct ConsumerGroupMetadataValue {
    pub epoch: i32,
    #[wire(tag = 0)] pub metadata_hash: i64,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0)]
pub struct ConsumerGroupMemberMetadataKey {
    pub group_id: Str,
    pub member_id: Str,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct ConsumerGroupMemberMetadataValue {
    #[wire(default = empty())] pub instance_id: Option<Str>,
    #[wire(default = empty())] pub rack_id: Option<Str>,
    pub client_id: Str,
    pub client_host: Str,
    pub subscribed_topic_names: Vec<Str>,
    #[wire(default = empty())] pub subscribed_topic_regex: Option<Str>,
    #[wire(default = -1)] pub rebalance_timeout_ms: i32,
    #[wire(default = empty())] pub server_assignor: Option<Str>,
    #[wire(tag = 0, default = empty())] pub classic_member_metadata: Option<ClassicMemberMetadata>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ClassicMemberMetadata {
    pub session_timeout_ms: i32,
    pub supported_protocols: Vec<ClassicProtocol>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ClassicProtocol {
    pub name: Str,
    pub metadata: Bytes,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0)]
pub struct ConsumerGroupTargetAssignmentMetadataKey {
    pub group_id: Str,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct ConsumerGroupTargetAssignmentMetadataValue {
    pub assignment_epoch: i32,
    #[wire(tag = 0)] pub assignment_timestamp: i64,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0)]
pub struct ConsumerGroupTargetAssignmentMemberKey {
    pub group_id: Str,
    pub member_id: Str,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct ConsumerGroupTargetAssignmentMemberValue {
    pub topic_partitions: Vec<TopicPartition>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TopicPartition {
    pub topic_id: Uuid,
    pub partitions: Vec<i32>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0)]
pub struct ConsumerGroupCurrentMemberAssignmentKey {
    pub group_id: Str,
    pub member_id: Str,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct ConsumerGroupCurrentMemberAssignmentValue {
    pub member_epoch: i32,
    pub previous_member_epoch: i32,
    pub state: i8,
    pub assigned_partitions: Vec<TopicPartitions>,
    pub partitions_pending_revocation: Vec<TopicPartitions>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TopicPartitions {
    pub topic_id: Uuid,
    pub partitions: Vec<i32>,
    #[wire(tag = 0, default = empty())] pub assignment_epochs: Option<Vec<i32>>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0)]
pub struct ConsumerGroupRegularExpressionKey {
    pub group_id: Str,
    pub regular_expression: Str,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct ConsumerGroupRegularExpressionValue {
    pub topics: Vec<Str>,
    pub version: i64,
    pub timestamp: i64,
}
