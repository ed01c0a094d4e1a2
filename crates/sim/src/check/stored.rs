//! All that one log holds.

use std::error::Error;

use klamm_log::{Log, ReadLimits};
use klamm_records::{BatchHeader, batches};
use klamm_wire::Offset;

pub(super) struct Stored {
    pub(super) start: Offset,
    pub(super) bytes: Vec<u8>,
    pub(super) headers: Vec<BatchHeader>,
}

impl Stored {
    pub(super) fn read(log: &Log) -> Result<Stored, Box<dyn Error>> {
        let offsets = log.offsets();
        let bytes = read_between(log, offsets.start, offsets.written)?;
        let mut headers = Vec::new();
        for batch in batches(&bytes) {
            let batch = batch?;
            batch.verify_checksum()?;
            headers.push(*batch.header());
        }
        Ok(Stored { start: offsets.start, bytes, headers })
    }
}

/// The whole batches from the one that holds `from`, and below `upto`.
pub(crate) fn read_between(
    log: &Log,
    mut from: Offset,
    upto: Offset,
) -> Result<Vec<u8>, Box<dyn Error>> {
    if let Some(failure) = log.failure() {
        return Err(failure.into());
    }
    let (limits, mut bytes) = (ReadLimits { upto, max_bytes: 1 << 20, at_least_one: true }, vec![]);
    while from < upto {
        let fetched = log.read(from, limits)?;
        assert!(fetched.next > from, "a read of {log:?} at {from} makes no progress");
        from = fetched.next;
        for chunk in fetched.chunks {
            bytes.extend_from_slice(&chunk.into_bytes()?);
        }
    }
    Ok(bytes)
}
