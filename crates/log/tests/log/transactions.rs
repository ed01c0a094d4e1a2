//! Transactions: who may write a marker, what is stable, and the lists of aborts.

use klamm_log::TransactionProtocol::{self, Classic, EpochPerTransaction};
use klamm_log::{AppendError, Appended, Disk, Log, LogConfig, Origin, ReadLimits, StorageError};
use klamm_records::Verdict::{self, Abort, Commit};
use klamm_records::{Batch, BatchBuilder, Compression, Marker};
use klamm_wire::{LeaderEpoch, Offset, ProducerEpoch, ProducerId};

use crate::support::{EVERYTHING, Node, START, idempotent, part, path, segments_of, small};

fn transactional(producer: i64, epoch: i16, sequence: i32) -> Batch {
    let mut builder = BatchBuilder::new(Compression::None);
    builder.set_producer(ProducerId(producer), ProducerEpoch(epoch), sequence).set_transactional();
    builder.push(START.wall, Some(b"key"), Some(b"value"), &[]).build()
}

fn marker(producer: i64, epoch: i16, verdict: Verdict) -> Marker {
    let (producer, producer_epoch) = (ProducerId(producer), ProducerEpoch(epoch));
    Marker { producer, producer_epoch, verdict, coordinator_epoch: LeaderEpoch(5) }
}

fn try_end(
    node: &Node,
    log: &Log,
    marker: Marker,
    protocol: TransactionProtocol,
) -> Result<Appended, AppendError> {
    let outcome = log.append_marker(marker, protocol, LeaderEpoch(0), node.now);
    node.dir.write_staged(&mut Vec::new());
    outcome
}

fn end(node: &Node, log: &Log, producer: i64, verdict: Verdict) {
    try_end(node, log, marker(producer, 0, verdict), Classic).unwrap();
}

/// Appends `count` transactions of one record by producer 9, and aborts them.
fn abort_many(node: &Node, log: &Log, count: i32) {
    for sequence in 0..count {
        node.append(log, transactional(9, 0, sequence));
        end(node, log, 9, Abort);
        log.note_high_watermark(log.offsets().end);
        node.maintain();
    }
}

/// The producer, first offset and marker of each.
fn aborted(log: &Log, from: i64, upto: i64) -> Vec<(i64, i64, i64)> {
    let found = log.aborted_between(Offset(from), Offset(upto)).unwrap();
    found.iter().map(|it| (it.producer.0, it.first_offset.0, it.last_offset.0)).collect()
}

#[test]
fn a_transaction_is_unstable_until_its_marker_is_committed_even_across_a_restart() {
    let mut node = Node::new();
    let log = node.log(0, segments_of(250));
    node.append(&log, small());
    node.append(&log, transactional(8, 0, 0));
    node.append(&log, transactional(9, 0, 0));
    end(&node, &log, 8, Commit);
    end(&node, &log, 9, Abort);
    node.fill(&log, 2, 200);
    node.checkpoint();

    let log = node.cut_power();
    let unstable = [3, 4, 5].map(|high_watermark| {
        log.note_high_watermark(Offset(high_watermark));
        log.first_unstable_offset()
    });
    assert_eq!(unstable, [Some(Offset(1)), Some(Offset(2)), None]);
}

#[test]
fn a_high_watermark_that_is_far_behind_still_frees_the_oldest_transactions_one_by_one() {
    let node = Node::new();
    let log = node.log(0, LogConfig::default());
    for sequence in 0..1000 {
        node.append(&log, transactional(9, 0, sequence));
        end(&node, &log, 9, Commit);
    }
    for (high_watermark, unstable) in
        [(3, Some(2)), (400, Some(400)), (1999, Some(510)), (2000, None)]
    {
        log.note_high_watermark(Offset(high_watermark));
        assert_eq!(log.first_unstable_offset(), unstable.map(Offset));
    }
}

#[test]
fn markers_are_fenced_by_the_producers_epoch_and_by_the_coordinators() {
    let mut node = Node::new();
    let log = node.log(0, LogConfig::default());
    node.append(&log, transactional(9, 3, 0));
    let is_stale = |outcome| matches!(outcome, Err(AppendError::StaleProducerEpoch { .. }));
    assert!(is_stale(try_end(&node, &log, marker(9, 2, Abort), Classic)));
    assert!(is_stale(try_end(&node, &log, marker(9, 3, Abort), EpochPerTransaction)));
    for _try in 0..2 {
        try_end(&node, &log, marker(9, 4, Commit), EpochPerTransaction).unwrap();
    }
    assert!(is_stale(node.try_append(&log, transactional(9, 3, 1))));
    let skipping = node.try_append(&log, transactional(9, 4, 1));
    assert!(matches!(skipping, Err(AppendError::OutOfOrderSequence { expected: 0, .. })));
    node.append(&log, transactional(9, 4, 0));

    let log = node.restart();
    assert!(is_stale(try_end(&node, &log, marker(9, 4, Commit), EpochPerTransaction)));
    let deposed = Marker { coordinator_epoch: LeaderEpoch(4), ..marker(9, 5, Commit) };
    let refused = try_end(&node, &log, deposed, EpochPerTransaction);
    assert!(matches!(refused, Err(AppendError::StaleCoordinator { .. })));
    assert_eq!(log.producers(node.now)[0].transaction_start, Some(Offset(3)));
}

#[test]
fn a_producer_with_a_transaction_open_writes_only_in_it_and_never_expires() {
    let mut node = Node::new();
    let log = node.log(0, LogConfig { producer_id_expiration_ms: 10, ..LogConfig::default() });
    node.append(&log, transactional(9, 0, 0));
    node.pass(20);
    log.advance_start(Offset(1)).unwrap();
    log.expire_producers(node.now);
    let outside = node.try_append(&log, idempotent(9, 0, 1, 1));
    assert!(matches!(outside, Err(AppendError::TransactionOpen { start: Offset(0), .. })));
    assert_eq!(log.first_unstable_offset(), Some(Offset(1)), "it is held at the log's start");

    end(&node, &log, 9, Abort);
    node.pass(20);
    assert_eq!(log.producers(node.now), []);
}

#[test]
fn a_batch_of_an_aborted_transaction_is_no_resend() {
    let node = Node::new();
    let log = node.log(0, LogConfig::default());
    node.append(&log, transactional(9, 0, 0));
    assert!(node.append(&log, transactional(9, 0, 0)).duplicate);
    end(&node, &log, 9, Abort);
    let reused = node.try_append(&log, transactional(9, 0, 0));
    assert!(matches!(reused, Err(AppendError::OutOfOrderSequence { expected: 1, .. })));
}

#[test]
fn a_coordinators_batches_are_fenced_but_have_no_sequence() {
    let node = Node::new();
    let log = node.log(0, LogConfig::default());
    let append = |epoch| {
        log.append(transactional(9, epoch, 0), LeaderEpoch(0), Origin::Coordinator, node.now)
    };
    assert_eq!([1, 1].map(|epoch| append(epoch).unwrap().base), [Offset(0), Offset(1)]);
    assert!(matches!(append(0), Err(AppendError::StaleProducerEpoch { .. })));
}

#[test]
fn a_new_producers_refused_batch_holds_back_its_later_ones_but_not_its_earlier() {
    let node = Node::new();
    let log = node.log(0, LogConfig::default());
    log.turn_away(transactional(9, 0, 1).header(), node.now);
    let overtaking = node.try_append(&log, transactional(9, 0, 2));
    assert!(matches!(overtaking, Err(AppendError::OutOfOrderSequence { expected: 1, .. })));
    node.append(&log, transactional(9, 0, 0));
}

#[test]
fn a_long_transaction_is_listed_for_records_many_segments_before_its_marker() {
    let node = Node::new();
    let log = node.log(0, segments_of(500));
    node.append(&log, transactional(8, 0, 0));
    abort_many(&node, &log, 20);
    end(&node, &log, 8, Abort);
    assert_eq!(aborted(&log, 0, 1), [(8, 0, 41)]);
    assert_eq!(aborted(&log, 10, 12), [(8, 0, 41), (9, 9, 10), (9, 11, 12)]);
    assert_eq!(aborted(&log, 42, 43), []);
}

#[test]
fn aborts_grow_neither_snapshots_nor_the_cost_of_a_search() {
    let mut node = Node::new();
    let log = node.log(0, segments_of(100_000));
    abort_many(&node, &log, 5000);
    node.checkpoint();
    for name in node.names("t-0", ".state") {
        assert!(node.read_file(&format!("t-0/{name}")).len() < 400, "{name}");
    }
    let log = node.restart();
    let before = node.disk.bytes_read();
    assert_eq!(aborted(&log, 4000, 4003), [(9, 4000, 4001), (9, 4002, 4003)]);
    assert!(node.disk.bytes_read() - before < 10_000);
    assert_eq!(aborted(&log, 0, 10_000).len(), 5000);
}

#[test]
fn a_reader_at_the_end_of_the_log_needs_no_disk_for_its_aborts() {
    let mut node = Node::new();
    let log = node.log(0, LogConfig::default());
    abort_many(&node, &log, 200);
    node.checkpoint();
    for sequence in 200..202 {
        node.append(&log, transactional(9, 0, sequence));
        end(&node, &log, 9, Abort);
    }
    let (fetched, listed) = log.try_read_committed(Offset(402), EVERYTHING).unwrap().unwrap();
    assert_eq!((fetched.next, listed.len(), listed[0].first_offset), (Offset(404), 1, Offset(402)));
}

#[test]
fn a_checkpoint_makes_the_aborts_that_its_snapshot_counts_durable() {
    let mut node = Node::new();
    let mut log = node.log(0, LogConfig::default());
    // A power cut may happen to keep a write that was not synced.
    for round in 0..10 {
        node.append(&log, transactional(9, 0, round));
        end(&node, &log, 9, Abort);
        node.checkpoint();
        node.disk.lose_power();
        assert_eq!(node.read_file(&part(0, "txnindex")).len(), 34 * (round as usize + 1));
        log = node.restart();
    }
}

#[test]
fn lost_lists_of_aborts_are_rebuilt_with_or_without_snapshots() {
    for lost in [&[".txnindex"][..], &[".txnindex", ".state"]] {
        let mut node = Node::new();
        let log = node.log(0, segments_of(500));
        node.append(&log, transactional(8, 0, 0));
        abort_many(&node, &log, 20);
        end(&node, &log, 8, Abort);
        node.fill(&log, 3, 200);
        node.checkpoint();
        let whole = log.aborted_between(Offset(0), Offset(99)).unwrap();
        for name in lost.iter().flat_map(|suffix| node.names("t-0", suffix)).skip(2) {
            node.disk.remove_file(&path(&format!("t-0/{name}"))).unwrap();
        }
        node.edit_file(&part(0, "txnindex"), |bytes| bytes.truncate(40));
        assert_eq!(node.restart().aborted_between(Offset(0), Offset(99)).unwrap(), whole);
    }
}

#[test]
fn a_list_of_aborts_that_is_damaged_in_use_takes_the_log_offline_instead_of_showing_them() {
    let node = Node::new();
    let log = node.log(0, segments_of(500));
    abort_many(&node, &log, 20);
    node.edit_file(&part(0, "txnindex"), |bytes| bytes[..34].fill(0));
    let refused = log.aborted_between(Offset(0), Offset(2));
    assert!(matches!(refused, Err(StorageError::Offline(_))), "{refused:?}");
}

#[test]
fn a_truncation_reopens_a_transaction_and_unlists_its_abort() {
    let node = Node::new();
    let log = node.log(0, segments_of(500));
    abort_many(&node, &log, 20);
    log.truncate_to(Offset(3), node.now).unwrap();
    assert_eq!(log.first_unstable_offset(), Some(Offset(2)));
    end(&node, &log, 9, Commit);
    assert_eq!(aborted(&log, 0, 99), [(9, 0, 1)]);
}

#[test]
fn a_follower_that_starts_inside_a_transaction_lists_the_part_that_it_has() {
    let node = Node::new();
    let log = node.log(0, LogConfig::default());
    log.reset(Offset(50)).unwrap();
    let batches = [
        marker(8, 0, Abort).to_batch(START.wall),
        transactional(9, 0, 17),
        marker(9, 0, Abort).to_batch(START.wall),
    ];
    for (mut batch, offset) in batches.into_iter().zip([50, 55, 60]) {
        batch.stamp(Offset(offset), LeaderEpoch(0));
        log.append_as_follower(batch.view(), Origin::Client, node.now).unwrap();
    }
    node.dir.write_staged(&mut Vec::new());
    let limits = ReadLimits { upto: Offset(56), ..EVERYTHING };
    let (_, listed) = log.read_committed(Offset(50), limits).unwrap();
    assert_eq!(listed.iter().map(|it| it.first_offset).collect::<Vec<_>>(), [Offset(55)]);
}

#[test]
fn an_only_replica_shows_a_transactions_batches_and_markers_once_they_are_synced() {
    for (unreplicated, shown_unsynced) in [(false, [1, 2]), (true, [0, 1])] {
        let mut node = Node::new();
        let log = node.log(0, LogConfig { unreplicated, ..LogConfig::default() });
        node.append(&log, transactional(7, 0, 0));
        let before_marker = log.offsets().progress.0;
        node.dir.sync_journal(&mut Vec::new());
        end(&node, &log, 7, Commit);
        assert_eq!([before_marker, log.offsets().progress.0], shown_unsynced);
        node.dir.sync_journal(&mut Vec::new());
        assert_eq!(log.offsets().progress, Offset(2));
        assert!(!unreplicated || node.cut_power().offsets().end == Offset(2));
    }
}
