//! What Produce accepts, changes and refuses.

use bytes::Bytes;
use klamm_records::{
    BatchBuilder, Compression, CorruptBatch, HEADER_BYTES, InvalidBatch, RecordFault, Rules,
    TimestampType,
};
use klamm_wire::{ErrorCode, ProducerEpoch, ProducerId, Timestamp};

use crate::support::*;

fn indexes(error: &InvalidBatch) -> Vec<i32> {
    error.record_errors().iter().map(|error| error.index).collect()
}

#[test]
fn each_malformed_batch_gets_its_code() {
    const CORRUPT: ErrorCode = ErrorCode::CORRUPT_MESSAGE;
    const INVALID: ErrorCode = ErrorCode::INVALID_RECORD;
    let builder = || at_times(Compression::None, &[0, 0]);
    let sound = builder().build().to_bytes();
    let body = &sound[HEADER_BYTES..];
    let unsealed = |at: usize, byte| {
        let mut bytes = sound.to_vec();
        bytes[at] = byte;
        Bytes::from(bytes)
    };
    let no_sequence = builder().set_producer(ProducerId(1), ProducerEpoch(0), -1).build();
    for (what, bytes, code) in [
        ("nothing", Bytes::new(), INVALID),
        ("cut short", sound.slice(..sound.len() - 1), INVALID),
        ("two batches", sound.repeat(2).into(), INVALID),
        ("a flipped bit", unsealed(sound.len() - 2, 0), CORRUPT),
        ("a negative length", unsealed(8, 0xff), CORRUPT),
        ("an old format", unsealed(16, 1), INVALID),
        ("a future format", unsealed(16, 3), CORRUPT),
        ("a base offset", unsealed(7, 1), INVALID),
        ("an unknown codec", patched(&sound, ATTRIBUTES_AT, &[0, 5]), INVALID),
        ("a control batch", builder().set_control().build().to_bytes(), INVALID),
        ("no sequence", no_sequence.to_bytes(), INVALID),
        ("a wrong last offset", patched(&sound, LAST_OFFSET_DELTA_AT, &[0, 0, 0, 5]), INVALID),
        ("no records", with_body(Compression::None, 0, b""), INVALID),
        ("too few records", with_body(Compression::None, i32::MAX, body), INVALID),
        ("too many records", with_body(Compression::None, 1, body), INVALID),
        ("a short record", patched(&sound, HEADER_BYTES, &[sound[HEADER_BYTES] - 2]), INVALID),
        ("a repeated offset", patched(&sound, HEADER_BYTES + 3, &[2]), INVALID),
    ] {
        assert_eq!(refuse(&bytes, &Rules::default()).code(), code, "{what}");
    }
}

#[test]
fn a_body_that_is_cut_anywhere_is_refused_under_every_codec() {
    for compression in Compression::ALL {
        let batch = at_times(compression, &[0, 1, 2]).build();
        let body = batch.slices()[1];
        for cut in 0..body.len() {
            let error = refuse(&with_body(compression, 3, &body[..cut]), &Rules::default());
            assert_eq!(error.code(), ErrorCode::INVALID_RECORD, "{compression} cut at {cut}");
        }
        accept(&batch.to_bytes(), &Rules::default());
    }
}

#[test]
fn zstd_needs_a_recent_request() {
    let rules = Rules { zstd_allowed: false, ..Rules::default() };
    let error = refuse(&one_value(Compression::Zstd, b""), &rules);
    assert_eq!(error.code(), ErrorCode::UNSUPPORTED_COMPRESSION_TYPE);
}

#[test]
fn the_size_limit_counts_the_batch_as_sent_and_as_stored() {
    let bytes = one_value(Compression::Gzip, &[0; 10_000]);
    let rules = Rules { max_message_bytes: bytes.len(), ..Rules::default() };
    accept(&bytes, &rules);
    for rules in [
        Rules { max_message_bytes: bytes.len() - 1, ..rules },
        Rules { compression: Some(Compression::None), ..rules },
    ] {
        assert_eq!(refuse(&bytes, &rules).code(), ErrorCode::MESSAGE_TOO_LARGE);
    }
}

#[test]
fn the_decompressed_limit_is_for_each_record_of_a_compressed_batch() {
    let rules = Rules { max_decompressed_message_bytes: 100, ..Rules::default() };
    accept(&at_times(Compression::Lz4, &[0; 50]).build().to_bytes(), &rules);
    accept(&one_value(Compression::None, &[0; 200]), &rules);
    let error = refuse(&one_value(Compression::Lz4, &[0; 200]), &rules);
    assert!(matches!(error, InvalidBatch::Corrupt(CorruptBatch::RecordTooLarge { .. })));
}

#[test]
fn the_largest_timestamp_is_recomputed() {
    let sound = at_times(Compression::Snappy, &[1, 9, 4]).build();
    for claimed in [-1, i64::MAX] {
        let bytes = patched(&sound.to_bytes(), MAX_TIMESTAMP_AT, &claimed.to_be_bytes());
        assert_eq!(accept(&bytes, &Rules::default()), sound);
    }
}

#[test]
fn timestamps_out_of_range_are_named_record_by_record() {
    let rules =
        Rules { timestamp_before_max_ms: 10, timestamp_after_max_ms: 20, ..Rules::default() };
    let mut builder = at_times(Compression::Gzip, &[-11, -10, 20, 21]);
    let error = refuse(&builder.push(Timestamp::NONE, None, None, &[]).build().to_bytes(), &rules);
    assert_eq!((error.code(), indexes(&error)), (ErrorCode::INVALID_TIMESTAMP, vec![0, 3]));
}

#[test]
fn log_append_time_replaces_every_timestamp_and_is_the_brokers_alone() {
    let rules = Rules { timestamp_type: TimestampType::LogAppendTime, ..Rules::default() };
    let batch = accept(&at_times(Compression::Lz4, &[-5, 1 << 40]).build().to_bytes(), &rules);
    assert_eq!(batch.header().attributes.timestamp_type(), TimestampType::LogAppendTime);
    assert!(read(batch.view()).iter().map(|record| record.after_now_ms).eq([0, 0]));
    assert_eq!(
        refuse(&batch.to_bytes(), &rules).record_errors()[0].fault,
        RecordFault::TimestampType
    );
    // The mark does not smuggle a far timestamp into a CreateTime topic.
    assert_eq!(indexes(&refuse(&batch.to_bytes(), &Rules::default())), [1]);
}

#[test]
fn a_compacted_topic_needs_keys_and_names_a_bounded_number_of_records() {
    let rules = Rules { compacted: true, ..Rules::default() };
    let mut builder = BatchBuilder::new(Compression::None);
    builder.push(NOW, Some(b""), None, &[]);
    accept(&builder.build().to_bytes(), &rules);
    for _ in 0..1000 {
        builder.push(NOW, None, Some(b"value"), &[]);
    }
    let error = refuse(&builder.build().to_bytes(), &rules);
    assert_eq!((error.code(), indexes(&error)), (ErrorCode::INVALID_RECORD, (1..=256).collect()));
}

#[test]
fn the_topics_codec_replaces_the_producers_and_nothing_else() {
    let build = |compression| {
        let mut builder = at_times(compression, &[3, 1, 2]);
        builder.set_producer(ProducerId(9), ProducerEpoch(2), 77).set_transactional().build()
    };
    for sent in Compression::ALL {
        for stored in Compression::ALL {
            let rules = Rules { compression: Some(stored), ..Rules::default() };
            assert_eq!(accept(&build(sent).to_bytes(), &rules), build(stored));
        }
    }
}
