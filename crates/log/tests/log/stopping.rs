//! What one process leaves for the next besides records: its epoch, and the high watermarks.

use klamm_log::{Disk, LogConfig};
use klamm_wire::{BrokerEpoch, Offset};

use crate::support::*;

const EPOCH: Option<BrokerEpoch> = Some(BrokerEpoch(9));

fn stopped() -> Node {
    let node = Node::new();
    node.fill(&node.log(0, segments_of(400)), 5, 200);
    node.dir.close_in_epoch(EPOCH).unwrap();
    node
}

#[test]
fn a_clean_stop_counts_for_one_start_even_if_that_writes_nothing() {
    let mut node = stopped();
    node.cut_power();
    assert_eq!(node.dir.clean_epoch(), EPOCH);
    node.cut_power();
    assert_eq!(node.dir.clean_epoch(), None);
}

#[test]
fn a_stop_is_no_longer_clean_once_anything_is_missing() {
    let losses: [fn(&Node); 4] = [
        |node| node.disk.remove_dir_all(&path("t-0")).unwrap(),
        |node| node.disk.remove_file(&path(&part(0, "log"))).unwrap(),
        |node| node.edit_file(&part(4, "log"), |bytes| bytes.truncate(100)),
        |node| node.disk.remove_file(&path("checkpoint")).unwrap(),
    ];
    for (number, lose) in losses.into_iter().enumerate() {
        let mut node = stopped();
        lose(&node);
        node.restart();
        assert_eq!(node.dir.clean_epoch(), None, "loss {number}");
    }
}

#[test]
fn the_high_watermark_comes_back_from_the_last_checkpoint() {
    let mut node = Node::new();
    let log = node.log(0, durable());
    node.fill(&log, 5, 200);
    log.note_high_watermark(Offset(3));
    node.checkpoint();
    log.note_high_watermark(Offset(4));
    let log = node.cut_power();
    assert_eq!(log.high_watermark(), Offset(3));

    log.note_high_watermark(Offset(5));
    node.dir.close().unwrap();
    assert_eq!(node.cut_power().high_watermark(), Offset(5));
}

#[test]
fn records_that_replace_committed_ones_do_not_inherit_their_high_watermark() {
    for empties in [false, true] {
        let mut node = Node::new();
        let log = node.log(0, LogConfig::default());
        node.fill(&log, 5, 200);
        log.note_high_watermark(Offset(5));
        node.checkpoint();
        if empties {
            log.reset(Offset(2)).unwrap();
        } else {
            log.truncate_to(Offset(2), node.now).unwrap();
        }
        node.fill(&log, 5, 200);
        assert_eq!(log.high_watermark(), Offset(2));
        assert_eq!(node.restart().high_watermark(), Offset(2));
    }
}
