// Written by `cargo xtask codegen`. Do not edit.

//! The records of `__consumer_offsets`. A key follows its type, a value its version.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0)]
pub struct OffsetCommitKey {
    pub group: Str,
    pub topic: Str,
    pub partition: i32,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=4, flexible_from = 4)]
pub struct OffsetCommitValue {
    pub offset: i64,
    #[wire(versions = 3.., default = -1)] pub leader_epoch: i32,
    pub metadata: Str,
    pub commit_timestamp: i64,
    #[wire(versions = 1..=1, default = -1)] pub expire_timestamp: i64,
    #[wire(versions = 4.., tag = 0)] pub topic_id: Uuid,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0)]
pub struct GroupMetadataKey {
    pub group: Str,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=4, flexible_from = 4)]
pub struct GroupMetadataValue {
    pub protocol_type: Str,
    pub generation: i32,
    #[wire(default = empty())] pub protocol: Option<Str>,
    #[wire(default = empty())] pub leader: Option<Str>,
    #[wire(versions = 2.., default = -1)] pub current_state_timestamp: i64,
    pub members: Vec<MemberMetadata>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct MemberMetadata {
    pub member_id: Str,
    #[wire(versions = 3..)] pub group_instance_id: Option<Str>,
    pub client_id: Str,
    pub client_host: Str,
    #[wire(versions = 1.., default = -1)] pub rebalance_timeout: i32,
    pub session_timeout: i32,
    pub subscription: Bytes,
    pub assignment: Bytes,
}
