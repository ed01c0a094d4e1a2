// Written by `cargo xtask codegen`. Do not edit.

//! The AddRaftVoter API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 80, versions = 0..=1, flexible_from = 0)]
pub struct AddRaftVoterRequest {
    #[wire(default = empty())] pub cluster_id: Option<Str>,
    pub timeout_ms: i32,
    pub voter_id: i32,
    pub voter_directory_id: Uuid,
    pub listeners: Vec<Listener>,
    #[wire(versions = 1.., default = true)] pub ack_when_committed: bool,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct Listener {
    pub name: Str,
    pub host: Str,
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=1, flexible_from = 0)]
pub struct AddRaftVoterResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[wire(default = empty())] pub error_message: Option<Str>,
}
