//! Syncs, checkpoints, budgets and wake-ups.

use std::sync::Arc;
use std::time::Duration;

use klamm_log::{DataDirConfig, LogConfig, Operation, Origin, Worker};
use klamm_wire::{LeaderEpoch, Offset};
use parking_lot::Mutex;

use crate::support::*;

#[test]
fn one_fsync_commits_a_hundred_partitions() {
    let node = Node::new();
    let logs: Vec<_> = (0..100).map(|index| node.log(index, durable())).collect();
    for log in &logs {
        node.append(log, small());
        assert_eq!((log.offsets().written, log.offsets().progress), (Offset(1), Offset(0)));
    }
    let (syncs, mut progressed) = (node.disk.count(Operation::Sync), Vec::new());
    node.dir.sync_journal(&mut progressed);
    assert_eq!((node.disk.count(Operation::Sync), progressed.len()), (syncs + 1, 100));
    assert!(logs.iter().all(|log| log.offsets().progress == Offset(1)));
}

#[test]
fn flush_messages_holds_back_every_nth_record_and_syncs_all_before_it() {
    let mut node = Node::new();
    let log = node.log(0, LogConfig { flush_messages: Some(4), ..LogConfig::default() });
    node.fill(&log, 5, 5000);
    assert_eq!(log.offsets().progress, Offset(3));
    node.dir.sync_journal(&mut Vec::new());
    assert_eq!(log.offsets().progress, Offset(5));
    assert_eq!(offsets(&node.cut_power()), run(0..5));
}

#[test]
fn bookkeeping_waits_for_no_sync_and_is_covered_by_the_next() {
    let mut node = Node::new();
    let log = node.log(0, durable());
    let syncs = node.disk.count(Operation::Sync);
    log.append(small(), LeaderEpoch(0), Origin::Bookkeeping, node.now).unwrap();
    node.dir.sync_journal(&mut Vec::new());
    assert_eq!((log.offsets().progress, node.disk.count(Operation::Sync)), (Offset(1), syncs));
    node.append(&log, small());
    assert_eq!(log.offsets().progress, Offset(1));
    node.dir.sync_journal(&mut Vec::new());
    assert_eq!(offsets(&node.cut_power()), run(0..2));
}

#[test]
fn an_unreplicated_log_is_synced_after_a_second_and_flush_ms_is_sooner() {
    for (flush_ms, delay) in [(None, 1000), (Some(30), 30)] {
        let mut node = Node::new();
        let log = node.log(0, LogConfig { flush_ms, unreplicated: true, ..LogConfig::default() });
        node.fill(&log, 3, 5000);
        let syncs = node.disk.count(Operation::Sync);
        node.pass(delay - 1);
        assert_eq!(node.disk.count(Operation::Sync), syncs);
        node.pass(1);
        assert!(node.disk.count(Operation::Sync) > syncs);
        assert_eq!(offsets(&node.cut_power()), run(0..3));
    }
}

#[test]
fn workers_are_woken_only_when_they_gain_work() {
    let node = Node::new();
    let woken = Arc::new(Mutex::new(Vec::new()));
    let record = woken.clone();
    node.dir.set_waker(move |worker| record.lock().push(worker));
    node.dir.sync_journal(&mut Vec::new());
    assert_eq!(node.maintain(), None);
    woken.lock().clear();

    let log = node.log(0, LogConfig { unreplicated: true, ..LogConfig::default() });
    node.fill(&log, 100, 200);
    assert_eq!(*woken.lock(), [Worker::Maintenance]);
    node.fill(&node.log(1, durable()), 100, 200);
    assert_eq!(*woken.lock(), [Worker::Maintenance, Worker::Sync]);
}

#[test]
fn an_idle_directory_ends_up_with_no_timer_no_journal_and_no_buffer() {
    let mut node = Node::new();
    let log = node.log(0, LogConfig { unreplicated: true, ..LogConfig::default() });
    node.fill(&log, 1, 200);
    node.checkpoint();
    let [journal] = node.names("journal", "").try_into().unwrap();
    assert!(node.read_file(&format!("journal/{journal}")).is_empty());
    assert!(node.pass(60_000).is_some());
    assert_eq!(node.pass(60_000), None);
    assert!(log.try_read(Offset(0), EVERYTHING).unwrap().is_none());
    assert_eq!(offsets(&log), [0]);
}

#[test]
fn producers_pause_at_each_budget_until_maintenance_catches_up() {
    let roomy = DataDirConfig::default;
    for (limits, size) in [
        (DataDirConfig { tail_bytes_max: 20_000, ..roomy() }, 200),
        (DataDirConfig { journal_bytes_max: 20_000, ..roomy() }, 200),
        (DataDirConfig { unsynced_bytes_max: 400_000, ..roomy() }, 5000),
    ] {
        let node = Node::with(limits);
        let logs: Vec<_> = (0..200).map(|index| node.log(index, LogConfig::default())).collect();
        let mut turns = logs.iter().cycle();
        if size > 200 {
            turns = logs[..1].iter().cycle();
            node.fill(&logs[0], 1, size);
        }
        let appended = turns.take(200).position(|log| {
            node.append(log, sized(size, START.wall));
            node.dir.should_pause()
        });
        assert!((60..=100).contains(&appended.unwrap()), "paused after {appended:?}");
        node.maintain();
        assert!(!node.dir.should_pause());
    }
}

#[test]
fn a_checkpoint_does_not_vouch_for_records_that_were_truncated_while_it_ran() {
    let mut node = Node::new();
    let logs: Vec<_> = (0..100).map(|index| node.log(index, LogConfig::default())).collect();
    logs.iter().for_each(|log| node.fill(log, 3, 200));
    logs[0].advance_start(Offset(1)).unwrap();
    node.now = node.now + Duration::from_secs(60);
    node.dir.maintain(node.now, &mut Vec::new());
    assert_eq!((node.names("t-0", ".log").len(), node.names("", "checkpoint").len()), (1, 0));

    logs[0].truncate_to(Offset(2), node.now).unwrap();
    node.maintain();
    node.disk.lose_power();
    let log = &node.try_restart().unwrap()[0];
    assert_eq!((log.failure(), offsets(log)), (None, vec![1]));
}

#[test]
fn a_deleted_log_gives_its_name_to_its_successor() {
    let mut node = Node::new();
    let old = node.log(0, LogConfig::default());
    node.fill(&old, 2, 5000);
    node.dir.delete(&old);
    let new = node.dir.create_log("t", partition(2, 0), Arc::default());
    node.fill(&new, 1, 6000);
    assert_eq!(node.read_file(&part(0, "log")).len(), 6000);
    assert!(node.names("", ".deleted").is_empty());
    assert_eq!(node.restart().partition(), partition(2, 0));
}

#[test]
fn a_log_that_nobody_deleted_survives_a_namesake() {
    let mut node = Node::new();
    node.fill(&node.log(0, LogConfig::default()), 2, 5000);
    node.fill(&node.dir.create_log("t", partition(2, 0), Arc::default()), 3, 5000);
    node.dir.close().unwrap();
    let logs = node.try_restart().unwrap();
    assert_eq!(logs.iter().map(offsets).collect::<Vec<_>>(), [run(0..2), run(0..3)]);
}
