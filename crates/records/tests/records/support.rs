//! Batches to test with, sound and forged.

use bytes::Bytes;
use klamm_records::{
    Batch, BatchBuilder, BatchView, Compression, HEADER_BYTES, InvalidBatch, Rules, validate,
};
use klamm_wire::Timestamp;

use crate::exercise::reseal;

pub(crate) const NOW: Timestamp = Timestamp(1_700_000_000_000);

pub(crate) const ATTRIBUTES_AT: usize = 21;
pub(crate) const LAST_OFFSET_DELTA_AT: usize = 23;
pub(crate) const MAX_TIMESTAMP_AT: usize = 35;
pub(crate) const RECORD_COUNT_AT: usize = 57;

/// A record that owns its bytes, with its timestamp relative to [`NOW`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Owned {
    pub(crate) offset: i64,
    pub(crate) after_now_ms: i64,
    pub(crate) key: Option<Vec<u8>>,
    pub(crate) value: Option<Vec<u8>>,
    pub(crate) headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

pub(crate) fn read(batch: BatchView<'_>) -> Vec<Owned> {
    batch.verify_checksum().unwrap();
    let (mut records, mut all) = (batch.records(), Vec::new());
    while let Some(record) = records.next_record().unwrap() {
        all.push(Owned {
            offset: record.offset.0,
            after_now_ms: record.timestamp.millis_since(NOW),
            key: record.key.map(Vec::from),
            value: record.value.map(Vec::from),
            headers: record.headers.map(|h| (h.key.into(), h.value.map(Vec::from))).collect(),
        });
    }
    all
}

/// A keyed record for each time, which is relative to [`NOW`].
pub(crate) fn at_times(compression: Compression, after_now_ms: &[i64]) -> BatchBuilder {
    let mut builder = BatchBuilder::new(compression);
    for &millis in after_now_ms {
        builder.push(NOW.plus_millis(millis), Some(b"key"), Some(b"value"), &[]);
    }
    builder
}

pub(crate) fn one_value(compression: Compression, value: &[u8]) -> Bytes {
    BatchBuilder::new(compression).push(NOW, None, Some(value), &[]).build().to_bytes()
}

/// Overwrites some bytes, and makes the checksum right again.
pub(crate) fn patched(batch: &[u8], at: usize, with: &[u8]) -> Bytes {
    let mut bytes = batch.to_vec();
    bytes[at..][..with.len()].copy_from_slice(with);
    reseal(bytes)
}

/// A sound header for `count` records, in front of any body.
pub(crate) fn with_body(compression: Compression, count: i32, body: &[u8]) -> Bytes {
    let bytes = [&one_value(compression, b"")[..HEADER_BYTES], body].concat();
    let bytes = patched(&bytes, RECORD_COUNT_AT, &count.to_be_bytes());
    patched(&bytes, LAST_OFFSET_DELTA_AT, &(count - 1).to_be_bytes())
}

pub(crate) fn accept(bytes: &Bytes, rules: &Rules) -> Batch {
    validate(bytes, rules, NOW).unwrap()
}

pub(crate) fn refuse(bytes: &Bytes, rules: &Rules) -> InvalidBatch {
    validate(bytes, rules, NOW).map(|batch| *batch.header()).unwrap_err()
}
