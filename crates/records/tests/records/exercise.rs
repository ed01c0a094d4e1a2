//! What must hold for any bytes at all. The mutation test and the fuzzer both run this.

use bytes::Bytes;
use klamm_records::{
    Batch, BatchView, Compression, CorruptBatch, HEADER_BYTES, Retained, Rules, batches, validate,
    validate_if_cheap,
};
use klamm_wire::{Offset, Timestamp};

/// Makes a batch's length and checksum right, so that the damage under them is reached.
pub(crate) fn reseal(mut bytes: Vec<u8>) -> Bytes {
    if bytes.len() >= HEADER_BYTES {
        let (length, checksum) = (bytes.len() as u32 - 12, crc32c::crc32c(&bytes[21..]));
        bytes[8..12].copy_from_slice(&length.to_be_bytes());
        bytes[17..21].copy_from_slice(&checksum.to_be_bytes());
    }
    bytes.into()
}

/// Nothing panics, and a batch that is accepted can be read, searched, compacted and
/// recompressed. Returns whether it was accepted.
pub(crate) fn batch(input: &[u8]) -> bool {
    let sealed = reseal(input.to_vec());
    let rules = Rules { timestamp_after_max_ms: i64::MAX, ..Rules::default() };
    let now = Timestamp(0);
    // A bomb is bounded but slow, and has tests of its own.
    let Some(outcome) = validate_if_cheap(&sealed, &rules, now) else { return false };
    let Ok(batch) = outcome else {
        // A follower or a consumer may be handed what no leader would accept.
        for view in batches(input).chain(batches(&sealed)).take(2).flatten() {
            let _ = (view.header().next_offset(), view.header().last_sequence());
            let _ = view.retain(Some(now), |record| record.offset.0 % 2 == 0);
        }
        return false;
    };
    assert_eq!(Batch::from_trusted(batch.to_bytes()).as_ref(), Ok(&batch));

    let records = outline(batch.view()).expect("an accepted batch can be read");
    assert!(records.iter().map(|record| record.0.0).eq(0..batch.header().next_offset().0));
    let largest = records.iter().map(|record| record.1).fold(Timestamp::NONE, Ord::max);
    assert_eq!(batch.header().max_timestamp, largest);

    let compression = Some(Compression::ALL[input.len() % Compression::ALL.len()]);
    let roomy = Rules { compression, max_message_bytes: usize::MAX, ..rules };
    let recompressed = validate(&sealed, &roomy, now).expect("any codec will do");
    assert_eq!(outline(recompressed.view()).as_ref(), Ok(&records));

    match batch.view().retain(Some(now), |record| record.offset != Offset(0)) {
        Ok(Retained::Rebuilt(rest) | Retained::Empty(rest)) => {
            assert_eq!(outline(rest.view()).as_deref(), Ok(&records[1..]));
        }
        other => panic!("dropping a record gave {other:?}"),
    }
    true
}

/// Each record's offset, its timestamp and a checksum of the rest.
fn outline(batch: BatchView<'_>) -> Result<Vec<(Offset, Timestamp, u32)>, CorruptBatch> {
    let (mut records, mut all) = (batch.records(), Vec::new());
    while let Some(record) = records.next_record()? {
        let headers = record.headers.flat_map(|header| [Some(header.key), header.value]);
        let runs = [record.key, record.value].into_iter().chain(headers);
        let sum = runs.fold(0, |sum, run| crc32c::crc32c_append(sum, run.unwrap_or(b"null")));
        all.push((record.offset, record.timestamp, sum));
    }
    Ok(all)
}
