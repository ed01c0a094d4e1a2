//! Batches as real producers sent them: Java 4.4, librdkafka 2.16 and kafka-python 3.0, each with
//! every codec. Each file in `captured/` holds the three records that `expected` describes.

use bytes::Bytes;
use klamm_records::{
    BatchBuilder, BatchView, Compression, HEADER_BYTES, Header, Rules, partition_for_key,
};
use klamm_wire::{LeaderEpoch, Offset};

use crate::support::{NOW, Owned, accept, read};

const CLIENTS: [&str; 3] = ["java", "librdkafka", "kafka-python"];

fn load(client: &str, compression: Compression) -> Bytes {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/records/captured");
    std::fs::read(format!("{directory}/{client}.{compression}")).unwrap().into()
}

pub(crate) fn all() -> impl Iterator<Item = (String, Bytes)> {
    CLIENTS.into_iter().flat_map(|client| {
        Compression::ALL.map(|codec| (format!("{client}.{codec}"), load(client, codec)))
    })
}

fn expected(client: &str, compression: Compression) -> Vec<Owned> {
    let record = |offset, after_now_ms, key: Option<&str>, value: Option<&str>| Owned {
        offset,
        after_now_ms,
        key: key.map(Vec::from),
        value: value.map(Vec::from),
        headers: Vec::new(),
    };
    // kafka-python cannot send a null header.
    let null = (client == "kafka-python").then(Vec::new);
    let headers = vec![("h".into(), Some("v".into())), ("n".into(), null)];
    // Long enough to span the blocks of every codec that has them.
    let digits = "0123456789".repeat(if compression == Compression::None { 8 } else { 8000 });
    vec![
        Owned { headers, ..record(0, 0, Some("k1"), Some("hello")) },
        record(1, 5, None, Some(&digits)),
        record(2, -3, Some(""), None),
    ]
}

fn build_as_java_did(compression: Compression) -> Bytes {
    let mut builder = BatchBuilder::new(compression);
    for Owned { after_now_ms, key, value, headers, .. } in expected("java", compression) {
        let headers = headers.iter().map(|(key, value)| Header { key, value: value.as_deref() });
        let headers: Vec<_> = headers.collect();
        builder.push(NOW.plus_millis(after_now_ms), key.as_deref(), value.as_deref(), &headers);
    }
    let java = *BatchView::parse(&load("java", compression)).unwrap().header();
    builder.set_producer(java.producer_id.unwrap(), java.producer_epoch, java.base_sequence);
    builder.build().to_bytes()
}

#[test]
fn every_client_and_codec_is_accepted_without_a_copy_and_read_back() {
    for client in CLIENTS {
        for compression in Compression::ALL {
            let bytes = load(client, compression);
            let mut batch = accept(&bytes, &Rules::default());
            batch.stamp(Offset(0), LeaderEpoch(7));
            assert_eq!(batch.header().attributes.compression(), compression);
            assert_eq!(batch.header().max_timestamp, NOW.plus_millis(5));
            assert_eq!(batch.slices()[1].as_ptr(), bytes[HEADER_BYTES..].as_ptr());
            assert!(read(batch.view()) == expected(client, compression), "{client} {compression}");
        }
    }
}

#[test]
fn an_uncompressed_batch_is_built_byte_for_byte_as_java_builds_it() {
    assert_eq!(build_as_java_did(Compression::None), load("java", Compression::None));
}

#[test]
fn snappy_and_lz4_are_framed_as_java_frames_them() {
    for (compression, framing_bytes) in [(Compression::Snappy, 16), (Compression::Lz4, 7)] {
        let framing = HEADER_BYTES..HEADER_BYTES + framing_bytes;
        let (ours, java) = (build_as_java_did(compression), load("java", compression));
        assert_eq!(ours[framing.clone()], java[framing]);
    }
}

#[test]
fn keys_go_to_the_partitions_that_java_chooses() {
    let keys = ["", "a", "ab", "abc", "abcd", "order-17", "customer-123456", "ünïcödé"];
    let java = [645_856, 100_772, 154_486, 468_670, 831_631, 314_257, 575_450, 420_712];
    assert_eq!(keys.map(|key| partition_for_key(key.as_bytes(), 1_000_003)), java);
}
