//! What is written to `__transaction_state`, and what is listed.

use std::time::Duration;

use bytes::Bytes;
use klamm_transactions::TransactionFilter;
use klamm_wire::Message;
use klamm_wire::messages::list_transactions::ListTransactionsRequest;
use klamm_wire::messages::transaction_records::TransactionLogValue;

use crate::node::*;

#[test]
fn a_transaction_is_three_of_kafkas_records_and_the_last_needs_no_sync() {
    let mut node = Node::new();
    let producer = node.begin(&[("debits", 0)]);
    node.add(producer).unwrap();
    node.end(producer, Commit, EpochPerTransaction).unwrap();
    node.write_markers();

    let stored = node.log.batches.iter().map(|batch| {
        let mut records = batch.records();
        let record = records.next_record().unwrap().unwrap();
        assert_eq!(record.key.unwrap(), b"\0\0\0\x09transfers");
        let value = record.value.unwrap().strip_prefix(&[0, 1]).expect("version 1");
        let value = TransactionLogValue::from_bytes(Bytes::copy_from_slice(value), 1).unwrap();
        let topics = value.transaction_partitions.map(|topics| topics.len());
        (value.transaction_status, value.producer_epoch, topics, value.client_transaction_version)
    });
    let expected = [(0, 0, None, 0), (1, 0, Some(1), 0), (2, 1, Some(1), 2), (4, 1, Some(0), 2)];
    assert_eq!(stored.collect::<Vec<_>>(), expected);
    assert_eq!(node.log.syncs, 3);
}

#[test]
fn an_id_is_listed_only_if_every_filter_admits_it() {
    let mut node = Node::new();
    let producer = node.begin(&[("debits", 0)]);
    node.wait(Duration::from_millis(500));
    let mut is_listed = |states: &[&str], ids: &[i64], duration_filter, pattern: &str| {
        let request = ListTransactionsRequest {
            state_filters: states.iter().map(|&state| state.into()).collect(),
            producer_id_filters: ids.into(),
            duration_filter,
            transactional_id_pattern: Some(pattern.into()),
        };
        let filter = TransactionFilter::new(&request, node.now.wall).unwrap();
        !node.run(|machine, _| machine.list(&filter)).is_empty()
    };
    assert!(is_listed(&[], &[], -1, ""));
    assert!(is_listed(&["Empty", "Ongoing"], &[99, producer.id.0], 499, "trans.*"));
    assert!(!is_listed(&["Empty", "ongoing"], &[], -1, ""));
    assert!(!is_listed(&[], &[99], -1, ""));
    assert!(!is_listed(&[], &[], 500, ""));
    assert!(!is_listed(&[], &[], -1, "trans"));
}
