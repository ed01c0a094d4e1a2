// Written by `cargo xtask codegen`. Do not edit.

//! The RemoveRaftVoter API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 81, versions = 0..=0, flexible_from = 0)]
pub struct RemoveRaftVoterRequest {
    #[wire(default = empty())] pub cluster_id: Option<Str>,
    pub voter_id: i32,
    pub voter_directory_id: Uuid,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct RemoveRaftVoterResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[wire(default = empty())] pub error_message: Option<Str>,
}
