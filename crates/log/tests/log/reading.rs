//! What reads return, and what they cost.

use klamm_log::{Chunk, DataDirConfig, FileRange, Log, LogConfig, ReadError, ReadLimits};
use klamm_wire::Offset;

use crate::support::*;

fn file_range(log: &Log) -> Option<FileRange> {
    match log.read(Offset(0), EVERYTHING).unwrap().chunks.remove(0) {
        Chunk::File(range) => Some(range),
        Chunk::Memory(_) => None,
    }
}

#[test]
fn a_reader_near_the_end_never_touches_the_disk() {
    let node = Node::new();
    let log = node.log(0, LogConfig::default());
    let read_before = node.disk.bytes_read();
    for (offset, size) in (0..700).zip([200, 200, 9000, 3000].into_iter().cycle()) {
        node.fill(&log, 1, size);
        let fetched = log.try_read(Offset(offset), EVERYTHING).unwrap().unwrap();
        assert_eq!((fetched.bytes, fetched.next), (size, Offset(offset + 1)));
    }
    assert!(log.try_read(Offset(0), EVERYTHING).unwrap().is_none());
    assert_eq!(node.disk.bytes_read(), read_before);
}

#[test]
fn limits_cut_between_batches_whether_they_are_recent_or_not() {
    let mut node = Node::new();
    let mut log = node.log(0, LogConfig::default());
    for batch in 0..100 {
        node.append(&log, idempotent(1, 0, 3 * batch, 3));
    }
    let size = idempotent(1, 0, 0, 3).size();
    for _ in ["recent", "in the index"] {
        let read = |upto, max_bytes, at_least_one| {
            let limits = ReadLimits { upto: Offset(upto), max_bytes, at_least_one };
            let (seen, next) = read_once(&log, Offset(151), limits).unwrap();
            (seen.first().map(|batch| batch.header.base_offset.0), next.0)
        };
        assert_eq!(read(300, 1, true), (Some(150), 153));
        assert_eq!(read(300, size - 1, false), (None, 151));
        assert_eq!(read(300, 45 * size - 1, false), (Some(150), 282));
        assert_eq!(read(290, usize::MAX, true), (Some(150), 288));
        assert_eq!(read(152, usize::MAX, true), (None, 151));
        assert_eq!(log.read(Offset(300), EVERYTHING).unwrap().bytes, 0);
        let beyond = log.read(Offset(301), EVERYTHING).unwrap_err();
        assert_eq!(beyond, ReadError::OutOfRange { start: Offset(0), end: Offset(300) });
        node.dir.close().unwrap();
        log = node.restart();
    }
}

#[test]
fn a_file_range_outlives_retention_but_not_truncation() {
    let node = Node::new();
    let log = node.log(0, segments_of(60_000));
    node.fill(&log, 4, 30_000);
    let range = file_range(&log).unwrap();
    log.advance_start(Offset(2)).unwrap();
    assert_eq!(node.names("t-0", ".log").len(), 1);
    assert_eq!(range.read().unwrap().len(), 60_000);

    assert!(!range.is_void());
    log.truncate_to(Offset(3), node.now).unwrap();
    assert!(range.is_void() && range.read().is_err());
}

#[test]
fn readers_who_hold_too_many_files_are_given_copies() {
    let node = Node::with(DataDirConfig { open_files_max: 4, ..DataDirConfig::default() });
    let logs: Vec<_> = (0..30).map(|index| node.log(index, LogConfig::default())).collect();
    logs.iter().for_each(|log| node.fill(log, 1, 30_000));
    let held: Vec<_> = logs.iter().filter_map(file_range).collect();
    assert!((1..=6).contains(&held.len()), "{} files are held", held.len());
}

#[test]
fn a_wrong_index_entry_only_costs_time() {
    let mut node = Node::new();
    let log = node.log(0, segments_of(50_000));
    node.fill(&log, 11, 5000);
    node.dir.close().unwrap();
    node.edit_file(&part(0, "index"), |index| index[4 * 8 + 7] ^= 1);
    let (seen, _) = read_once(&node.restart(), Offset(5), EVERYTHING).unwrap();
    assert_eq!((seen[0].header.base_offset, seen.len()), (Offset(5), 5));
}
