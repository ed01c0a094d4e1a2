//! Batches that lie in someone else's buffer.

use klamm_wire::{Offset, Timestamp};

use crate::header::checksum;
use crate::{BatchHeader, CorruptBatch, HEADER_BYTES, Records};

/// One whole batch, borrowed. Only its header has been checked.
#[derive(Clone, Copy, Debug)]
pub struct BatchView<'a> {
    pub(crate) header: BatchHeader,
    pub(crate) head: &'a [u8; HEADER_BYTES],
    pub(crate) body: &'a [u8],
}

impl<'a> BatchView<'a> {
    /// Views the batch at the start of `bytes`, whatever follows it.
    pub fn parse(bytes: &'a [u8]) -> Result<BatchView<'a>, CorruptBatch> {
        let header = BatchHeader::parse(bytes)?;
        let (head, body) = bytes
            .get(..header.size)
            .and_then(<[u8]>::split_first_chunk)
            .ok_or(CorruptBatch::Truncated { size: header.size, present: bytes.len() })?;
        Ok(BatchView { header, head, body })
    }

    /// The header.
    pub fn header(&self) -> &BatchHeader {
        &self.header
    }

    /// The batch's bytes: the header, then the body.
    pub fn slices(&self) -> [&'a [u8]; 2] {
        [self.head, self.body]
    }

    /// Checks the batch against its checksum.
    pub fn verify_checksum(&self) -> Result<(), CorruptBatch> {
        let (stored, computed) = (self.header.checksum, checksum(self.head, self.body));
        if stored == computed { Ok(()) } else { Err(CorruptBatch::Checksum { stored, computed }) }
    }

    /// Reads the records, decompressing as it goes.
    pub fn records(&self) -> Records<'a> {
        Records::new(self.header, self.body)
    }

    /// The first record at or after offset `from` whose timestamp is `target` or later.
    pub fn first_at_or_after(
        &self,
        target: Timestamp,
        from: Offset,
    ) -> Result<Option<(Offset, Timestamp)>, CorruptBatch> {
        if self.header.max_timestamp < target {
            return Ok(None);
        }
        let mut records = self.records();
        while let Some(record) = records.next_record()? {
            if record.timestamp >= target && record.offset >= from {
                return Ok(Some((record.offset, record.timestamp)));
            }
        }
        Ok(None)
    }

    /// The record with the largest timestamp, or the first of several. An empty batch has none.
    pub fn largest_timestamp(&self) -> Result<Option<(Offset, Timestamp)>, CorruptBatch> {
        self.first_at_or_after(self.header.max_timestamp, self.header.base_offset)
    }
}

/// Iterates over the whole batches in `bytes`, without checking their checksums.
///
/// It ends quietly at a partial batch, as a Fetch reply may hold one: see
/// [`Batches::remainder`]. It ends after the first error.
pub fn batches(bytes: &[u8]) -> Batches<'_> {
    Batches { bytes, position: 0, failed: false }
}

/// The iterator that [`batches`] returns.
#[derive(Clone, Debug)]
pub struct Batches<'a> {
    bytes: &'a [u8],
    position: usize,
    failed: bool,
}

impl<'a> Batches<'a> {
    /// Where the next batch starts, which is the size of all those returned so far.
    pub fn position(&self) -> usize {
        self.position
    }

    /// The bytes not yet returned. At the end, these are the partial or damaged tail.
    pub fn remainder(&self) -> &'a [u8] {
        &self.bytes[self.position..]
    }
}

impl<'a> Iterator for Batches<'a> {
    type Item = Result<BatchView<'a>, CorruptBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        let batch = BatchView::parse(self.remainder());
        match &batch {
            Ok(batch) => self.position += batch.header.size,
            Err(CorruptBatch::Truncated { .. }) => return None,
            Err(_) => self.failed = true,
        }
        Some(batch)
    }
}
