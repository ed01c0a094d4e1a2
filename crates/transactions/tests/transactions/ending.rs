//! Transactions from their first partition to their verdict, under both protocols.

use klamm_coordinator::partition_for;
use klamm_metadata::OFFSETS_TOPIC;
use klamm_transactions::Enlistment::{Add, Verify};

use crate::node::*;

const INVALID: ErrorCode = ErrorCode::INVALID_TXN_STATE;
const CONCURRENT: ErrorCode = ErrorCode::CONCURRENT_TRANSACTIONS;

#[test]
fn a_verdict_may_be_repeated_but_not_changed_even_after_a_failover() {
    for (protocol, epoch, version) in [(Classic, 0, 0), (EpochPerTransaction, 1, 2)] {
        for (verdict, other) in [(Commit, Abort), (Abort, Commit)] {
            let mut node = Node::new();
            let producer = node.begin(&[("debits", 0)]);
            let next = at_epoch(producer, epoch);
            assert_eq!(node.end(producer, verdict, protocol), Ok(next));
            assert_eq!(node.state(), format!("Prepare{verdict:?} debits-0"));
            assert_eq!(node.end(producer, verdict, protocol), Err(CONCURRENT));
            assert_eq!(node.add(next), Err(CONCURRENT));

            let [marker] = node.write_markers().try_into().unwrap();
            assert_eq!((marker.producer_epoch, marker.transaction_version), (epoch, version));
            assert_eq!(marker.transaction_result, verdict == Commit);
            assert_eq!(node.end(producer, other, protocol), Err(INVALID));
            node.fail_over();
            assert_eq!(node.state(), format!("Complete{verdict:?}"));
            assert_eq!(node.end(producer, verdict, protocol), Ok(next));
            assert!(node.end(producer, other, protocol).is_err());
            assert!(node.errands().is_empty());
        }
    }
}

#[test]
fn a_late_request_cannot_touch_the_next_transaction_if_each_has_its_epoch() {
    let mut node = Node::new();
    let first = node.begin(&[("debits", 0)]);
    let second = node.end(first, Abort, EpochPerTransaction).unwrap();
    node.write_markers();
    assert_eq!(node.add(first), Err(ErrorCode::PRODUCER_FENCED));
    node.enlist(second, &[("credits", 1)], Add)[0].unwrap();
    for verdict in [Abort, Commit] {
        assert_eq!(node.end(first, verdict, EpochPerTransaction), Err(ErrorCode::PRODUCER_FENCED));
    }
    assert_eq!(node.init(Some(first)), Err(ErrorCode::PRODUCER_FENCED));
    assert_eq!(node.state(), "Ongoing credits-1");
}

#[test]
fn only_an_abort_in_its_own_epoch_ends_a_transaction_that_never_began() {
    let mut node = Node::new();
    let mut producer = node.init(None).unwrap();
    assert_eq!(node.end(producer, Abort, Classic), Err(INVALID));
    for epoch in 1..=2 {
        assert_eq!(node.end(producer, Commit, Classic), Err(INVALID));
        assert_eq!(node.end(producer, Commit, EpochPerTransaction), Err(INVALID));
        for _ in 0..2 {
            assert_eq!(
                node.end(producer, Abort, EpochPerTransaction),
                Ok(at_epoch(producer, epoch))
            );
        }
        assert_eq!((node.errands().len(), &*node.state()), (0, "CompleteAbort"));
        producer = at_epoch(producer, epoch);
    }
}

#[test]
fn the_last_epoch_ends_with_a_new_producer_id() {
    for fails_over in [false, true] {
        let mut node = Node::new();
        let old = node.plant(ID, LAST_EPOCH);
        node.add(old).unwrap();
        let new = node.end(old, Commit, EpochPerTransaction).unwrap();
        assert!(new.id != old.id && new.epoch.0 == 0);
        fails_over.then(|| node.fail_over());
        assert_eq!(node.add(new), Err(CONCURRENT));
        let [marker] = node.write_markers().try_into().unwrap();
        assert_eq!((marker.producer_id, marker.producer_epoch), (old.id.0, i16::MAX));

        fails_over.then(|| node.fail_over());
        assert_eq!(node.end(old, Commit, EpochPerTransaction), Ok(new));
        assert_eq!(node.add(old), Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING));
        assert_eq!(node.add(new), Ok(()));
    }
}

#[test]
fn verifying_adds_nothing_and_neither_does_a_request_with_an_unknown_partition() {
    let mut node = Node::new();
    let producer = node.begin(&[("debits", 0)]);
    let both = [("debits", 0), ("debits", 1)];
    assert_eq!(
        node.enlist(producer, &both, Verify),
        [Ok(()), Err(ErrorCode::TRANSACTION_ABORTABLE)]
    );
    let unknown = Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    assert_eq!(
        node.enlist(producer, &[("debits", 1), ("debits", PARTITIONS), ("loans", 0)], Add),
        [Err(ErrorCode::OPERATION_NOT_ATTEMPTED), unknown, unknown]
    );
    assert_eq!(node.state(), "Ongoing debits-0");

    node.end(producer, Commit, Classic).unwrap();
    assert_eq!(node.enlist(producer, &both, Verify), [Err(CONCURRENT); 2]);
    node.write_markers();
    assert_eq!(node.enlist(producer, &both, Verify), [Err(ErrorCode::TRANSACTION_ABORTABLE); 2]);
}

#[test]
fn a_group_is_in_a_transaction_through_its_partition_of_the_offsets_topic() {
    let mut node = Node::new();
    let producer = node.init(None).unwrap();
    let add = |node: &mut Node| node.run(|it, step| it.enlist_group(step, ID, producer, "tellers"));
    assert_eq!(add(&mut node), Err(ErrorCode::COORDINATOR_NOT_AVAILABLE));
    node.create_topic(OFFSETS_TOPIC);
    assert_eq!(add(&mut node), Ok(()));
    let index = partition_for("tellers", PARTITIONS);
    assert_eq!(node.state(), format!("Ongoing {OFFSETS_TOPIC}-{index}"));
}

#[test]
fn a_transaction_that_is_too_large_to_grow_can_still_end() {
    let mut node = Node::new();
    let producer = node.begin(&[("debits", 0)]);
    let refusal = (0..1000).find_map(|number| {
        let topic = number.to_string();
        node.create_topic(&topic);
        node.enlist(producer, &[(&topic, 0)], Add)[0].err()
    });
    assert_eq!(refusal, Some(ErrorCode::UNKNOWN_SERVER_ERROR));
    let before = node.state();
    node.end(producer, Commit, EpochPerTransaction).unwrap();
    node.fail_over();
    assert_eq!(node.state(), before.replace("Ongoing", "PrepareCommit"));
}
