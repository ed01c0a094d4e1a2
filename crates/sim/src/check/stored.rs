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
        if let Some(failure) = log.failure() {
            return Err(failure.into());
        }
        let offsets = log.offsets();
        let limits = ReadLimits { upto: offsets.written, max_bytes: 1 << 20, at_least_one: true };
        let (mut from, mut bytes) = (offsets.start, Vec::new());
        while from < limits.upto {
            let fetched = log.read(from, limits)?;
            assert!(fetched.next > from, "a read of {log:?} at {from} makes no progress");
            from = fetched.next;
            for chunk in fetched.chunks {
                bytes.extend_from_slice(&chunk.into_bytes()?);
            }
        }
        let mut headers = Vec::new();
        for batch in batches(&bytes) {
            let batch = batch?;
            batch.verify_checksum()?;
            headers.push(*batch.header());
        }
        Ok(Stored { start: offsets.start, bytes, headers })
    }
}
