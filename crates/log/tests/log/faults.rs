//! A full disk, failed writes and syncs, and a shortage of file descriptors.

use std::io;

use klamm_log::{AppendError, DataDirConfig, LogConfig, Operation, Origin, StorageError};
use klamm_wire::{LeaderEpoch, Offset};
use rustix::io::Errno;

use crate::support::*;

fn is_offline<T>(outcome: Result<T, AppendError>) -> bool {
    matches!(outcome, Err(AppendError::Storage(StorageError::Offline(_))))
}

#[test]
fn a_nearly_full_disk_refuses_clients_and_serves_all_else() {
    let mut node = Node::with(DataDirConfig { reserve_bytes: 100_000, ..Default::default() });
    node.disk.set_free_bytes(400_000);
    let logs = [0, 1, 2].map(|index| node.log(index, segments_of(50_000)));
    node.fill(&logs[2], 10, 5000);
    let refusal = loop {
        match node.try_append(&logs[0], sized(5000, START.wall)) {
            Ok(_) => drop(node.maintain()),
            Err(refusal) => break refusal,
        }
    };
    assert!(matches!(refusal, AppendError::Storage(StorageError::DiskFull { .. })), "{refusal}");
    assert!(node.dir.space().unwrap().free_bytes >= 100_000);
    let end = logs[0].offsets().end.0;

    node.disk.set_free_bytes(90_000);
    logs[1].append(small(), LeaderEpoch(0), Origin::Coordinator, node.now).unwrap();
    node.dir.write_staged(&mut Vec::new());
    let logs = node.try_restart().unwrap();
    assert_eq!((offsets(&logs[0]), offsets(&logs[1])), (run(0..end), run(0..1)));
    assert!(node.try_append(&logs[0], small()).is_err());

    node.disk.set_free_bytes(200);
    node.dir.delete(&logs[2]);
    node.maintain();
    assert!(node.dir.space().unwrap().free_bytes > 50_000);
    node.disk.set_free_bytes(200);
    logs[0].set_config(LogConfig { retention_bytes: Some(0), ..LogConfig::default() }.into());
    assert_eq!(logs[0].apply_retention(node.now, Offset(end)), Ok(Offset(end)));
    assert_eq!(node.append(&logs[0], small()).base, Offset(end));
}

#[test]
fn a_new_producer_whose_first_batch_met_a_full_disk_cannot_get_its_second_in_first() {
    let node = Node::new();
    let log = node.log(0, LogConfig::default());
    node.disk.set_free_bytes(0);
    for (producer, sequence) in [(1, 0), (1, 2), (2, 0)] {
        assert!(node.try_append(&log, idempotent(producer, 0, sequence, 2)).is_err());
    }

    node.disk.set_free_bytes(1 << 30);
    let second = node.try_append(&log, idempotent(1, 0, 2, 2));
    assert!(matches!(second, Err(AppendError::OutOfOrderSequence { expected: 0, found: 2, .. })));
    assert_eq!(node.append(&log, idempotent(1, 0, 0, 2)).base, Offset(0));
    assert_eq!(node.append(&log, idempotent(1, 0, 2, 2)).base, Offset(2));
    // One that gave up on its batch starts again in a new epoch.
    assert_eq!(node.append(&log, idempotent(2, 1, 0, 1)).base, Offset(4));
}

#[test]
fn a_batch_that_meets_a_disk_filled_by_others_leaves_no_trace() {
    let mut node = Node::new();
    let log = node.log(0, LogConfig::default());
    node.fill(&log, 1, 5000);
    node.disk.set_free_bytes(3000);
    let refused = node.try_append(&log, sized(5000, START.wall));
    assert!(matches!(refused, Err(AppendError::Storage(StorageError::Unavailable(_)))));
    assert_eq!(node.read_file(&part(0, "log")).len(), 5000);

    node.disk.set_free_bytes(1 << 30);
    node.fill(&log, 1, 5000);
    assert_eq!(offsets(&node.restart()), [0, 1]);
}

#[test]
fn a_failed_sync_takes_the_directory_offline_and_is_never_retried() {
    let mut node = Node::new();
    let (log, bystander) = (node.log(0, durable()), node.log(1, durable()));
    node.append(&log, small());
    node.dir.sync_journal(&mut Vec::new());
    node.append(&log, small());
    node.disk.fail_at(Some(Operation::Sync), 0, Errno::NOSPC.into());
    node.dir.sync_journal(&mut Vec::new());
    assert!(node.dir.failure().unwrap().to_string().contains("cannot sync"));

    let (syncs, mut progressed) = (node.disk.count(Operation::Sync), Vec::new());
    assert_eq!(node.maintain_reporting(&mut progressed), None);
    assert_eq!(progressed, [log.token(), bystander.token()]);
    assert!(is_offline(node.try_append(&bystander, small())));
    node.dir.sync_journal(&mut Vec::new());
    assert!(node.dir.close().is_err());
    assert_eq!((node.disk.count(Operation::Sync), log.offsets().progress), (syncs, Offset(1)));
    assert_eq!(offsets(&node.cut_power()), [0]);
}

#[test]
fn a_failed_sync_of_a_segment_keeps_the_journal() {
    let mut node = Node::new();
    let log = node.log(0, durable());
    node.append(&log, small());
    node.dir.sync_journal(&mut Vec::new());
    node.disk.fail_at(Some(Operation::Sync), 0, Errno::IO.into());
    node.checkpoint();
    assert!(node.dir.failure().is_some());
    assert_eq!(offsets(&node.cut_power()), [0]);
}

#[test]
fn a_failed_journal_write_acknowledges_nothing() {
    let node = Node::new();
    let log = node.log(0, LogConfig::default());
    node.disk.fail_at(Some(Operation::Write), 0, Errno::NOSPC.into());
    node.append(&log, small());
    assert_eq!(log.offsets().written, Offset(0));
    assert!(is_offline(node.try_append(&log, small())));
}

#[test]
fn running_out_of_descriptors_at_any_point_only_delays_the_work() {
    for skip in 0..60 {
        let mut node = Node::new();
        let log = node.log(0, segments_of(10_000));
        node.disk.fail_at(Some(Operation::Open), skip, io::Error::from(Errno::MFILE));
        node.fill(&log, 4, 5000);
        (0..3).for_each(|_| node.checkpoint());
        assert_eq!(node.dir.failure(), None);
        node.disk.kill();
        assert_eq!(node.names("journal", "").len(), 1);
        assert_eq!(node.read_file(&part(2, "log")).len(), 10_000);
        assert_eq!(offsets(&node.cut_power()), run(0..4));
    }
}
