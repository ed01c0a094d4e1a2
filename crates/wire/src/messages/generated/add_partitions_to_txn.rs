// Written by `cargo xtask codegen`. Do not edit.

//! The AddPartitionsToTxn API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 24, versions = 0..=5, flexible_from = 3)]
pub struct AddPartitionsToTxnRequest {
    #[wire(versions = 4..)] pub transactions: Vec<AddPartitionsToTxnTransaction>,
    #[wire(versions = 0..=3)] pub v3_and_below_transactional_id: Str,
    #[wire(versions = 0..=3)] pub v3_and_below_producer_id: i64,
    #[wire(versions = 0..=3)] pub v3_and_below_producer_epoch: i16,
    #[wire(versions = 0..=3)] pub v3_and_below_topics: Vec<AddPartitionsToTxnTopic>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct AddPartitionsToTxnTransaction {
    pub transactional_id: Str,
    pub producer_id: i64,
    pub producer_epoch: i16,
    pub verify_only: bool,
    pub topics: Vec<AddPartitionsToTxnTopic>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct AddPartitionsToTxnTopic {
    pub name: Str,
    pub partitions: Vec<i32>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=5, flexible_from = 3)]
pub struct AddPartitionsToTxnResponse {
    pub throttle_time_ms: i32,
    #[wire(versions = 4..)] pub error_code: ErrorCode,
    #[wire(versions = 4..)] pub results_by_transaction: Vec<AddPartitionsToTxnResult>,
    #[wire(versions = 0..=3)] pub results_by_topic_v3_and_below: Vec<AddPartitionsToTxnTopicResult>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct AddPartitionsToTxnResult {
    pub transactional_id: Str,
    pub topic_results: Vec<AddPartitionsToTxnTopicResult>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct AddPartitionsToTxnTopicResult {
    pub name: Str,
    pub results_by_partition: Vec<AddPartitionsToTxnPartitionResult>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct AddPartitionsToTxnPartitionResult {
    pub partition_index: i32,
    pub partition_error_code: ErrorCode,
}
