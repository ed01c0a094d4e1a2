// Written by `cargo xtask codegen`. Do not edit.

//! The DescribeTransactions API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 65, versions = 0..=0, flexible_from = 0)]
pub struct DescribeTransactionsRequest {
    pub transactional_ids: Vec<Str>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct DescribeTransactionsResponse {
    pub throttle_time_ms: i32,
    pub transaction_states: Vec<TransactionState>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TransactionState {
    pub error_code: ErrorCode,
    pub transactional_id: Str,
    pub transaction_state: Str,
    pub transaction_timeout_ms: i32,
    pub transaction_start_time_ms: i64,
    pub producer_id: i64,
    pub producer_epoch: i16,
    pub topics: Vec<TopicData>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TopicData {
    pub topic: Str,
    pub partitions: Vec<i32>,
}
