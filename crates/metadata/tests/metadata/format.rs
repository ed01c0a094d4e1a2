//! The stored form. These bytes are on users' disks: add cases, and never change one.

use klamm_metadata::{
    Broker, Change, ConfigScope, Endpoint, Entry, FormatError, Image, ImageVersion, Origin,
    Overrides, Partition, Record,
};
use klamm_wire::{BrokerEpoch, NodeId, PartitionEpoch, ProducerId, Timestamp, Uuid};

use crate::{commit, create, delete, id, led_in, partitions};

const ENTRY: &str = "\
    080110071ab6020a06557365723a6112075b3a3a315d3a321a016320e8072a030a01632a281226080110021a0172\
    22090a014c1201681884472a100000000000000000000000000000000930012a171a150a10000000000000000000\
    000000000000011201742a3d223b0a100000000000000000000000000000000112270a0200011000180320042a01\
    003210000000000000000000000000000000093a010042010548012a3a22380a1000000000000000000000000000\
    00000112240a0102180320042a01003210000000000000000000000000000000093a010042010548012a192a170a\
    100000000000000000000000000000000212036f6c642a0a32081a060a016b1201762a0c320a08001a060a016b12\
    01762a1c321a1210000000000000000000000000000000011a060a016b1201762a0738808080808020";
const SNAPSHOT: &str = "\
    080110011a030a01631a07388080808080201a281226080110021a017222090a014c1201681884472a1000000000\
    00000000000000000000000930011a192a170a100000000000000000000000000000000212036f6c641a0a32081a\
    060a016b1201761a0c320a08001a060a016b1201761a171a150a1000000000000000000000000000000001120174\
    1a6322610a100000000000000000000000000000000112240a0102180320042a0100321000000000000000000000\
    0000000000093a0100420105480112270a0200011000180320042a01003210000000000000000000000000000000\
    093a010042010548011a1c321a1210000000000000000000000000000000011a060a016b120176";

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Every kind of record, with every field set.
fn records() -> Vec<Record> {
    let set =
        |scope| Record::Overrides { scope, overrides: Overrides::from([("k".into(), "v".into())]) };
    let broker = Broker {
        id: NodeId(1),
        epoch: BrokerEpoch(2),
        rack: Some("r".into()),
        endpoints: vec![Endpoint { listener: "L".into(), host: "h".into(), port: 9092 }],
        directories: vec![Uuid(9)],
        fenced: true,
    };
    let state =
        Partition { partition_epoch: PartitionEpoch(4), eligible: vec![NodeId(5)], ..led_in(3) };
    vec![
        Record::ClusterId("c".into()),
        Record::Broker(broker),
        create(1, "t"),
        partitions(1, 0..2, &state),
        partitions(1, [2], &Partition { leader: None, ..state }),
        delete(2, "old"),
        set(ConfigScope::Cluster),
        set(ConfigScope::Broker(NodeId(0))),
        set(ConfigScope::Topic(id(1))),
        Record::NextProducerId(ProducerId(1 << 40)),
    ]
}

fn entry() -> Entry {
    let (principal, address, client_id) = ("User:a".into(), "[::1]:2".into(), "c".into());
    let origin = Origin { principal, address, client_id, at: Timestamp(1000) };
    Entry { decided_on: ImageVersion(7), changes: vec![Change { origin, records: records() }] }
}

#[test]
fn an_entry_in_format_1() {
    assert_eq!(hex(&entry().to_bytes()), ENTRY);
    assert_eq!(Entry::from_bytes(&entry().to_bytes()), Ok(entry()));
}

#[test]
fn a_snapshot_in_format_1() {
    let mut image = Image::default();
    commit(&mut image, records());
    assert_eq!(hex(&image.to_bytes()), SNAPSHOT);
    assert_eq!(Image::from_bytes(&image.to_bytes()), Ok(image));
}

#[test]
fn a_newer_format_is_named_even_if_its_fields_have_changed() {
    let format_2_with_text_in_field_2 = [0x08, 2, 0x12, 1, b'x'];
    assert_eq!(Entry::from_bytes(&format_2_with_text_in_field_2), Err(FormatError::Newer(2)));
    assert_eq!(Image::from_bytes(&format_2_with_text_in_field_2), Err(FormatError::Newer(2)));
}

#[test]
fn a_record_of_an_unknown_kind_is_not_skipped() {
    let snapshot_with_kind_15 = [0x08, 1, 0x1a, 2, 0x78, 1];
    let error = Image::from_bytes(&snapshot_with_kind_15);
    assert_eq!(error, Err(FormatError::Invalid("kind of record")));
}
