//! Compaction's work on one batch.

use bytes::Bytes;
use klamm_wire::Timestamp;

use crate::compression::Compressor;
use crate::record::Fields;
use crate::{
    Attributes, Batch, BatchHeader, BatchView, Compression, CompressionLevels, CorruptBatch, Record,
};

/// What is left of a batch after [`BatchView::retain`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Retained {
    /// The batch needs no change: copy its bytes.
    Unchanged,
    /// Write this in its place.
    Rebuilt(Batch),
    /// No record is left. Drop the batch, or write this bare header where its offsets or its
    /// producer's sequence must be remembered.
    Empty(Batch),
}

impl BatchView<'_> {
    /// Keeps the records that `keep` chooses; it is asked once for each, in order.
    ///
    /// Offsets, timestamps, the last offset, the leader epoch, the codec and the producer's fields
    /// all stay. If a tombstone or a marker is kept and the batch has no delete horizon yet, it
    /// gets `delete_horizon`.
    pub fn retain(
        &self,
        delete_horizon: Option<Timestamp>,
        mut keep: impl FnMut(&Record<'_>) -> bool,
    ) -> Result<Retained, CorruptBatch> {
        // Deciding first spares most batches the compressor, and the delete horizon must be
        // known before any record is written, since timestamps are stored relative to it.
        let mut kept = Bits::default();
        let mut header = BatchHeader { record_count: 0, ..self.header };
        let mut max_timestamp = Timestamp::NONE;
        let mut will_expire = false;
        let mut records = self.records();
        while let Some(record) = records.next_record()? {
            if kept.push(keep(&record)) {
                header.record_count += 1;
                max_timestamp = max_timestamp.max(record.timestamp);
                will_expire |= record.value.is_none() || header.attributes.is_control();
            }
        }
        drop(records);

        if header.record_count == 0 {
            header.base_timestamp = Timestamp::NONE;
            header.attributes = header
                .attributes
                .with_compression(Compression::None)
                .with(Attributes::DELETE_HORIZON, false);
            return Ok(Retained::Empty(Batch::seal(header, Bytes::new())));
        }
        match delete_horizon {
            Some(horizon) if will_expire && header.delete_horizon().is_none() => {
                header.attributes = header.attributes.with(Attributes::DELETE_HORIZON, true);
                header.base_timestamp = horizon;
            }
            _ if header.record_count == self.header.record_count => return Ok(Retained::Unchanged),
            _ => {}
        }
        header.max_timestamp = max_timestamp;
        Ok(Retained::Rebuilt(Batch::seal(header, self.rewrite(&header, &kept)?)))
    }

    /// The same records, as if their producer had sent them outside any transaction. They then
    /// count whether or not a marker follows.
    pub fn outside_transaction(&self) -> Batch {
        let attributes = self.header.attributes.with(Attributes::TRANSACTIONAL, false);
        Batch::seal(BatchHeader { attributes, ..self.header }, Bytes::copy_from_slice(self.body))
    }

    fn rewrite(&self, header: &BatchHeader, kept: &Bits) -> Result<Bytes, CorruptBatch> {
        let mut body =
            Compressor::new(header.attributes.compression(), CompressionLevels::default(), None);
        let mut encoded = Vec::new();
        let mut records = self.records();
        let mut index = 0;
        while let Some(record) = records.next_record()? {
            if kept.get(index) {
                let fields = Fields {
                    timestamp_delta: record.timestamp.0.wrapping_sub(header.base_timestamp.0),
                    offset_delta: (record.offset - header.base_offset) as i32,
                    key: record.key,
                    value: record.value,
                    header_count: record.headers.count,
                    headers: record.headers.bytes,
                };
                encoded.clear();
                fields.write(&mut encoded);
                body.write(&encoded);
            }
            index += 1;
        }
        Ok(body.finish())
    }
}

/// One bit for each record, since a compressed batch can hold millions.
#[derive(Default)]
struct Bits {
    words: Vec<u64>,
    count: usize,
}

impl Bits {
    /// Adds `bit`, and returns it.
    fn push(&mut self, bit: bool) -> bool {
        self.words.resize(self.count / 64 + 1, 0);
        self.words[self.count / 64] |= u64::from(bit) << (self.count % 64);
        self.count += 1;
        bit
    }

    fn get(&self, index: usize) -> bool {
        self.words[index / 64] >> (index % 64) & 1 == 1
    }
}
