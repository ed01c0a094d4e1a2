//! Compaction by key.

use std::ops::ControlFlow;

use klamm_log::{Compacted, Log, LogConfig};
use klamm_records::{BatchBuilder, Compression};
use klamm_wire::Offset;

use crate::support::*;

const ALL: Offset = Offset(i64::MAX);

/// Each batch gets a segment of its own, if time passes between them.
fn compacted() -> LogConfig {
    LogConfig { delete: false, compact: true, segment_ms: 1, ..LogConfig::default() }
}

fn put(node: &mut Node, log: &Log, records: &[(&str, Option<&str>)]) {
    let mut builder = BatchBuilder::new(Compression::None);
    for (key, value) in records {
        builder.push(node.now.wall, Some(key.as_bytes()), value.map(str::as_bytes), &[]);
    }
    node.append(log, builder.build());
    node.pass(2);
}

fn compact(node: &Node, log: &Log, below: Offset, memory_bytes: usize) -> Compacted {
    log.compact(node.now, below, memory_bytes, &mut |_| ControlFlow::Continue(())).unwrap()
}

#[test]
fn the_last_record_of_each_key_stays_at_its_offset() {
    let mut node = Node::new();
    let log = node.log(0, compacted());
    for key in ["a", "b", "a", "a", "b", "a"] {
        put(&mut node, &log, &[(key, Some("v"))]);
    }
    compact(&node, &log, Offset(3), 1 << 20);
    assert_eq!(offsets(&log), [1, 2, 3, 4, 5]);
    assert_eq!(log.compaction_need(node.now, ALL), None, "half is dirty, which is not over half");
    compact(&node, &log, ALL, 1 << 20);
    assert_eq!(offsets(&log), [3, 4, 5], "the last segment is neither cleaned nor consulted");
    assert_eq!(node.names("t-0", ".log").len(), 2);

    node.dir.close().unwrap();
    let log = node.restart();
    log.set_config(compacted().into());
    assert_eq!(log.compaction_need(node.now, ALL), None);
    assert_eq!(read_once(&log, Offset(0), EVERYTHING).unwrap().0[0].header.base_offset, Offset(3));
}

#[test]
fn a_tombstone_stays_for_its_time_from_the_first_cleaning_and_an_empty_value_for_ever() {
    let mut node = Node::new();
    let config = LogConfig { delete_retention_ms: 500, index_interval_bytes: 0, ..compacted() };
    let log = node.log(0, config);
    for record in [("a", Some("v")), ("b", Some("")), ("a", None), ("z", Some("v"))] {
        put(&mut node, &log, &[record]);
    }
    node.pass(10_000);
    assert_eq!(log.compaction_need(node.now, ALL), Some(1.0));
    compact(&node, &log, ALL, 1 << 20);
    node.pass(499);
    assert_eq!(log.compaction_need(node.now, ALL), None);
    compact(&node, &log, ALL, 1 << 20);
    assert_eq!(offsets(&log), [1, 2, 3]);

    node.pass(1);
    assert_eq!(log.compaction_need(node.now, ALL), Some(0.0));
    compact(&node, &log, ALL, 1 << 20);
    assert_eq!(offsets(&log), [1, 3]);
    assert_eq!(log.compaction_need(node.now, ALL), None);
    let emptied = &try_read_all(&log).unwrap()[1];
    assert_eq!((emptied.header.last_offset(), emptied.records.len()), (Offset(2), 0));
    assert_eq!(log.offset_of_max_timestamp(Offset(3)).unwrap().unwrap().offset, Offset(1));
}

#[test]
fn a_producers_last_batch_stays_even_when_it_is_empty() {
    let mut node = Node::new();
    let log = node.log(0, compacted());
    node.append(&log, idempotent(9, 0, 0, 2));
    node.append(&log, idempotent(9, 0, 2, 3));
    put(&mut node, &log, &[("key", Some("later"))]);
    put(&mut node, &log, &[("z", Some("v"))]);
    compact(&node, &log, ALL, 1 << 20);
    let first = try_read_all(&log).unwrap()[0].header;
    assert_eq!((first.base_offset.0, first.last_sequence(), first.record_count), (2, 4, 0));
}

#[test]
fn keys_that_do_not_fit_in_memory_take_more_rounds() {
    let mut node = Node::new();
    let log = node.log(0, compacted());
    let keys: Vec<_> = (0..100).map(|key| key.to_string()).collect();
    let records: Vec<_> = keys.iter().map(|key| (key.as_str(), Some("v"))).collect();
    for _ in 0..3 {
        put(&mut node, &log, &records);
    }
    let rounds = (1..100).find(|_| compact(&node, &log, ALL, 256).cleaned_to == Offset(200));
    assert!(rounds.unwrap() > 10);
    assert_eq!(offsets(&log), run(100..300));
}

#[test]
fn the_lags_hold_compaction_back_and_force_it() {
    let mut node = Node::new();
    let config =
        LogConfig { min_compaction_lag_ms: 100, max_compaction_lag_ms: 200, ..compacted() };
    let log = node.log(0, config);
    for _ in 0..3 {
        put(&mut node, &log, &[("a", Some("v"))]);
    }
    assert_eq!(log.compaction_need(node.now, ALL), None);
    node.pass(100);
    compact(&node, &log, ALL, 1 << 20);
    assert_eq!(offsets(&log), [1, 2]);
    node.pass(100);
    assert!(log.compaction_need(node.now, ALL).is_some());
    compact(&node, &log, ALL, 1 << 20);
    assert_eq!(offsets(&log), [2]);
}

#[test]
fn a_round_that_is_stopped_or_overtaken_leaves_the_log_sound() {
    let value = "v".repeat(300_000);
    for interruption in ["stop", "truncate", "advance start", "reset"] {
        let mut node = Node::new();
        let log = node.log(0, compacted());
        for _ in 0..4 {
            put(&mut node, &log, &[("a", Some(&value))]);
        }
        let mut calls = 0;
        let mut pace = |_| {
            calls += 1;
            match (calls, interruption) {
                (5, "stop") => return ControlFlow::Break(()),
                (5, "truncate") => drop(log.truncate_to(Offset(2), START).unwrap()),
                (5, "advance start") => drop(log.advance_start(Offset(1)).unwrap()),
                (5, "reset") => log.reset(Offset(9)).unwrap(),
                _ => {}
            }
            ControlFlow::Continue(())
        };
        assert_eq!(log.compact(node.now, ALL, 1 << 20, &mut pace).unwrap().bytes_before, 0);
        let expected = match interruption {
            "stop" => run(0..4),
            "truncate" => run(0..2),
            "advance start" => run(1..4),
            _ => run(0..0),
        };
        assert_eq!(offsets(&log), expected);
        node.checkpoint();
        assert!(node.names("t-0", ".tmp").is_empty());
        assert_eq!(offsets(&node.cut_power()), expected);
    }
}
