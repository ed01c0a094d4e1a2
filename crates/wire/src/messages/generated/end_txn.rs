// Written by `cargo xtask codegen`. Do not edit.

//! The EndTxn API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 26, versions = 0..=5, flexible_from = 3)]
pub struct EndTxnRequest {
    pub transactional_id: Str,
    pub producer_id: i64,
    pub producer_epoch: i16,
    pub committed: bool,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=5, flexible_from = 3)]
pub struct EndTxnResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[wire(versions = 5.., default = -1)] pub producer_id: i64,
    #[wire(versions = 5.., default = -1)] pub producer_epoch: i16,
}
