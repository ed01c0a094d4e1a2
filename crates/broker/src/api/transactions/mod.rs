//! The APIs of the transaction coordinator, and FindCoordinator, which serves groups too.

mod add_offsets_to_txn;
mod add_partitions_to_txn;
mod describe_transactions;
mod end_txn;
mod find_coordinator;
mod init_producer_id;
mod list_transactions;

use klamm_coordinator::Producer;
use klamm_metadata::{Action, Resource};
use klamm_wire::{ErrorCode, ProducerEpoch, ProducerId};

use super::{ApiTable, Caller};
use crate::groups::Groups;
use crate::transactions::Transactions;

pub(crate) fn register(table: &mut ApiTable, transactions: &Transactions, groups: &Groups) {
    table.add(add_offsets_to_txn::AddOffsetsToTxn(transactions.clone()));
    table.add(add_partitions_to_txn::AddPartitionsToTxn(transactions.clone()));
    table.add(describe_transactions::DescribeTransactions(transactions.clone()));
    table.add(end_txn::EndTxn(transactions.clone()));
    table.add(find_coordinator::FindCoordinator {
        groups: groups.clone(),
        transactions: transactions.clone(),
    });
    table.add(init_producer_id::InitProducerId(transactions.clone()));
    table.add(list_transactions::ListTransactions(transactions.clone()));
}

fn check_id(caller: &Caller, action: Action, id: &str) -> Result<(), ErrorCode> {
    let is_allowed = caller.may(action, Resource::transactional_id(id));
    is_allowed.then_some(()).ok_or(ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED)
}

fn producer(id: i64, epoch: i16) -> Producer {
    Producer { id: ProducerId(id), epoch: ProducerEpoch(epoch) }
}

/// The code for `result`. Clients from before KIP-588 know a fence only as INVALID_PRODUCER_EPOCH.
fn code_of<T>(result: &Result<T, ErrorCode>, knows_fenced: bool) -> ErrorCode {
    match result {
        Ok(_) => ErrorCode::NONE,
        Err(ErrorCode::PRODUCER_FENCED) if !knows_fenced => ErrorCode::INVALID_PRODUCER_EPOCH,
        Err(code) => *code,
    }
}

/// The id and epoch in a response, which are -1 with an error.
fn wire_producer(result: Result<Producer, ErrorCode>) -> (i64, i16) {
    result.map_or((-1, -1), |producer| (producer.id.0, producer.epoch.0))
}
