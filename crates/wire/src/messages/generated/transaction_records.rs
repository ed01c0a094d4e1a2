// Written by `cargo xtask codegen`. Do not edit.

//! The records of `__transaction_state`. A key follows its type, a value its version.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0)]
pub struct TransactionLogKey {
    pub transactional_id: Str,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=1, flexible_from = 1)]
pub struct TransactionLogValue {
    pub producer_id: i64,
    #[wire(versions = 1.., tag = 0, default = -1)] pub previous_producer_id: i64,
    #[wire(versions = 1.., tag = 1, default = -1)] pub next_producer_id: i64,
    pub producer_epoch: i16,
    #[wire(versions = 1.., tag = 3, default = -1)] pub next_producer_epoch: i16,
    pub transaction_timeout_ms: i32,
    pub transaction_status: i8,
    #[wire(default = empty())] pub transaction_partitions: Option<Vec<PartitionsSchema>>,
    pub transaction_last_update_timestamp_ms: i64,
    pub transaction_start_timestamp_ms: i64,
    #[wire(versions = 1.., tag = 2)] pub client_transaction_version: i16,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct PartitionsSchema {
    pub topic: Str,
    pub partition_ids: Vec<i32>,
}
