//! What Produce stores, and what it refuses.

use klamm_records::{HEADER_BYTES, Header, TimestampType};
use klamm_wire::messages::produce::ProduceRequest;

use crate::support::*;

const ATTRIBUTES_AT: usize = 21;
const LAST_OFFSET_DELTA_AT: usize = 23;
const MAX_TIMESTAMP_AT: usize = 35;
const RECORD_COUNT_AT: usize = 57;

#[test]
fn batches_come_back_byte_for_byte_with_their_offset_and_leader_epoch() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    let epoch = client.leader_epoch(&topic);
    let headers = [Header { key: b"h", value: Some(b"v") }, Header { key: b"h", value: None }];
    for compression in Compression::ALL {
        let mut builder = BatchBuilder::new(compression);
        builder.push(now(), Some(b"key"), None, &headers).push(now(), None, Some(b""), &[]);
        let mut batch = builder.build();
        let offset = client.append(&topic, &batch.to_bytes());
        batch.stamp(klamm_wire::Offset(offset), klamm_wire::LeaderEpoch(epoch));
        assert_eq!(bytes_of(&client.fetch(&topic, offset)), batch.to_bytes(), "{compression}");
    }
}

#[test]
fn acks_may_be_1_but_not_2() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    for (acks, code, offset) in [(2, ErrorCode::INVALID_REQUIRED_ACKS, -1), (1, default(), 0)] {
        let request = ProduceRequest { acks, ..produce_request(&topic, &[(0, batch(&["x"]))]) };
        let response = produced(client.ask(&request));
        assert_eq!((response.error_code, response.base_offset), (code, offset));
    }
}

#[test]
fn each_bad_batch_gets_kafkas_code_and_stores_nothing() {
    const CORRUPT: ErrorCode = ErrorCode::CORRUPT_MESSAGE;
    const INVALID: ErrorCode = ErrorCode::INVALID_RECORD;
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    let sound = batch(&["a", "b"]);
    let with_byte =
        |at: usize, byte| Bytes::from([&sound[..at], &[byte], &sound[at + 1..]].concat());
    let counted = |count: i32| {
        let bytes = forged(&sound, RECORD_COUNT_AT, &count.to_be_bytes());
        forged(&bytes, LAST_OFFSET_DELTA_AT, &(count - 1).to_be_bytes())
    };
    for (what, bytes, code) in [
        ("no batch", Bytes::new(), INVALID),
        ("half a batch", sound.slice(..sound.len() - 1), INVALID),
        ("two batches", sound.repeat(2).into(), INVALID),
        ("a wrong checksum", with_byte(sound.len() - 2, b'c'), CORRUPT),
        ("a negative length", with_byte(8, 0xff), CORRUPT),
        ("a length beyond the request", with_byte(8, 0x7f), INVALID),
        ("an old format", with_byte(16, 1), INVALID),
        ("an unknown format", with_byte(16, 3), CORRUPT),
        ("a base offset", with_byte(7, 1), INVALID),
        ("a wrong last offset", forged(&sound, LAST_OFFSET_DELTA_AT, &[0, 0, 0, 5]), INVALID),
        ("no records", counted(0), INVALID),
        ("too few records", counted(3), INVALID),
        ("too many records", counted(1), INVALID),
        ("a record with a wrong length", forged(&sound, HEADER_BYTES, &[12]), INVALID),
        ("a control batch", forged(&sound, ATTRIBUTES_AT, &[0, 0x20]), INVALID),
        ("a negative sequence", client.producer().batch(-1, &["a"]), INVALID),
        ("too large", batch(&[&"x".repeat(1_048_588)]), ErrorCode::MESSAGE_TOO_LARGE),
    ] {
        assert_eq!(client.try_append(&topic, &bytes), Err(code), "{what}");
    }
    assert_eq!(client.append(&topic, &sound), 0);
}

#[test]
fn bytes_after_a_batch_are_dropped() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    let sound = batch(&["a"]);
    client.append(&topic, &[&sound[..], &sound[..30]].concat().into());
    assert_eq!(bytes_of(&client.fetch(&topic, 0)).len(), sound.len());
}

/// Kafka stores the first of these unchanged, and answers the others with an unknown error.
#[test]
fn skipping_offsets_and_data_that_does_not_decompress_are_invalid() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    let topic = client.topic(&[]);
    let sound = batch(&["a", "b"]);
    let skipping = forged(&sound, HEADER_BYTES + 3, &[10]);
    let mislabelled = (1..8).map(|codec| forged(&sound, ATTRIBUTES_AT, &[0, codec]));
    for bytes in [skipping].into_iter().chain(mislabelled) {
        assert_eq!(client.try_append(&topic, &bytes), Err(ErrorCode::INVALID_RECORD));
    }
}

#[test]
fn an_impossible_format_or_a_transaction_with_no_id_fails_every_partition() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.create_topic(&unique_name(), 2, &[]);
    let sound = batch(&["a"]);
    for (bad, code) in [
        (forged(&sound, 16, &[3]), ErrorCode::CORRUPT_MESSAGE),
        (
            forged(&sound, ATTRIBUTES_AT, &[0, 0x10]),
            ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
        ),
    ] {
        let request = produce_request(&topic, &[(0, sound.clone()), (1, bad)]);
        let partitions = only(client.ask(&request).responses).partition_responses;
        assert_eq!(Vec::from_iter(partitions.iter().map(|it| it.error_code)), [code, code]);
    }
    assert_eq!(client.offset_at(&topic, LATEST), 0);
}

#[test]
fn a_gap_in_a_sequence_is_refused_with_the_logs_start() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (topic, producer) = (client.topic(&[]), client.producer());
    client.append(&topic, &producer.batch(0, &["a", "b"]));
    client.delete_records(&topic, 1).unwrap();
    let response = client.produce(&topic, &producer.batch(5, &["c"]));
    assert_eq!(response.error_code, ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
    assert_eq!(response.log_start_offset, 1);
}

#[test]
fn partitions_of_one_request_fail_separately() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.create_topic(&unique_name(), 2, &[]);
    let batches = [(0, Bytes::new()), (1, batch(&["good"])), (2, batch(&["lost"]))];
    let response = only(client.ask(&produce_request(&topic, &batches)).responses);
    let mut outcomes: Vec<_> = response
        .partition_responses
        .iter()
        .map(|p| (p.index, p.error_code, p.base_offset))
        .collect();
    outcomes.sort();
    let expected = [
        (0, ErrorCode::INVALID_RECORD, -1),
        (1, ErrorCode::NONE, 0),
        (2, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, -1),
    ];
    assert_eq!(outcomes, expected);
}

#[test]
fn an_unknown_topic_is_refused_and_not_created() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = Topic::unknown();
    assert_eq!(client.try_append(&topic, &batch(&["x"])), Err(ErrorCode::UNKNOWN_TOPIC_ID));
    let by_name = client.ask_at(12, &produce_request(&topic, &[(0, batch(&["x"]))]));
    assert_eq!(produced(by_name).error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    assert_eq!(client.metadata(&topic.name).error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
}

#[test]
fn clients_cannot_write_to_the_offsets_topic() {
    let broker = Broker::any();
    let mut client = broker.connect();
    client.group();
    let metadata = client.metadata("__consumer_offsets");
    assert!(metadata.is_internal);
    let topic = Topic { name: metadata.name.unwrap(), id: metadata.topic_id };
    // With no key, the record would be refused even if the topic were not.
    assert_eq!(client.try_append(&topic, &batch(&["x"])), Err(ErrorCode::INVALID_TOPIC_EXCEPTION));
}

#[test]
fn zstd_needs_version_7() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    let request = produce_request(&topic, &[(0, batch_at(Compression::Zstd, &[now().0]))]);
    let code = produced(client.ask_at(6, &request)).error_code;
    assert_eq!(code, ErrorCode::UNSUPPORTED_COMPRESSION_TYPE);
    assert_eq!(produced(client.ask_at(7, &request)).base_offset, 0);
}

#[test]
fn bad_records_are_named_by_their_index() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[("cleanup.policy", "compact")]);
    let mut keyless = BatchBuilder::new(Compression::Lz4);
    keyless.push(now(), None, None, &[]).push(now(), Some(b""), None, &[]);
    keyless.push(now(), None, Some(b"value"), &[]);
    let (near, far) = (now().0 + 3_000_000, now().0 + 4_000_000);
    for (bytes, code) in [
        (keyless.build().to_bytes(), ErrorCode::INVALID_RECORD),
        (batch_at(Compression::None, &[far, near, far]), ErrorCode::INVALID_TIMESTAMP),
    ] {
        let response = client.produce(&topic, &bytes);
        assert_eq!((response.error_code, response.base_offset), (code, -1));
        assert!(response.error_message.is_some());
        assert!(response.record_errors.iter().map(|error| error.batch_index).eq([0, 2]));
        assert!(response.record_errors[0].batch_index_error_message.is_some());
    }
}

#[test]
fn a_topic_can_refuse_old_timestamps() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[("message.timestamp.before.max.ms", "600000")]);
    let mut append = |time| client.try_append(&topic, &batch_at(Compression::None, &[time]));
    assert_eq!(append(now().0 - 700_000), Err(ErrorCode::INVALID_TIMESTAMP));
    assert_eq!(append(now().0 - 300_000), Ok(0));
    assert_eq!(append(-1), Ok(1), "a record may have no timestamp");
}

#[test]
fn the_largest_timestamp_is_recomputed_over_deltas_of_64_bits() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    let times = [1, now().0, 2];
    for compression in [Compression::None, Compression::Snappy] {
        let bytes = forged(&batch_at(compression, &times), MAX_TIMESTAMP_AT, &[0xff; 8]);
        let response = client.produce(&topic, &bytes);
        assert_eq!(response.log_append_time_ms, -1);
        let stored = client.fetch(&topic, response.base_offset);
        assert_eq!(headers_of(&stored)[0].max_timestamp.0, times[1]);
        assert!(records_of(&stored).iter().map(|record| record.timestamp).eq(times));
    }
}

#[test]
fn log_append_time_is_reported_stored_and_the_brokers_alone() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[("message.timestamp.type", "LogAppendTime")]);
    let bytes = batch_at(Compression::Gzip, &[1, i64::MAX]);
    let before = now().0;
    let time = client.produce(&topic, &bytes).log_append_time_ms;
    assert!((before..=now().0).contains(&time));

    let stored = client.fetch(&topic, 0);
    assert_eq!(headers_of(&stored)[0].attributes.timestamp_type(), TimestampType::LogAppendTime);
    assert!(records_of(&stored).iter().map(|record| record.timestamp).eq([time, time]));

    let marked = forged(&batch(&["x"]), ATTRIBUTES_AT, &[0, 8]);
    assert_eq!(client.try_append(&topic, &marked), Err(ErrorCode::INVALID_TIMESTAMP));
    let create_time = client.topic(&[]);
    client.append(&create_time, &marked);
    let stored = headers_of(&client.fetch(&create_time, 0))[0];
    assert_eq!(stored.attributes.timestamp_type(), TimestampType::CreateTime);
}

#[test]
fn a_topics_own_codec_replaces_the_producers() {
    let broker = Broker::any();
    let mut client = broker.connect();
    for stored in Compression::ALL {
        let name = if stored == Compression::None { "uncompressed" } else { stored.name() };
        let topic = client.topic(&[("compression.type", name)]);
        for sent in Compression::ALL {
            client.append(&topic, &builder(sent, &[sent.name()]).build().to_bytes());
        }
        let partition = client.fetch(&topic, 0);
        assert_eq!(values_of(&partition), Compression::ALL.map(Compression::name));
        assert!(headers_of(&partition).iter().all(|h| h.attributes.compression() == stored));
    }
}

#[test]
fn max_message_bytes_counts_the_batch_as_sent_and_as_stored() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let sized = |compression, size| builder(compression, &[&"x".repeat(size)]).build().to_bytes();
    let limit = sized(Compression::None, 1000).len().to_string();
    let too_large = Err(ErrorCode::MESSAGE_TOO_LARGE);

    let topic = client.topic(&[("max.message.bytes", &limit)]);
    assert_eq!(client.try_append(&topic, &sized(Compression::None, 1000)), Ok(0));
    assert_eq!(client.try_append(&topic, &sized(Compression::None, 1001)), too_large);
    assert_eq!(client.try_append(&topic, &sized(Compression::Gzip, 100_000)), Ok(1));

    let plain =
        client.topic(&[("max.message.bytes", &limit), ("compression.type", "uncompressed")]);
    assert_eq!(client.try_append(&plain, &sized(Compression::Gzip, 1001)), too_large);
}

#[test]
fn max_decompressed_message_bytes_limits_each_compressed_record() {
    let broker = Broker::any();
    let mut client = broker.connect();
    // A record's own fields add 7 bytes to a value of this size.
    let topic = client.topic(&[("max.decompressed.message.bytes", "1007")]);
    let mut append = |compression, size, count| {
        let (mut builder, time) = (BatchBuilder::new(compression), now());
        for _ in 0..count {
            builder.push(time, None, Some(&vec![0; size]), &[]);
        }
        client.try_append(&topic, &builder.build().to_bytes())
    };
    assert_eq!(append(Compression::Zstd, 1000, 5), Ok(0));
    assert_eq!(append(Compression::Zstd, 1001, 1), Err(ErrorCode::INVALID_RECORD));
    assert_eq!(append(Compression::None, 1001, 1), Ok(5));
}

#[test]
fn a_batch_larger_than_a_segment_is_refused() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[("segment.bytes", "1048576"), ("max.message.bytes", "2000000")]);
    let outcome = client.try_append(&topic, &batch(&[&"x".repeat(1_100_000)]));
    assert_eq!(outcome, Err(ErrorCode::RECORD_LIST_TOO_LARGE));
}
