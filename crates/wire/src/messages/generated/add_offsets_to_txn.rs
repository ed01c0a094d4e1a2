// Written by `cargo xtask codegen`. Do not edit.

//! The AddOffsetsToTxn API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 25, versions = 0..=4, flexible_from = 3)]
pub struct AddOffsetsToTxnRequest {
    pub transactional_id: Str,
    pub producer_id: i64,
    pub producer_epoch: i16,
    pub group_id: Str,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=4, flexible_from = 3)]
pub struct AddOffsetsToTxnResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
}
