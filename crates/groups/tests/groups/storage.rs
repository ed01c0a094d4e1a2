//! The bytes in `__consumer_offsets`, and what is kept in memory.

use bytes::Bytes;
use klamm_coordinator::{BadRecord, Record, StateMachine, Versioned};
use klamm_groups::GroupCoordinator;
use klamm_wire::Message;

use crate::node::{Node, settings};
use crate::requests::Consumer;

fn last_record(node: &Node) -> (Vec<u8>, Vec<u8>) {
    let mut records = node.log.batches.last().unwrap().records();
    let record = records.next_record().unwrap().unwrap();
    (record.key.unwrap().into(), record.value.unwrap().into())
}

#[test]
fn an_offset_is_stored_as_kafka_stores_it() {
    let mut node = Node::new();
    node.commit(&Consumer::new(), "orders", 7);
    let (key, value) = last_record(&node);
    assert_eq!(key, b"\0\x01\0\x07billing\0\x06orders\0\0\0\0");
    let topic_id = node.image.topic_named("orders").unwrap().id.0.0;
    let expected = [
        &4_i16.to_be_bytes()[..],
        &7_i64.to_be_bytes(),
        &(-1_i32).to_be_bytes(), // No leader epoch.
        &[1],                    // Empty metadata.
        &node.now.wall.0.to_be_bytes(),
        &[1, 0, 16], // One tagged field: tag 0, of 16 bytes.
        &topic_id.to_be_bytes(),
    ];
    assert_eq!(value, expected.concat());
}

#[test]
fn an_empty_group_is_stored_as_kafka_stores_it() {
    let mut node = Node::new();
    let [ada] = node.form([Consumer::new()]);
    node.leave(&[ada.identity()]);
    let (key, value) = last_record(&node);
    assert_eq!(key, b"\0\x02\0\x07billing");
    let expected = [
        &b"\0\x03\0\x08consumer"[..],
        &2_i32.to_be_bytes(),
        &[0xff; 4], // No protocol and no leader.
        &node.now.wall.0.to_be_bytes(),
        &[0; 4], // No members.
    ];
    assert_eq!(value, expected.concat());
}

#[test]
fn an_unknown_record_type_is_passed_over_but_an_unknown_layout_is_not() {
    let mut groups = GroupCoordinator::new(settings(), 0, Default::default());
    let record = |record_type, version| Record {
        key: Versioned { version: record_type, body: Bytes::from_static(b"\0\x01g") },
        value: Some(Versioned { version, body: Bytes::new() }),
    };
    assert!(groups.replay(record(99, 0)).is_ok());
    assert!(matches!(groups.replay(record(2, 99)), Err(BadRecord::UnknownVersion(99))));
    assert!(matches!(groups.replay(record(2, 3)), Err(BadRecord::Malformed(_))));
}

/// Passes `send` a copy of `request` that shares a frame, and checks that none of it is kept.
pub(crate) fn assert_frame_is_released<M: Message>(
    request: &M,
    version: i16,
    send: impl FnOnce(M),
) {
    let frame = Bytes::from(request.to_bytes(version).to_vec());
    send(M::from_bytes(frame.clone(), version).unwrap());
    assert!(frame.is_unique(), "part of this is still shared: {request:?}");
}

#[test]
fn no_request_frame_is_kept() {
    let (mut node, mut ada) = (Node::new(), Consumer::named("ada"));
    assert_frame_is_released(&ada.join.clone(), 9, |join| {
        let call = node.send_join(&Consumer { join, ..ada.clone() });
        node.joined(call, &mut ada);
    });
    assert_frame_is_released(&ada.sync_request(), 5, |sync| _ = node.send_sync(&sync));
    assert_frame_is_released(&ada.commit_request("orders", 1), 9, |commit| {
        node.send_commit(9, &commit);
    });
    assert_eq!((node.state(), node.offsets().len()), ("Stable 1".into(), 1));
}
