// Written by `cargo xtask codegen`. Do not edit.

//! The UnregisterBroker API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 64, versions = 0..=0, flexible_from = 0)]
pub struct UnregisterBrokerRequest {
    pub broker_id: i32,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct UnregisterBrokerResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[wire(default = empty())] pub error_message: Option<Str>,
}
