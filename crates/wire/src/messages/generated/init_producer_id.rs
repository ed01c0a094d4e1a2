// Written by `cargo xtask codegen`. Do not edit.

//! The InitProducerId API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 22, versions = 0..=5, flexible_from = 2)]
pub struct InitProducerIdRequest {
    #[wire(default = empty())] pub transactional_id: Option<Str>,
    pub transaction_timeout_ms: i32,
    #[wire(versions = 3.., default = -1)] pub producer_id: i64,
    #[wire(versions = 3.., default = -1)] pub producer_epoch: i16,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=5, flexible_from = 2)]
pub struct InitProducerIdResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[wire(default = -1)] pub producer_id: i64,
    pub producer_epoch: i16,
}
