//! Walks the records of a batch's body, through any codec.

use klamm_wire::{Offset, Timestamp};

use crate::compression::Decompressor;
use crate::record::{Fields, Input};
use crate::{BatchHeader, Compression, CorruptBatch, Headers, Record, TimestampType, varint};

/// The largest record that a compressed batch may hold, whatever the topic allows. Compaction
/// and searches by time hold one record in memory, so this bounds them.
const COMPRESSED_RECORD_BYTES_MAX: usize = 128 << 20;

/// Validation skips through a record larger than this, and never holds all of it.
const SKIMMED_ABOVE_BYTES: usize = 64 << 10;

/// Reads a batch's records in order. It holds one record and one block of the codec at a time,
/// which is why it lends each record and is not an [`Iterator`].
pub struct Records<'a> {
    header: BatchHeader,
    body: Decompressor<'a>,
    /// How many records have been read.
    index: i32,
    record_bytes_max: usize,
}

/// What validation needs to know of a record.
pub(crate) struct Outline {
    pub(crate) timestamp_delta: i64,
    pub(crate) offset_delta: i32,
    pub(crate) has_key: bool,
}

impl<Run> From<Fields<Run>> for Outline {
    #[inline(always)]
    fn from(fields: Fields<Run>) -> Outline {
        let Fields { timestamp_delta, offset_delta, key, .. } = fields;
        Outline { timestamp_delta, offset_delta, has_key: key.is_some() }
    }
}

impl<'a> Records<'a> {
    pub(crate) fn new(header: BatchHeader, body: &'a [u8]) -> Records<'a> {
        let body = Decompressor::new(header.attributes.compression(), body);
        Records::limited(header, body, usize::MAX)
    }

    /// Like `new`, with a lower limit on each record if the batch is compressed.
    pub(crate) fn limited(
        header: BatchHeader,
        body: Decompressor<'a>,
        record_bytes_max: usize,
    ) -> Records<'a> {
        let record_bytes_max = match header.attributes.compression() {
            Compression::None => usize::MAX,
            _ => record_bytes_max.min(COMPRESSED_RECORD_BYTES_MAX),
        };
        Records { header, body, index: 0, record_bytes_max }
    }

    /// The next record, or `None` after the last.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>, CorruptBatch> {
        if self.index >= self.header.record_count {
            return Ok(None);
        }
        let header = self.header;
        Ok(Some(record_of(&header, &self.next_fields()?)))
    }

    #[inline(always)]
    fn next_fields(&mut self) -> Result<Fields<&[u8]>, CorruptBatch> {
        let (index, length) = (self.index, self.next_length()?);
        let fields = self.body.take(length)?.and_then(|mut bytes| Fields::read(&mut bytes));
        let fields = fields.ok_or(CorruptBatch::Record { index })?;
        self.index += 1;
        Ok(fields)
    }

    /// Like [`Records::skim`], but holds each record whole, and shows that too.
    pub(crate) fn scan(
        &mut self,
        mut visit: impl FnMut(i32, Outline, &Record<'_>),
    ) -> Result<usize, CorruptBatch> {
        let header = self.header;
        for index in self.index..header.record_count {
            let fields = self.next_fields()?;
            let record = record_of(&header, &fields);
            visit(index, fields.into(), &record);
        }
        self.finish()
    }

    /// Checks that the body is exactly as many well-formed records as the header says, and shows
    /// each to `visit` with its index. Returns the size of the body once decompressed.
    #[inline]
    pub(crate) fn skim(
        &mut self,
        mut visit: impl FnMut(i32, Outline),
    ) -> Result<usize, CorruptBatch> {
        let count = self.header.record_count;
        while self.index < count {
            // Nearly all records lie whole in what is already decompressed.
            let at_hand = self.body.at_hand();
            let (mut unread, mut index) = (at_hand, self.index);
            while index < count
                && let Some((outline, rest)) = split_record(unread, self.record_bytes_max)
            {
                visit(index, outline);
                (unread, index) = (rest, index + 1);
            }
            self.body.consume(at_hand.len() - unread.len());
            self.index = index;

            if index < count {
                visit(index, self.skim_across_blocks()?);
                self.index += 1;
            }
        }
        self.finish()
    }

    fn finish(&mut self) -> Result<usize, CorruptBatch> {
        if self.body.fill(1)? {
            return Err(CorruptBatch::ExtraRecords { count: self.header.record_count });
        }
        Ok(self.body.size_so_far())
    }

    /// Skims a record that is not all at hand, or else finds what is wrong with it.
    #[inline(never)]
    fn skim_across_blocks(&mut self) -> Result<Outline, CorruptBatch> {
        let length = self.next_length()?;
        let outline = if length <= SKIMMED_ABOVE_BYTES {
            self.body.take(length)?.and_then(|mut bytes| Fields::read(&mut bytes)).map(Into::into)
        } else {
            let mut input = Skipping { body: &mut self.body, left: length, failure: Ok(()) };
            let outline = Fields::read(&mut input).map(Into::into);
            input.failure?;
            outline
        };
        outline.ok_or(CorruptBatch::Record { index: self.index })
    }

    #[inline(always)]
    fn next_length(&mut self) -> Result<usize, CorruptBatch> {
        let index = self.index;
        self.body.fill(varint::INT_BYTES_MAX as usize)?;
        let at_hand = self.body.at_hand();
        if at_hand.is_empty() {
            let count = self.header.record_count;
            return Err(CorruptBatch::MissingRecords { count, present: index });
        }
        let mut rest = at_hand;
        let size = rest.length().ok_or(CorruptBatch::Record { index })?;
        if size > self.record_bytes_max {
            return Err(CorruptBatch::RecordTooLarge { index, size, limit: self.record_bytes_max });
        }
        self.body.consume(at_hand.len() - rest.len());
        Ok(size)
    }
}

#[inline]
fn record_of<'a>(header: &BatchHeader, fields: &Fields<&'a [u8]>) -> Record<'a> {
    Record {
        offset: Offset(header.base_offset.0.saturating_add(fields.offset_delta.into())),
        timestamp: match header.attributes.timestamp_type() {
            TimestampType::CreateTime => timestamp(header.base_timestamp, fields.timestamp_delta),
            TimestampType::LogAppendTime => header.max_timestamp,
        },
        key: fields.key,
        value: fields.value,
        headers: Headers { count: fields.header_count, bytes: fields.headers },
    }
}

/// Java's arithmetic wraps, and every reader must arrive at the same timestamp.
pub(crate) fn timestamp(base: Timestamp, delta: i64) -> Timestamp {
    Timestamp(base.0.wrapping_add(delta))
}

#[inline(always)]
fn split_record(mut bytes: &[u8], record_bytes_max: usize) -> Option<(Outline, &[u8])> {
    let length = bytes.length().filter(|&length| length <= record_bytes_max)?;
    let fields = Fields::read(&mut bytes.run(length)?)?;
    Some((fields.into(), bytes))
}

/// One record, read from the decompressor with its keys and values thrown away.
struct Skipping<'r, 'a> {
    body: &'r mut Decompressor<'a>,
    left: usize,
    failure: Result<(), CorruptBatch>,
}

impl Skipping<'_, '_> {
    /// At least one byte.
    fn more(&mut self) -> Option<&[u8]> {
        match self.body.fill(1) {
            Ok(more) => more.then(|| self.body.at_hand()),
            Err(error) => {
                self.failure = Err(error);
                None
            }
        }
    }
}

impl Input for Skipping<'_, '_> {
    type Run = ();

    fn byte(&mut self) -> Option<u8> {
        self.left = self.left.checked_sub(1)?;
        let byte = self.more()?[0];
        self.body.consume(1);
        Some(byte)
    }

    fn run(&mut self, mut length: usize) -> Option<()> {
        self.left = self.left.checked_sub(length)?;
        while length > 0 {
            let step = self.more()?.len().min(length);
            self.body.consume(step);
            length -= step;
        }
        Some(())
    }

    fn rest(&self) {}

    fn is_spent(&self) -> bool {
        self.left == 0
    }
}
