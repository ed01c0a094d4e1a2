//! Compaction of transactions.

use TransactionProtocol::{Classic, EpochPerTransaction};
use Verdict::{Abort, Commit};

use super::*;

fn markers(log: &Log) -> Vec<i64> {
    let headers = try_read_all(log).unwrap().into_iter().map(|batch| batch.header);
    headers.filter(|it| it.attributes.is_control()).map(|it| it.base_offset.0).collect()
}

#[test]
fn nothing_is_compacted_from_the_first_undecided_transaction_on() {
    let (mut node, mut writer) = (Node::new(), Writer::new(1, Classic));
    let log = node.log(0, compacted());
    put(&mut node, &log, &[("a", Some("0")), ("a", Some("1"))]);
    writer.put(&mut node, &log, &[("a", Some("2"))]);
    put(&mut node, &log, &[("a", Some("3"))]);
    put(&mut node, &log, &[("a", Some("4"))]);
    assert_eq!(compact(&node, &log, ALL, ROOMY).cleaned_to, Offset(2));
    assert_eq!(offsets(&log), [1, 2, 3, 4]);

    writer.end_unreplicated(&mut node, &log, Commit);
    assert_eq!(log.compaction_need(node.now, ALL), None, "the marker may yet be truncated");
    assert_eq!(compact(&node, &log, ALL, ROOMY).cleaned_to, Offset(2));
    log.note_high_watermark(Offset(6));
    compact(&node, &log, ALL, ROOMY);
    assert_eq!(offsets(&log), [4, 5]);
}

#[test]
fn aborted_records_go_and_supersede_nothing() {
    let mut node = Node::new();
    let (mut aborter, mut committer) = (Writer::new(1, Classic), Writer::new(2, Classic));
    let log = node.log(0, compacted());
    put(&mut node, &log, &[("a", Some("0")), ("b", Some("1")), ("c", Some("2"))]);
    aborter.put(&mut node, &log, &[("a", Some("3")), ("b", None)]);
    committer.put(&mut node, &log, &[("c", Some("5"))]);
    aborter.put(&mut node, &log, &[("c", Some("6")), ("new", Some("7"))]);
    committer.end(&mut node, &log, Commit);
    aborter.end(&mut node, &log, Abort);
    compact(&node, &log, ALL, ROOMY);
    assert_eq!(offsets(&log), [0, 1, 5, 8, 9], "8 and 9 are the markers");
    assert_eq!(committed_offsets(&log), [0, 1, 5]);
    let log = node.cut_power();
    log.note_high_watermark(ALL);
    assert_eq!(committed_offsets(&log), [0, 1, 5]);
}

#[test]
fn a_markers_key_and_a_users_key_do_not_meet() {
    let (mut node, mut writer) = (Node::new(), Writer::new(1, Classic));
    let log = node.log(0, keeping_tombstones(0));
    let as_commit = "\0\0\0\u{1}";
    writer.put(&mut node, &log, &[(as_commit, Some("0"))]);
    writer.end(&mut node, &log, Commit);
    writer.put(&mut node, &log, &[("b", Some("2"))]);
    writer.end(&mut node, &log, Commit);
    put(&mut node, &log, &[(as_commit, Some("4"))]);
    compact(&node, &log, ALL, ROOMY);
    assert_eq!(offsets(&log), [0, 1, 2, 3, 4]);

    put(&mut node, &log, &[("z", Some("5"))]);
    compact(&node, &log, ALL, ROOMY);
    assert_eq!(offsets(&log), [1, 2, 3, 4, 5]);
}

#[test]
fn a_marker_outlives_its_last_record_by_the_time_of_a_tombstone() {
    let (mut node, mut writer) = (Node::new(), Writer::new(1, Classic));
    let log = node.log(0, keeping_tombstones(500));
    for (key, verdict) in [("a", Commit), ("b", Abort), ("c", Commit)] {
        writer.put(&mut node, &log, &[(key, Some("v"))]);
        writer.end(&mut node, &log, verdict);
    }
    put(&mut node, &log, &[("z", Some("v"))]);
    let mut after = |millis, log: &Log| {
        node.pass(millis);
        compact(&node, log, ALL, ROOMY);
        markers(log)
    };
    assert_eq!(after(10_000, &log), [1, 3, 5]);
    assert_eq!(after(499, &log), [1, 3, 5]);
    assert_eq!(log.aborted_between(Offset(0), ALL).unwrap().len(), 1);
    assert_eq!(after(1, &log), [1, 5]);
    assert_eq!(log.aborted_between(Offset(0), ALL).unwrap(), []);
    assert_eq!(after(10_000, &log), [1, 5]);

    put(&mut node, &log, &[("a", Some("later"))]);
    put(&mut node, &log, &[("z", Some("v"))]);
    for (millis, expected) in [(0, &[1, 5][..]), (499, &[1, 5]), (1, &[5])] {
        node.pass(millis);
        compact(&node, &log, ALL, ROOMY);
        assert_eq!(markers(&log), expected);
    }
    assert_eq!(committed_offsets(&log), [4, 6, 7, 8]);
}

#[test]
fn a_new_follower_learns_each_active_producer_from_what_stays() {
    for protocol in [Classic, EpochPerTransaction] {
        let (mut node, mut writer) = (Node::new(), Writer::new(1, protocol));
        let config = LogConfig { producer_id_expiration_ms: 1000, ..keeping_tombstones(0) };
        let log = node.log(0, config.clone());
        for verdict in [Commit, Abort] {
            writer.put(&mut node, &log, &[("a", Some("v"))]);
            writer.end(&mut node, &log, verdict);
        }
        put(&mut node, &log, &[("a", Some("v"))]);
        put(&mut node, &log, &[("z", Some("v"))]);
        let settle = |node: &Node| (0..2).for_each(|_| _ = compact(node, &log, ALL, ROOMY));
        settle(&node);
        assert_eq!(offsets(&log), [3, 4, 5]);

        let follower = node.log(1, config);
        follow(&node, &follower, &log, ALL);
        assert_eq!(follower.producers(node.now), log.producers(node.now));
        assert_eq!(follower.first_unstable_offset(), None);
        assert_eq!(log.compaction_need(node.now, ALL), None, "a marker that must stay is not due");

        node.pass(1000);
        log.expire_producers(node.now);
        settle(&node);
        assert_eq!(try_read_all(&log).unwrap()[0].header.base_offset, Offset(4));
    }
}

#[test]
fn a_copy_that_changes_leaders_inside_a_transaction_needs_no_marker() {
    let (mut node, mut writer) = (Node::new(), Writer::new(1, EpochPerTransaction));
    let [eager, lazy, new] = [0, 1, 2].map(|index| node.log(index, keeping_tombstones(0)));
    for (key, verdict) in [("a", Commit), ("b", Abort), ("c", Abort)] {
        writer.put(&mut node, &eager, &[(key, Some("v"))]);
        writer.end(&mut node, &eager, verdict);
    }
    put(&mut node, &eager, &[("a", Some("later"))]);
    put(&mut node, &eager, &[("z", Some("v"))]);
    follow(&node, &lazy, &eager, ALL);
    compact(&node, &lazy, Offset(4), ROOMY);
    compact_alone(&node, &eager);
    eager.note_all_cleaned_to(lazy.cleaned_to());
    compact_alone(&node, &eager);
    assert_eq!((markers(&lazy), markers(&eager)), (vec![1, 3, 5], vec![5]));

    follow(&node, &new, &lazy, Offset(1));
    follow(&node, &new, &eager, ALL);
    assert_eq!(new.first_unstable_offset(), None);
    assert_eq!(committed_offsets(&new), [0, 6, 7]);
}

#[test]
fn a_snapshot_does_not_reopen_a_transaction_that_compaction_has_removed() {
    let (mut node, mut writer) = (Node::new(), Writer::new(1, Classic));
    // No two segments are small enough to be joined, so each keeps the snapshot at its base.
    let unjoined = LogConfig { segment_bytes: 1000, segment_ms: i64::MAX, ..keeping_tombstones(0) };
    let log = node.log(0, LogConfig { producer_id_expiration_ms: 1, ..unjoined });
    let large = "x".repeat(700);
    writer.put(&mut node, &log, &[("aborted", Some("0"))]);
    put(&mut node, &log, &[("a", Some(&large))]);
    put(&mut node, &log, &[("b", Some(&large))]);
    writer.end(&mut node, &log, Abort);
    for (key, value) in [("c", "4"), ("d", "5"), ("e", &large), ("f", &large)] {
        put(&mut node, &log, &[(key, Some(value))]);
    }
    log.expire_producers(node.now);
    (0..3).for_each(|_| _ = compact(&node, &log, ALL, ROOMY));
    assert_eq!(offsets(&log), [1, 2, 4, 5, 6, 7]);

    assert_eq!(log.truncate_to(Offset(5), node.now), Ok(Offset(5)));
    assert!(node.names("t-0", ".state").contains(&format!("{:020}.state", 2)));
    assert_eq!(log.first_unstable_offset(), None);
    assert_eq!(node.restart().first_unstable_offset(), None);
}
