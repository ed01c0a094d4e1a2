// Written by `cargo xtask codegen`. Do not edit.

//! What consumers put in JoinGroup and SyncGroup, after a two-byte version.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=3)]
pub struct ConsumerProtocolSubscription {
    pub topics: Vec<Str>,
    pub user_data: Option<Bytes>,
    #[wire(versions = 1..)] pub owned_partitions: Vec<TopicPartition>,
    #[wire(versions = 2.., default = -1)] pub generation_id: i32,
    #[wire(versions = 3..)] pub rack_id: Option<Str>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TopicPartition {
    pub topic: Str,
    pub partitions: Vec<i32>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=3)]
pub struct ConsumerProtocolAssignment {
    pub assigned_partitions: Vec<TopicPartition>,
    pub user_data: Option<Bytes>,
}
