//! The figures that describe a segment, and the rule for what goes in its indexes.

use bytes::BufMut;
use klamm_records::BatchHeader;
use klamm_wire::{Offset, Timestamp};

use super::{Aborted, Entries, IndexEntry, OffsetEntry, TimeEntry};
use crate::codec::Fields;
use crate::config::LogConfig;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    pub base: Offset,
    /// No batch reaches this. It is exact for the last segment of a log.
    pub end: Offset,
    pub size: u64,
    /// The largest timestamp in the first batch.
    pub first_timestamp: Timestamp,
    pub max_timestamp: Timestamp,
    /// The last offset of the first batch that has `max_timestamp`.
    max_timestamp_offset: Offset,
    /// Those in the file and those that wait for it.
    pub offset_entries: u32,
    pub time_entries: u32,
    pub abort_entries: u32,
    /// The marker of the last transaction in its index of aborts.
    pub last_abort: Option<Offset>,
    indexed_position: u64,
    indexed_timestamp: Timestamp,
}

impl Extent {
    pub(crate) fn empty(base: Offset) -> Extent {
        Extent {
            base,
            end: base,
            size: 0,
            first_timestamp: Timestamp::NONE,
            max_timestamp: Timestamp::NONE,
            max_timestamp_offset: base,
            offset_entries: 0,
            time_entries: 0,
            abort_entries: 0,
            last_abort: None,
            indexed_position: 0,
            indexed_timestamp: Timestamp::NONE,
        }
    }

    /// Whether the indexes can name `offset`, which they store as 32 bits from the base.
    pub(crate) fn can_name(&self, offset: Offset) -> bool {
        offset >= self.base && offset - self.base <= i64::from(i32::MAX)
    }

    /// Whether the batch must start a new segment.
    pub(crate) fn is_full_for(
        &self,
        header: &BatchHeader,
        config: &LogConfig,
        jitter: u32,
    ) -> bool {
        if self.size == 0 || !self.can_name(header.last_offset()) {
            return !self.can_name(header.last_offset());
        }
        let span = config.segment_span_ms();
        let jitter = i64::from(jitter).checked_rem(config.segment_jitter_ms.min(span)).unwrap_or(0);
        let index_bytes = u64::from(config.segment_index_bytes);
        self.size + header.size as u64 > config.segment_bytes_max()
            || self.first_timestamp.0 >= 0
                && header.max_timestamp.millis_since(self.first_timestamp) > span - jitter
            || u64::from(self.offset_entries + 1) * OffsetEntry::BYTES > index_bytes
            // Sealing adds one more.
            || u64::from(self.time_entries + 2) * TimeEntry::BYTES > index_bytes
    }

    /// A batch that compaction emptied keeps its largest timestamp, which no record now has.
    pub(crate) fn timestamp_of(header: &BatchHeader) -> Timestamp {
        if header.record_count == 0 { Timestamp::NONE } else { header.max_timestamp }
    }

    /// Grows by one batch, and indexes it as Kafka would.
    pub(crate) fn add(&mut self, header: &BatchHeader, index_interval: u32, entries: &mut Entries) {
        let timestamp = Extent::timestamp_of(header);
        if self.size == 0 {
            self.first_timestamp = timestamp;
        }
        if timestamp > self.max_timestamp {
            self.max_timestamp = timestamp;
            self.max_timestamp_offset = header.last_offset();
        }
        if self.size - self.indexed_position > u64::from(index_interval) {
            let entry = OffsetEntry { last_offset: header.last_offset(), position: self.size };
            entry.encode(self.base, &mut entries.offsets);
            self.offset_entries += 1;
            self.indexed_position = self.size;
            self.index_max_timestamp(entries);
        }
        self.size += header.size as u64;
        self.end = header.next_offset();
    }

    /// Lists a transaction whose abort marker is the latest in the segment.
    pub(crate) fn add_abort(&mut self, aborted: Aborted, entries: &mut Entries) {
        aborted.encode(self.base, &mut entries.aborts);
        self.abort_entries += 1;
        self.last_abort = Some(aborted.last_offset);
    }

    /// Called on sealing too, so that a sealed segment's last entry is its largest timestamp.
    pub(crate) fn index_max_timestamp(&mut self, entries: &mut Entries) {
        if self.max_timestamp > self.indexed_timestamp {
            let entry =
                TimeEntry { timestamp: self.max_timestamp, offset: self.max_timestamp_offset };
            entry.encode(self.base, &mut entries.times);
            self.time_entries += 1;
            self.indexed_timestamp = self.max_timestamp;
        }
    }

    /// Writes all but `end`.
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_i64(self.base.0);
        out.put_u64(self.size);
        out.put_i64(self.first_timestamp.0);
        out.put_i64(self.max_timestamp.0);
        out.put_i64(self.max_timestamp_offset.0);
        out.put_u32(self.offset_entries);
        out.put_u32(self.time_entries);
        out.put_u32(self.abort_entries);
        out.put_i64(Offset::to_wire(self.last_abort));
        out.put_u64(self.indexed_position);
        out.put_i64(self.indexed_timestamp.0);
    }

    pub(crate) fn decode(fields: &mut Fields<'_>, end: Offset) -> Option<Extent> {
        Some(Extent {
            base: fields.offset()?,
            end,
            size: fields.u64()?,
            first_timestamp: fields.timestamp()?,
            max_timestamp: fields.timestamp()?,
            max_timestamp_offset: fields.offset()?,
            offset_entries: fields.u32()?,
            time_entries: fields.u32()?,
            abort_entries: fields.u32()?,
            last_abort: Offset::from_wire(fields.i64()?),
            indexed_position: fields.u64()?,
            indexed_timestamp: fields.timestamp()?,
        })
    }
}
