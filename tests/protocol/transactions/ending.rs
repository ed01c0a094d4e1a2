//! EndTxn, and the markers that follow it.

use std::time::{Duration, Instant};

use klamm_wire::messages::end_txn::EndTxnRequest;

use super::*;

const INVALID: Named = Err(ErrorCode::INVALID_TXN_STATE);

#[test]
fn a_verdict_reaches_its_partition_once_and_may_be_repeated_but_not_changed() {
    let broker = Broker::any();
    let mut client = broker.connect();
    for version in EndTxnRequest::VERSIONS {
        for (committed, state) in [(true, "CompleteCommit"), (false, "CompleteAbort")] {
            let (topic, who) = (client.topic(&[]), client.transactor());
            let (next, epoch) = if version < 5 { ((-1, -1), 0) } else { ((who.producer.id, 1), 1) };
            client.begin(&who, &topic);
            for _ in 0..2 {
                assert_eq!(client.end(version, &who, committed), Ok(next), "v{version}");
            }
            assert_eq!(client.end(version, &who, !committed), INVALID, "v{version}");
            assert_eq!(client.await_state(&who, state).topics, []);
            assert_eq!(client.markers(&topic), [(epoch, committed)]);
        }
    }
}

#[test]
fn a_transaction_that_never_began_can_only_be_aborted_and_only_in_its_own_epoch() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let who = client.transactor();
    for (version, committed) in [(4, false), (4, true), (5, true)] {
        assert_eq!(client.end(version, &who, committed), INVALID);
    }
    let id = who.producer.id;
    for (epoch, next) in [(0, 1), (0, 1), (1, 2)] {
        assert_eq!(client.end(5, &who.with(id, epoch), false), Ok((id, next)));
    }
    assert_eq!(client.end(5, &who, false), Err(ErrorCode::PRODUCER_FENCED));
    let stranger = who.with(id + 1, 2);
    assert_eq!(client.end(5, &stranger, false), Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING));
}

#[test]
fn a_late_verdict_does_not_end_the_next_transaction() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (topic, first) = (client.topic(&[]), client.transactor());
    client.begin(&first, &topic);
    let (id, epoch) = client.end(5, &first, true).unwrap();
    client.begin(&first.with(id, epoch), &topic);
    assert_eq!(client.end(5, &first, true), Err(ErrorCode::PRODUCER_FENCED));
    assert_eq!(client.transaction(&first).transaction_state, "Ongoing");
}

#[test]
fn a_transaction_ends_although_one_of_its_topics_is_deleted() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (deleted, kept, who) = (client.topic(&[]), client.topic(&[]), client.transactor());
    client.begin(&who, &deleted);
    client.begin(&who, &kept);
    client.delete_topic(&deleted);
    client.end(4, &who, true).unwrap();
    client.await_state(&who, "CompleteCommit");
    assert_eq!(client.markers(&kept), [(0, true)]);
}

#[test]
fn the_next_transaction_is_turned_back_only_after_waiting_for_the_markers() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    let (topic, who) = (client.topic(&[]), client.transactor());
    for _ in 0..10 {
        client.begin(&who, &topic);
        let began = Instant::now();
        let end = client.send_at(4, &who.end_request(true));
        let add = client.send_at(3, &who.add_request(&topic, &[0]));
        assert_eq!(client.receive(end).error_code, ErrorCode::NONE);
        let added = only(client.receive(add).results_by_topic_v3_and_below);
        let code = only(added.results_by_partition).partition_error_code;
        assert!(code == ErrorCode::NONE || began.elapsed() >= Duration::from_millis(500), "{code}");
    }
}

#[test]
fn a_crash_forgets_neither_an_open_transaction_nor_a_verdict() {
    let mut node = Node::start(&[]);
    let mut client = node.connect();
    let (topic, open, ended) = (client.topic(&[]), client.transactor(), client.transactor());
    let write = open.produce_request(&topic, &[(0, open.batch(0, "x"))]);
    assert_eq!(produced(client.ask(&write)).error_code, ErrorCode::NONE);
    client.begin(&ended, &topic);
    let next = client.end(5, &ended, false);
    client.await_state(&ended, "CompleteAbort");

    let mut client = node.crash_and_resume();
    assert_eq!(client.end(5, &ended, false), next);
    client.end(4, &open, true).unwrap();
    client.await_state(&open, "CompleteCommit");
    assert_eq!(client.markers(&topic), [(1, false), (0, true)]);
}
