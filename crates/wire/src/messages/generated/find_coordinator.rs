// Written by `cargo xtask codegen`. Do not edit.

//! The FindCoordinator API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10, versions = 0..=6, flexible_from = 3)]
pub struct FindCoordinatorRequest {
    #[wire(versions = 0..=3)] pub key: Str,
    #[wire(versions = 1..)] pub key_type: i8,
    #[wire(versions = 4..)] pub coordinator_keys: Vec<Str>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=6, flexible_from = 3)]
pub struct FindCoordinatorResponse {
    #[wire(versions = 1..)] pub throttle_time_ms: i32,
    #[wire(versions = 0..=3)] pub error_code: ErrorCode,
    #[wire(versions = 1..=3, default = empty())] pub error_message: Option<Str>,
    #[wire(versions = 0..=3)] pub node_id: i32,
    #[wire(versions = 0..=3)] pub host: Str,
    #[wire(versions = 0..=3)] pub port: i32,
    #[wire(versions = 4..)] pub coordinators: Vec<Coordinator>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct Coordinator {
    pub key: Str,
    pub node_id: i32,
    pub host: Str,
    pub port: i32,
    pub error_code: ErrorCode,
    #[wire(default = empty())] pub error_message: Option<Str>,
}
