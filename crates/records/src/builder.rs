//! Makes a batch from records.

use klamm_wire::{Offset, ProducerEpoch, ProducerId, Timestamp};

use crate::compression::Compressor;
use crate::record::{Fields, write_run};
use crate::{Attributes, Batch, BatchHeader, Compression, CompressionLevels, HEADER_BYTES, Header};

/// Collects records, and compresses them when the batch is built.
///
/// The batch starts at offset 0, as a producer's must; [`Batch::stamp`] moves it.
#[derive(Clone, Debug)]
pub struct BatchBuilder {
    header: BatchHeader,
    records: Vec<u8>,
}

impl BatchBuilder {
    /// Starts a batch with no records and no producer.
    pub fn new(compression: Compression) -> BatchBuilder {
        let header = BatchHeader {
            base_offset: Offset(0),
            size: HEADER_BYTES,
            leader_epoch: None,
            checksum: 0,
            attributes: Attributes::default().with_compression(compression),
            last_offset_delta: -1,
            base_timestamp: Timestamp::NONE,
            max_timestamp: Timestamp::NONE,
            producer_id: None,
            producer_epoch: ProducerEpoch(-1),
            base_sequence: -1,
            record_count: 0,
        };
        BatchBuilder { header, records: Vec::new() }
    }

    /// Adds a record.
    pub fn push(
        &mut self,
        timestamp: Timestamp,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: &[Header<'_>],
    ) -> &mut BatchBuilder {
        if self.is_empty() {
            self.header.base_timestamp = timestamp;
        }
        self.header.max_timestamp = self.header.max_timestamp.max(timestamp);
        self.header.last_offset_delta += 1;
        self.header.record_count += 1;

        let mut header_bytes = Vec::new();
        for header in headers {
            write_run(&mut header_bytes, Some(header.key));
            write_run(&mut header_bytes, header.value);
        }
        let fields = Fields {
            timestamp_delta: timestamp.0.wrapping_sub(self.header.base_timestamp.0),
            offset_delta: self.header.last_offset_delta,
            key,
            value,
            header_count: headers.len(),
            headers: &header_bytes,
        };
        fields.write(&mut self.records);
        self
    }

    /// Names the idempotent producer, and the sequence number of the first record.
    pub fn set_producer(
        &mut self,
        id: ProducerId,
        epoch: ProducerEpoch,
        base_sequence: i32,
    ) -> &mut BatchBuilder {
        self.header.producer_id = Some(id);
        self.header.producer_epoch = epoch;
        self.header.base_sequence = base_sequence;
        self
    }

    /// Marks the batch as part of its producer's transaction.
    pub fn set_transactional(&mut self) -> &mut BatchBuilder {
        self.header.attributes = self.header.attributes.with(Attributes::TRANSACTIONAL, true);
        self
    }

    /// Marks the batch as one that holds a broker's marker.
    pub fn set_control(&mut self) -> &mut BatchBuilder {
        self.header.attributes = self.header.attributes.with(Attributes::CONTROL, true);
        self
    }

    /// How many records have been added.
    pub fn record_count(&self) -> i32 {
        self.header.record_count
    }

    /// Whether no record has been added. No broker accepts such a batch.
    pub fn is_empty(&self) -> bool {
        self.header.record_count == 0
    }

    /// The size of the batch before compression, header included.
    pub fn uncompressed_size(&self) -> usize {
        HEADER_BYTES + self.records.len()
    }

    /// Makes the batch. The builder keeps its records, so that it can make the batch again under
    /// another producer epoch.
    ///
    /// # Panics
    /// If the batch would be 2 GiB or more, which the format cannot express.
    pub fn build(&self) -> Batch {
        let compression = self.header.attributes.compression();
        let mut body =
            Compressor::new(compression, CompressionLevels::default(), Some(self.records.len()));
        body.write(&self.records);
        Batch::seal(self.header, body.finish())
    }
}
