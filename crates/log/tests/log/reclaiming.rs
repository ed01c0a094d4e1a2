//! Freeing the space below a log's start.

use klamm_log::{Effort, Log, LogConfig, Operation};
use klamm_wire::Offset;

use crate::support::*;

const ANY: Effort = Effort { freed_bytes_min: 0, copied_bytes_max: u64::MAX };

fn trim(node: &Node, log: &Log, start: i64, effort: Effort) -> u64 {
    log.advance_start(Offset(start)).unwrap();
    log.reclaim(node.now, effort).unwrap();
    log.size_bytes()
}

#[test]
fn the_last_segment_shrinks_to_what_remains_and_then_goes() {
    let mut node = Node::new();
    let log = node.log(0, LogConfig::default());
    node.fill(&log, 10, 5000);
    assert_eq!(trim(&node, &log, 6, ANY), 20_000);
    assert_eq!(node.names("t-0", ".log"), [6, 10].map(|base| format!("{base:020}.log")));
    assert_eq!(node.read_file(&part(6, "log")).len(), 20_000);

    let log = node.cut_power();
    assert_eq!(offsets(&log), run(6..10));
    node.fill(&log, 2, 200);
    assert_eq!(trim(&node, &log, 12, ANY), 0);
    assert_eq!(node.names("t-0", ".log"), [format!("{:020}.log", 12)]);
    let log = node.cut_power();
    assert_eq!(node.append(&log, small()).base, Offset(12));
}

#[test]
fn much_is_not_copied_to_free_little() {
    let node = Node::new();
    let log = node.log(0, LogConfig::default());
    node.fill(&log, 12, 5000);
    assert_eq!(trim(&node, &log, 2, ANY), 60_000);
    assert_eq!(trim(&node, &log, 3, Effort { freed_bytes_min: 15_001, ..ANY }), 60_000);
    assert_eq!(trim(&node, &log, 3, Effort { copied_bytes_max: 44_999, ..ANY }), 60_000);
    assert_eq!(node.names("t-0", ".log").len(), 1, "nor is the segment sealed");
    assert_eq!(trim(&node, &log, 3, ANY), 45_000);
}

#[test]
fn a_producer_whose_batches_went_is_still_known_after_a_truncation() {
    let mut node = Node::new();
    let log = node.log(0, LogConfig::default());
    node.append(&log, idempotent(7, 0, 0, 3));
    node.fill(&log, 6, 5000);
    assert_eq!(trim(&node, &log, 6, ANY), 15_000);
    log.truncate_to(Offset(8), node.now).unwrap();
    let log = node.cut_power();
    assert!(node.append(&log, idempotent(7, 0, 0, 3)).duplicate);
}

#[test]
fn a_full_disk_leaves_the_log_as_it_was() {
    for write in 0.. {
        let node = Node::new();
        let log = node.log(0, LogConfig::default());
        node.fill(&log, 10, 5000);
        log.advance_start(Offset(6)).unwrap();
        node.disk.fail_at(Some(Operation::Write), write, std::io::ErrorKind::StorageFull.into());
        if log.reclaim(node.now, ANY).is_ok() {
            assert!(write > 2);
            break;
        }
        assert_eq!(offsets(&log), run(6..10));
        assert_eq!(node.names("t-0", ".tmp"), [""; 0]);
        assert_eq!(trim(&node, &log, 6, ANY), 20_000);
    }
}

#[test]
fn a_power_cut_at_any_step_keeps_exactly_what_remains() {
    for step in 0.. {
        let mut node = Node::new();
        let log = node.log(0, LogConfig::default());
        node.append(&log, idempotent(7, 0, 0, 1));
        node.fill(&log, 9, 5000);
        node.checkpoint();
        log.advance_start(Offset(6)).unwrap();
        node.disk.crash_at(None, step);
        if log.reclaim(node.now, ANY).is_ok() {
            assert!(step > 20);
            break;
        }
        let log = node.cut_power();
        assert_eq!(offsets(&log), run(6..10), "step {step}");
        assert!(node.append(&log, idempotent(7, 0, 0, 1)).duplicate, "step {step}");
        assert_eq!(trim(&node, &log, 6, ANY), 20_000, "step {step}");
    }
}
