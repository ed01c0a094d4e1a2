//! What a round may use: memory, reads, writes and free space.

use klamm_log::{DataDirConfig, Operation};

use super::*;

const LARGE: usize = 300_000;

fn put_large(node: &mut Node, log: &Log, keys: &[&str]) {
    let value = "v".repeat(LARGE);
    let records: Vec<_> = keys.iter().map(|&key| (key, Some(&*value))).collect();
    put(node, log, &records);
}

/// A segment for each of `keys`, two of which do not fit in one.
fn large_segments(node: &mut Node, keys: &[&str]) -> Log {
    let log = node.log(0, LogConfig { segment_bytes: 2 * LARGE as u32, ..compacted() });
    keys.iter().for_each(|key| put_large(node, &log, &[key]));
    log
}

#[test]
fn a_batch_with_more_keys_than_fit_in_memory_takes_more_rounds() {
    let mut node = Node::new();
    let log = node.log(0, compacted());
    let keys: Vec<_> = (0..100).map(|key| key.to_string()).collect();
    let records: Vec<_> = keys.iter().map(|key| (key.as_str(), Some("v"))).collect();
    for _ in 0..3 {
        put(&mut node, &log, &records);
    }
    let mut reached = vec![Offset(0)];
    while log.compaction_need(node.now, ALL).is_some() {
        let done = compact(&node, &log, ALL, 256);
        assert_eq!(done.is_partial, done.cleaned_to < Offset(200));
        reached.push(done.cleaned_to);
    }
    assert!(reached.windows(2).all(|pair| (1..=256 / 16).contains(&(pair[1] - pair[0]))));
    assert_eq!((reached.pop(), offsets(&log)), (Some(Offset(200)), run(100..300)));
}

#[test]
fn a_segment_that_loses_all_is_read_once_and_one_that_loses_nothing_is_not_written() {
    let mut node = Node::new();
    let log = large_segments(&mut node, &["a", "a", "a", "a", "b", "z"]);
    let before = node.disk.bytes_read();
    let done = compact(&node, &log, ALL, ROOMY);
    assert_eq!((node.disk.bytes_read() - before) as usize / LARGE, 5 + 2);
    assert_eq!(offsets(&log), [3, 4, 5]);
    assert_eq!(done.bytes_after as usize / LARGE, 1);

    node.checkpoint();
    let writes = node.disk.count(Operation::Write);
    assert_eq!(compact(&node, &log, ALL, ROOMY).bytes_before, 0);
    assert_eq!(node.disk.count(Operation::Write), writes);
}

#[test]
fn the_throttle_hears_of_every_read_and_write_however_small_the_log() {
    for value in ["v".to_owned(), "v".repeat(LARGE)] {
        let mut node = Node::new();
        let log = node.log(0, compacted());
        put(&mut node, &log, &[("a", Some(&value)), ("a", Some(&value))]);
        let size = log.size_bytes();
        put(&mut node, &log, &[("z", Some("v"))]);
        let mut paced = 0;
        let mut pace = |bytes| {
            paced += bytes as u64;
            ControlFlow::Continue(())
        };
        let done = log.compact(node.now, ALL, ROOMY, &mut pace).unwrap();
        assert!(done.bytes_after > size / 3);
        assert_eq!(paced, 2 * size + done.bytes_after);
    }
}

#[test]
fn a_disk_that_is_nearly_full_is_cleared_from_wherever_that_takes_least() {
    const RESERVE: u64 = 400_000;
    let mut node = Node::with(DataDirConfig { reserve_bytes: RESERVE, ..Default::default() });
    let log = node.log(0, compacted());
    for keys in [&["kept", "a"][..], &["b"], &["a", "b"], &["z"]] {
        put_large(&mut node, &log, keys);
    }
    node.checkpoint();
    node.disk.set_free_bytes(RESERVE / 4 + LARGE as u64 / 2);
    let refusal = try_compact(&node, &log, ROOMY).unwrap_err();
    assert!(matches!(refusal, StorageError::DiskFull { .. }), "{refusal}");
    assert!(node.names("t-0", ".tmp").is_empty());

    for _ in 0..2 {
        node.pass(60_000);
        try_compact(&node, &log, ROOMY).ok();
    }
    assert_eq!((offsets(&log), log.cleaned_to()), (vec![0, 3, 4, 5], Offset(5)));
}

#[test]
fn a_log_that_cannot_be_compacted_is_tried_ever_more_rarely_and_holds_up_no_other() {
    let mut node = Node::new();
    let (stuck, other) = (node.log(0, compacted()), node.log(1, compacted()));
    for log in [&stuck, &other] {
        put(&mut node, log, &[("a", Some("1")), ("a", Some("2"))]);
        put(&mut node, log, &[("z", Some("v"))]);
    }
    let mut tries = Vec::new();
    for second in 0..100 {
        if stuck.compaction_need(node.now, ALL).is_some() {
            node.disk.fail_at(Some(Operation::Write), 0, std::io::ErrorKind::StorageFull.into());
            assert!(matches!(try_compact(&node, &stuck, ROOMY), Err(StorageError::Unavailable(_))));
            tries.push(second);
            compact_alone(&node, &other);
        }
        node.pass(1000);
    }
    assert_eq!(tries, [0, 5, 15, 35, 75]);
    assert_eq!((offsets(&stuck), offsets(&other)), (run(0..3), run(1..3)));

    put(&mut node, &stuck, &[("z", Some("v"))]);
    compact_alone(&node, &stuck);
    assert_eq!(offsets(&stuck), [1, 2, 3]);
}

#[test]
fn damage_stops_one_log_and_is_never_given_a_new_checksum() {
    let mut node = Node::new();
    let (damaged, other) = (node.log(0, compacted()), node.log(1, compacted()));
    for log in [&damaged, &other] {
        put(&mut node, log, &[("a", Some("1")), ("a", Some("2"))]);
        put(&mut node, log, &[("z", Some("v"))]);
    }
    node.edit_file(&part(0, "log"), |bytes| *bytes.iter_mut().nth_back(1).unwrap() ^= 1);
    let before = node.read_file(&part(0, "log"));
    let failure = try_compact(&node, &damaged, ROOMY).unwrap_err().to_string();
    assert!(failure.contains("partition 0 of \"t\"") && failure.contains("0.log"), "{failure}");
    assert_eq!(damaged.compaction_need(node.now, ALL), None);
    assert_eq!(node.read_file(&part(0, "log")), before);
    compact_alone(&node, &other);
    assert_eq!(offsets(&other), [1, 2]);
}
