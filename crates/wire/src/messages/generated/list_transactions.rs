// Written by `cargo xtask codegen`. Do not edit.

//! The ListTransactions API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 66, versions = 0..=2, flexible_from = 0)]
pub struct ListTransactionsRequest {
    pub state_filters: Vec<Str>,
    pub producer_id_filters: Vec<i64>,
    #[wire(versions = 1.., default = -1)] pub duration_filter: i64,
    #[wire(versions = 2..)] pub transactional_id_pattern: Option<Str>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=2, flexible_from = 0)]
pub struct ListTransactionsResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub unknown_state_filters: Vec<Str>,
    pub transaction_states: Vec<TransactionState>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TransactionState {
    pub transactional_id: Str,
    pub producer_id: i64,
    pub transaction_state: Str,
}
