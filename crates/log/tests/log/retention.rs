//! Retention by time and by size.

use klamm_log::LogConfig;
use klamm_wire::{Offset, Timestamp};

use crate::support::*;

const ALL: Offset = Offset(i64::MAX);

fn keeping_ms(millis: i64) -> LogConfig {
    LogConfig { retention_ms: Some(millis), ..segments_of(1000) }
}

#[test]
fn old_segments_go_but_only_below_the_high_watermark() {
    let mut node = Node::new();
    let log = node.log(0, keeping_ms(100));
    node.fill(&log, 10, 200);
    node.pass(100);
    node.fill(&log, 1, 200);
    assert_eq!(log.apply_retention(node.now, ALL), Ok(Offset(0)));
    node.pass(1);
    assert_eq!(log.apply_retention(node.now, Offset(9)), Ok(Offset(5)));
    assert_eq!(log.apply_retention(node.now, ALL), Ok(Offset(10)));
    assert!(node.names("t-0", "").iter().all(|name| name.as_str() >= "00000000000000000010"));
}

#[test]
fn an_idle_log_is_emptied_whatever_its_timestamps_say() {
    for timestamp in [START.wall, Timestamp(i64::MAX), Timestamp::NONE] {
        let mut node = Node::new();
        let log = node.log(0, keeping_ms(100));
        node.append(&log, sized(200, timestamp));
        assert_eq!(log.apply_retention(node.now, ALL), Ok(Offset(0)));
        node.pass(101);
        assert_eq!(log.apply_retention(node.now, ALL), Ok(Offset(1)));
        assert_eq!(log.size_bytes(), 0);
        let log = node.cut_power();
        assert_eq!(node.append(&log, small()).base, Offset(1));
    }
}

#[test]
fn retention_bytes_is_a_floor() {
    let node = Node::new();
    let log = node.log(0, LogConfig { retention_bytes: Some(1400), ..segments_of(1000) });
    node.fill(&log, 16, 200);
    assert_eq!(log.apply_retention(node.now, ALL), Ok(Offset(5)));
    node.fill(&log, 1, 200);
    assert_eq!(log.apply_retention(node.now, ALL), Ok(Offset(10)));
    assert_eq!(log.size_bytes(), 1400);
}

#[test]
fn a_log_that_is_only_compacted_is_never_touched() {
    let mut node = Node::new();
    let config =
        LogConfig { delete: false, compact: true, retention_bytes: Some(0), ..keeping_ms(0) };
    let log = node.log(0, config);
    node.fill(&log, 12, 200);
    node.pass(1000);
    assert_eq!(log.apply_retention(node.now, ALL), Ok(Offset(0)));
    assert_eq!(offsets(&log), run(0..12));
}

#[test]
fn a_new_start_is_durable_when_it_is_given() {
    let mut node = Node::new();
    let log = node.log(0, LogConfig::default());
    node.fill(&log, 4, 5000);
    assert_eq!(log.advance_start(Offset(3)), Ok(Offset(3)));
    assert_eq!(offsets(&node.cut_power()), [3]);
    node.checkpoint();
    assert_eq!(offsets(&node.cut_power()), [3]);
}
