//! InitProducerId, timeouts and expiry: how a producer loses its id, and when it gets it back.

use std::time::Duration;

use klamm_transactions::Init;

use crate::node::*;

const FENCED: ErrorCode = ErrorCode::PRODUCER_FENCED;
const CONCURRENT: ErrorCode = ErrorCode::CONCURRENT_TRANSACTIONS;
const MOMENT: Duration = Duration::from_millis(1);

#[test]
fn a_new_producer_aborts_the_old_ones_transaction_and_leaves_it_no_way_back() {
    let mut node = Node::new();
    let old = node.begin(&[("debits", 0)]);
    assert_eq!(node.init(None), Err(CONCURRENT));
    let [marker] = node.write_markers().try_into().unwrap();
    assert_eq!((marker.transaction_result, marker.producer_epoch), (false, 1));
    for has_started in [false, true] {
        if has_started {
            assert_eq!(node.init(None), Ok(at_epoch(old, 2)));
        }
        assert_eq!(node.add(old), Err(FENCED));
        assert_eq!(node.init(Some(old)), Err(FENCED));
        for protocol in [Classic, EpochPerTransaction] {
            assert_eq!(node.end(old, Commit, protocol), Err(FENCED));
            assert_eq!(node.end(old, Abort, protocol), Err(FENCED));
        }
    }
}

#[test]
fn a_fenced_producer_cannot_abort_its_successors_transaction() {
    let mut node = Node::new();
    let old = node.init(None).unwrap();
    node.begin(&[("debits", 0)]);
    assert_eq!(node.init(Some(old)), Err(FENCED));
    assert_eq!(node.state(), "Ongoing debits-0");
}

#[test]
fn a_new_producer_waits_for_a_commit_and_does_not_undo_it() {
    let mut node = Node::new();
    let old = node.begin(&[("debits", 0)]);
    node.end(old, Commit, Classic).unwrap();
    assert_eq!(node.init(None), Err(CONCURRENT));
    assert!(node.write_markers()[0].transaction_result);
    assert_eq!(node.init(None), Ok(at_epoch(old, 1)));
}

#[test]
fn a_producer_raises_its_own_epoch_once_however_often_and_wherever_it_asks() {
    for (epoch, is_open) in [(3, false), (3, true), (LAST_EPOCH, false), (LAST_EPOCH, true)] {
        let mut node = Node::new();
        let old = node.plant(ID, epoch);
        if is_open {
            node.add(old).unwrap();
            assert_eq!(node.init(Some(old)), Err(CONCURRENT));
            node.write_markers();
        }
        let new = node.init(Some(old)).unwrap();
        match epoch {
            LAST_EPOCH => assert!(new.id != old.id && new.epoch.0 == 0),
            _ => assert_eq!(new, at_epoch(old, epoch + 1)),
        }
        node.fail_over();
        assert_eq!(node.init(Some(old)), Ok(new));
        assert_eq!(node.init(Some(at_epoch(old, epoch - 1))), Err(FENCED));
    }
}

#[test]
fn a_transaction_times_out_from_its_start_whatever_is_added_and_whoever_coordinates() {
    let mut node = Node::new();
    let producer = node.begin(&[("debits", 0)]);
    node.wait(TIMEOUT / 4);
    node.enlist(producer, &[("debits", 1)], klamm_transactions::Enlistment::Add)[0].unwrap();
    node.wait(TIMEOUT / 4);
    node.fail_over();
    node.wait(TIMEOUT / 2 - MOMENT);
    assert_eq!(node.state(), "Ongoing debits-0 debits-1");
    node.wait(MOMENT);
    assert_eq!(node.state(), "PrepareAbort debits-0 debits-1");
}

#[test]
fn a_coordinator_whose_clock_is_behind_still_times_a_transaction_out() {
    let mut node = Node::new();
    node.begin(&[("debits", 0)]);
    node.now.wall.0 -= 500_000;
    node.fail_over();
    node.wait(TIMEOUT);
    assert_eq!(node.state(), "PrepareAbort debits-0");
}

#[test]
fn a_producer_that_timed_out_cannot_commit_but_can_go_on_in_a_new_epoch() {
    type Recovery = fn(&mut Node, klamm_coordinator::Producer) -> klamm_coordinator::Producer;
    let by_init: Recovery = |node, old| node.init(Some(old)).unwrap();
    let by_abort: Recovery = |node, old| node.end(old, Abort, EpochPerTransaction).unwrap();
    for (epoch, recover) in
        [0, LAST_EPOCH].into_iter().flat_map(|it| [(it, by_init), (it, by_abort)])
    {
        let mut node = Node::new();
        let old = node.plant(ID, epoch);
        node.add(old).unwrap();
        node.wait(TIMEOUT);
        assert_eq!(node.write_markers()[0].producer_epoch, epoch + 1);
        assert_eq!(node.add(old), Err(FENCED));
        assert_eq!(node.add(at_epoch(old, i16::MAX)), Err(FENCED));
        for protocol in [Classic, EpochPerTransaction] {
            assert_eq!(node.end(old, Commit, protocol), Err(FENCED));
        }
        let new = recover(&mut node, old);
        assert_eq!(
            (new.id == old.id, new.epoch.0),
            if epoch == 0 { (true, 1) } else { (false, 0) }
        );
        node.fail_over();
        assert_eq!(recover(&mut node, old), new);
        assert_eq!(node.add(new), Ok(()));
    }
}

#[test]
fn an_id_expires_only_when_it_has_nothing_unfinished() {
    let mut node = Node::new();
    let old = node.begin(&[("debits", 0)]);
    node.end(old, Commit, Classic).unwrap();
    node.wait(EXPIRATION * 2);
    assert_eq!(node.write_markers().len(), 1);
    node.wait(EXPIRATION - MOMENT);
    assert_eq!(node.state(), "CompleteCommit");
    node.wait(CHECK_INTERVAL);
    assert!(!node.has_deadline(), "an empty shard never wakes");
    node.fail_over();
    assert_eq!(node.add(old), Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING));
    assert_ne!(node.init(Some(old)).unwrap().id, old.id);
}

#[test]
fn bad_ids_and_timeouts_are_refused() {
    let mut node = Node::new();
    let (long, bad_timeout) = ("x".repeat(1 << 15), ErrorCode::INVALID_TRANSACTION_TIMEOUT);
    for (id, timeout_ms, code) in [
        ("", 1, ErrorCode::INVALID_REQUEST),
        (&long, 1, ErrorCode::INVALID_REQUEST),
        (ID, 0, bad_timeout),
        (ID, 900_001, bad_timeout),
    ] {
        let (request, unused) = (Init { id, timeout_ms, current: None }, Some(node.unused_id()));
        assert_eq!(node.run(|it, step| it.init(step, request, unused)), Err(code.into()));
    }
    assert!(node.log.batches.is_empty());
}
