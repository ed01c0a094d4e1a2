//! The bytes of a consumer group in `__consumer_offsets`.

use std::collections::BTreeMap;

use super::readers::Reader;
use crate::node::{MemoryLog, Node};
use crate::storage::assert_frame_is_released;

/// The expected bytes are those that Kafka 4.4 wrote for such a member.
#[test]
fn a_group_is_stored_as_kafka_stores_it() {
    let mut node = Node::new();
    node.beat(&mut Reader::new("a"));
    let stored: BTreeMap<_, _> = node.log.records().into_iter().collect();
    let value = |key: &[u8]| stored[key].clone().unwrap();
    let orders = node.image.topic_named("orders").unwrap().id.0.0.to_be_bytes();
    let partitions = [&b"\x02"[..], &orders, b"\x04\0\0\0\0\0\0\0\x01\0\0\0\x02"].concat();

    assert_eq!(stored.len(), 5);
    assert_eq!(value(b"\0\x03\0\x07billing")[..9], *b"\0\0\0\0\0\x02\x01\0\x08");
    // The last four bytes are one tagged field, which says that the member is not classic.
    let profile = b"\0\0\0\0\x04app\x0a/10.0.0.2\x02\x07orders\x01\0\0\xea\x60\0\x01\0\x01\0";
    assert_eq!(value(b"\0\x05\0\x07billing\0\x01a"), profile);
    let assignment = [&b"\0\0\0\0\0\x02\x01\0\x08"[..], &node.now.wall.0.to_be_bytes()];
    assert_eq!(value(b"\0\x06\0\x07billing"), assignment.concat());
    assert_eq!(value(b"\0\x07\0\x07billing\0\x01a"), [b"\0\0", &*partitions, b"\0\0"].concat());
    let epochs = b"\x01\0\x0d\x04\0\0\0\x02\0\0\0\x02\0\0\0\x02";
    let holding = [&b"\0\0\0\0\0\x02\0\0\0\0\0"[..], &partitions, epochs, b"\x01\0"];
    assert_eq!(value(b"\0\x08\0\x07billing\0\x01a"), holding.concat());
}

#[test]
fn an_assignment_larger_than_a_batch_is_stored_in_several() {
    let mut node = Node::new();
    let mut readers: Vec<_> = (0..300).map(|it| Reader::new(&format!("reader-{it}"))).collect();
    readers.iter_mut().for_each(|reader| _ = node.beat(reader));
    node.grow_topic("orders", 2997);
    node.publish();
    let before = node.log.batches.len();
    node.beat(&mut readers[0]);
    assert!(node.log.batches.len() > before + 2);
    assert!(node.log.batches.iter().all(|batch| batch.size() <= MemoryLog::BATCH_BYTES_MAX));

    node.restart();
    readers.iter_mut().for_each(|reader| _ = node.beat(reader));
    assert!(readers.iter().all(|reader| reader.owned.len() == 10));
}

#[test]
fn no_request_frame_is_kept() {
    let mut node = Node::new();
    let mut ada = Reader::new("a").instance("ada").matching("ref.*").reading(&["orders"]);
    ada.request.rack_id = Some("east".into());
    assert_frame_is_released(&ada.full_request(), 1, |request| _ = node.send_beat(&request));
    assert_eq!(node.standing(), "Stable 1 at 2");
}
