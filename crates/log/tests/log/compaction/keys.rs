//! Compaction by key.

use super::*;

#[test]
fn the_last_record_of_each_key_stays_at_its_offset() {
    let mut node = Node::new();
    let log = node.log(0, compacted());
    for key in ["a", "b", "a", "a", "b", "a"] {
        put(&mut node, &log, &[(key, Some("v"))]);
    }
    compact(&node, &log, Offset(3), ROOMY);
    assert_eq!(offsets(&log), [1, 2, 3, 4, 5]);
    assert_eq!(log.compaction_need(node.now, ALL), None, "half is dirty, which is not over half");
    compact(&node, &log, ALL, ROOMY);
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
    compact(&node, &log, ALL, ROOMY);
    node.pass(499);
    assert_eq!(log.compaction_need(node.now, ALL), None);
    compact(&node, &log, ALL, ROOMY);
    assert_eq!(offsets(&log), [1, 2, 3]);

    node.pass(1);
    assert_eq!(log.compaction_need(node.now, ALL), Some(0.0));
    compact(&node, &log, ALL, ROOMY);
    assert_eq!(offsets(&log), [1, 3]);
    assert_eq!(log.compaction_need(node.now, ALL), None);
    let emptied = &try_read_all(&log).unwrap()[1];
    assert_eq!((emptied.header.last_offset(), emptied.records.len()), (Offset(2), 0));
    assert_eq!(log.offset_of_max_timestamp(Offset(3)).unwrap().unwrap().offset, Offset(1));
}

#[test]
fn a_copy_knows_a_producer_whose_last_five_batches_are_taken_back_or_sent_again() {
    let mut node = Node::new();
    let log = node.log(0, compacted());
    for sequence in 0..8 {
        node.append(&log, idempotent(9, 0, sequence, 1));
    }
    put(&mut node, &log, &[("key", Some("later"))]);
    put(&mut node, &log, &[("z", Some("v"))]);
    compact(&node, &log, ALL, ROOMY);
    let headers = try_read_all(&log).unwrap().into_iter().map(|batch| batch.header);
    let emptied = headers.filter(|header| header.record_count == 0);
    assert_eq!(emptied.map(|header| header.base_sequence).collect::<Vec<_>>(), [2, 3, 4, 5, 6, 7]);

    for (upto, is_resend) in [(Offset(3), false), (Offset(10), true)] {
        let other = Node::new();
        let copy = other.log(0, compacted());
        follow(&other, &copy, &log, upto);
        let appended = other.append(&copy, idempotent(9, 0, 3, 1));
        assert_eq!((appended.base, appended.duplicate), (Offset(3), is_resend));
    }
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
    compact(&node, &log, ALL, ROOMY);
    assert_eq!(offsets(&log), [1, 2]);
    node.pass(100);
    assert!(log.compaction_need(node.now, ALL).is_some());
    compact(&node, &log, ALL, ROOMY);
    assert_eq!(offsets(&log), [2]);
}

#[test]
fn a_round_that_is_stopped_or_overtaken_leaves_the_log_sound() {
    let value = "v".repeat(300_000);
    for interruption in ["stop", "policy", "truncate", "advance start", "reset"] {
        let mut node = Node::new();
        let log = node.log(0, compacted());
        for _ in 0..4 {
            put(&mut node, &log, &[("a", Some(&value))]);
        }
        let mut calls = 0;
        let mut pace = |_| {
            calls += 1;
            match (calls, interruption) {
                (3, "stop") => return ControlFlow::Break(()),
                (3, "policy") => log.set_config(LogConfig::default().into()),
                (3, "truncate") => drop(log.truncate_to(Offset(2), START).unwrap()),
                (3, "advance start") => drop(log.advance_start(Offset(1)).unwrap()),
                (3, "reset") => log.reset(Offset(9)).unwrap(),
                _ => {}
            }
            ControlFlow::Continue(())
        };
        assert_eq!(log.compact(node.now, ALL, ROOMY, &mut pace).unwrap().bytes_before, 0);
        let expected = match interruption {
            "stop" | "policy" => run(0..4),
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

#[test]
fn a_round_for_a_tombstone_alone_leaves_the_dirty_segments_to_the_ratio() {
    let mut node = Node::new();
    let log = node.log(0, keeping_tombstones(100));
    put(&mut node, &log, &[("gone", None), ("large", Some(&"v".repeat(1000)))]);
    put(&mut node, &log, &[("a", Some("v"))]);
    compact(&node, &log, ALL, ROOMY);
    put(&mut node, &log, &[("a", None)]);
    put(&mut node, &log, &[("z", Some("v"))]);
    assert_eq!(log.compaction_need(node.now, ALL), None);

    node.pass(100);
    assert!(log.compaction_need(node.now, ALL).is_some());
    assert_eq!(compact(&node, &log, ALL, ROOMY).cleaned_to, Offset(2));
    assert_eq!(offsets(&log), [1, 2, 3, 4]);
    node.pass(1000);
    assert_eq!(log.compaction_need(node.now, ALL), None);
}

#[test]
fn compact_and_delete_together_each_remove_their_share() {
    let mut node = Node::new();
    let log = node.log(0, LogConfig { delete: true, retention_ms: Some(1000), ..compacted() });
    put(&mut node, &log, &[("old", Some("v")), ("a", Some("1"))]);
    node.pass(1000);
    put(&mut node, &log, &[("a", Some("2")), ("a", Some("3"))]);
    put(&mut node, &log, &[("z", Some("v"))]);
    log.apply_retention(node.now, ALL).unwrap();
    compact(&node, &log, ALL, ROOMY);
    assert_eq!(offsets(&log), [3, 4]);
    node.pass(1000);
    assert_eq!(log.apply_retention(node.now, ALL).unwrap(), Offset(5));
}
