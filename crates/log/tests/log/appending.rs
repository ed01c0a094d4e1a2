//! Offsets, idempotence, epochs, and what a follower needs.

use std::sync::Arc;

use klamm_log::{AppendError, LogConfig, Operation, Origin, ReadError};
use klamm_wire::{LeaderEpoch, Offset};

use crate::support::*;

#[test]
fn nothing_is_shown_before_its_write_returns() {
    let node = Node::new();
    let log = node.log(0, LogConfig::default());
    log.append(small(), LeaderEpoch(0), Origin::Client, node.now).unwrap();
    assert_eq!((log.offsets().end, log.offsets().written), (Offset(1), Offset(0)));
    assert_eq!(log.read(Offset(0), EVERYTHING).unwrap().bytes, 0);

    let mut progressed = Vec::new();
    node.dir.write_staged(&mut progressed);
    assert_eq!(progressed, [log.token()]);
    assert_eq!(log.offsets().progress, Offset(1));
    assert_eq!(offsets(&log), [0]);
}

#[test]
fn a_round_over_many_partitions_is_one_write_and_makes_no_file() {
    let node = Node::new();
    let (writes, opens) = (node.disk.count(Operation::Write), node.disk.count(Operation::Open));
    for index in 0..1000 {
        let log = node.log(index, LogConfig::default());
        log.append(small(), LeaderEpoch(0), Origin::Client, node.now).unwrap();
    }
    node.dir.write_staged(&mut Vec::new());
    node.maintain();
    assert_eq!(node.disk.count(Operation::Write), writes + 1);
    assert_eq!(node.disk.count(Operation::Open), opens);
}

#[test]
fn a_large_batch_follows_the_tail_into_the_segment_in_one_write() {
    let node = Node::new();
    let log = node.log(0, LogConfig::default());
    node.fill(&log, 1, 5000);
    node.fill(&log, 3, 200);
    let writes = node.disk.count(Operation::Write);
    node.append(&log, sized(5000, START.wall));
    assert_eq!(node.disk.count(Operation::Write), writes + 1);
    assert_eq!(node.read_file(&part(0, "log")).len(), 10_600);
}

#[test]
fn the_last_five_batches_of_a_producer_are_known_as_resends() {
    let node = Node::new();
    let log = node.log(0, LogConfig::default());
    for batch in 0..6 {
        node.append(&log, idempotent(9, 0, 2 * batch, 2));
    }
    let again = node.append(&log, idempotent(9, 0, 2, 2));
    assert_eq!((again.base, again.end, again.duplicate), (Offset(2), Offset(4), true));
    for (sequence, records) in [(0, 2), (10, 1), (13, 1)] {
        let refused = node.try_append(&log, idempotent(9, 0, sequence, records));
        assert!(matches!(refused, Err(AppendError::OutOfOrderSequence { expected: 12, .. })));
    }
    assert_eq!(log.offsets().end, Offset(12));
}

#[test]
fn a_producer_raises_its_epoch_only_from_sequence_zero_and_never_goes_back() {
    let node = Node::new();
    let log = node.log(0, LogConfig::default());
    node.append(&log, idempotent(9, 0, 5, 1));
    let skipping = node.try_append(&log, idempotent(9, 1, 6, 1));
    assert!(matches!(skipping, Err(AppendError::OutOfOrderSequence { expected: 0, .. })));
    node.append(&log, idempotent(9, 1, 0, 1));
    let stale = node.try_append(&log, idempotent(9, 0, 5, 1));
    assert!(matches!(stale, Err(AppendError::StaleProducerEpoch { .. })));
}

#[test]
fn sequences_wrap_inside_a_batch_and_between_batches() {
    let node = Node::new();
    let log = node.log(0, LogConfig::default());
    node.append(&log, idempotent(8, 0, i32::MAX - 1, 4));
    assert!(!node.append(&log, idempotent(8, 0, 2, 1)).duplicate);
    assert!(node.append(&log, idempotent(8, 0, i32::MAX - 1, 4)).duplicate);
    node.append(&log, idempotent(9, 0, i32::MAX, 1));
    assert!(!node.append(&log, idempotent(9, 0, 0, 1)).duplicate);
}

#[test]
fn a_producer_outlives_its_records_and_expires_by_the_brokers_clock() {
    let mut node = Node::new();
    let log = node.log(0, LogConfig { retention_ms: Some(1), ..LogConfig::default() });
    node.append(&log, idempotent(9, 0, 0, 1));
    node.pass(10);
    assert_eq!(log.apply_retention(node.now, Offset(1)), Ok(Offset(1)));

    let log = node.cut_power();
    node.pass(86_400_000 - 11);
    log.expire_producers(node.now);
    assert!(node.append(&log, idempotent(9, 0, 0, 1)).duplicate);
    node.pass(1);
    assert_eq!(node.append(&log, idempotent(9, 0, 40, 1)).base, Offset(1));
    assert!(node.try_append(&log, idempotent(9, 0, 0, 1)).is_err());
}

#[test]
fn a_batch_that_no_segment_could_hold_is_refused() {
    let node = Node::new();
    let refused = node.try_append(&node.log(0, segments_of(199)), small());
    assert_eq!(refused, Err(AppendError::LargerThanSegment { size: 200, limit: 199 }));
}

#[test]
fn segments_roll_by_size_by_time_and_by_a_full_index() {
    let mut node = Node::new();
    let log = node.log(0, segments_of(1000));
    node.fill(&log, 6, 200);
    log.set_config(Arc::new(LogConfig { segment_ms: 50, ..LogConfig::default() }));
    node.pass(51);
    node.fill(&log, 1, 200);
    let tiny_index =
        LogConfig { segment_index_bytes: 24, index_interval_bytes: 0, ..segments_of(9000) };
    log.set_config(Arc::new(tiny_index));
    node.fill(&log, 2, 200);
    assert_eq!(node.names("t-0", ".log"), [0, 5, 6, 8].map(|base| format!("{base:020}.log")));
}

#[test]
fn epochs_end_where_the_next_begins() {
    let mut node = Node::new();
    let log = node.log(0, LogConfig::default());
    for epoch in [2, 2, 5, 7] {
        log.append(small(), LeaderEpoch(epoch), Origin::Client, node.now).unwrap();
    }
    node.dir.write_staged(&mut Vec::new());
    let log = node.restart();
    log.begin_epoch(LeaderEpoch(9));
    let end_of = |epoch| log.end_of_epoch(LeaderEpoch(epoch)).map(|(epoch, end)| (epoch.0, end.0));
    let expected = [Some((1, 0)), Some((2, 2)), Some((2, 2)), Some((7, 4)), Some((9, 4)), None];
    assert_eq!([1, 2, 4, 8, 9, 10].map(end_of), expected);

    assert_eq!(log.truncate_to(Offset(3), node.now), Ok(Offset(3)));
    assert_eq!(log.latest_epoch(), Some(LeaderEpoch(5)));
}

#[test]
fn a_follower_takes_gaps_but_never_goes_back() {
    let mut node = Node::new();
    let log = node.log(0, LogConfig::default());
    log.reset(Offset(100)).unwrap();
    let follow = |base| {
        let mut batch = small();
        batch.stamp(Offset(base), LeaderEpoch(3));
        log.append_as_follower(batch.view(), Origin::Client, START).map(drop)
    };
    assert_eq!([follow(105), follow(1 << 40)], [Ok(()), Ok(())]);
    assert!(matches!(follow(106), Err(AppendError::BelowEnd { .. })));
    node.dir.write_staged(&mut Vec::new());

    let log = node.restart();
    assert_eq!(offsets(&log), [105, 1 << 40]);
    assert!(matches!(log.read(Offset(99), EVERYTHING), Err(ReadError::OutOfRange { .. })));
}
