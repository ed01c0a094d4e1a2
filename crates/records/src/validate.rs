//! Checks a producer's batch against its topic's rules.

use bytes::Bytes;
use klamm_wire::{Offset, Timestamp};

use crate::compression::{Compressor, Decompressor};
use crate::header::{MAGIC, MAGIC_AT};
use crate::reader::{Outline, timestamp};
use crate::{
    Attributes, Batch, BatchHeader, BatchView, Compression, CompressionLevels, CorruptBatch,
    HEADER_BYTES, InvalidBatch, Record, RecordError, RecordFault, Records, TimestampType,
};

/// How many of a batch's bad records are named, which bounds the reply to a batch of millions.
const RECORD_ERRORS_MAX: usize = 256;

/// What a topic demands of a batch. The default is Kafka's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    /// `max.message.bytes`: the largest batch, as sent and as stored.
    pub max_message_bytes: usize,
    /// `max.decompressed.message.bytes`: the largest record in a compressed batch.
    pub max_decompressed_message_bytes: usize,
    /// `message.timestamp.type`.
    pub timestamp_type: TimestampType,
    /// `message.timestamp.before.max.ms`.
    pub timestamp_before_max_ms: i64,
    /// `message.timestamp.after.max.ms`.
    pub timestamp_after_max_ms: i64,
    /// Whether `cleanup.policy` includes `compact`, so that every record needs a key.
    pub compacted: bool,
    /// `compression.type`, or `None` to keep the producer's.
    pub compression: Option<Compression>,
    /// The levels for `compression`.
    pub levels: CompressionLevels,
    /// Whether the request is Produce version 7 or later.
    pub zstd_allowed: bool,
}

impl Default for Rules {
    fn default() -> Rules {
        Rules {
            max_message_bytes: 1_048_588,
            max_decompressed_message_bytes: i32::MAX as usize,
            timestamp_type: TimestampType::CreateTime,
            timestamp_before_max_ms: i64::MAX,
            timestamp_after_max_ms: 3_600_000,
            compacted: false,
            compression: None,
            levels: CompressionLevels::default(),
            zstd_allowed: true,
        }
    }
}

/// Checks one partition's records in a Produce request, and makes the batch to append.
///
/// The batch gets its true largest timestamp, or `now` on a LogAppendTime topic, and the topic's
/// codec. Otherwise it stays as it came, and its body is not copied.
///
/// A compressed batch can take a second or so. A thread that serves connections should call
/// [`validate_if_cheap`] first.
pub fn validate(bytes: &Bytes, rules: &Rules, now: Timestamp) -> Result<Batch, InvalidBatch> {
    validate_within(usize::MAX, only_batch(bytes)?, bytes, rules, now, None)
}

/// Judges what a record holds. A refusal is the reason, which the producer is told.
pub type Inspector<'a> = &'a mut dyn FnMut(&Record<'_>) -> Result<(), String>;

/// Does what [`validate`] does, and in the same pass shows `inspector` each record that is
/// otherwise sound.
pub fn inspect(
    bytes: &Bytes,
    rules: &Rules,
    now: Timestamp,
    inspector: Inspector<'_>,
) -> Result<Batch, InvalidBatch> {
    validate_within(usize::MAX, only_batch(bytes)?, bytes, rules, now, Some(inspector))
}

/// Is to [`inspect`] what [`validate_if_cheap`] is to [`validate`]. The inspector has to bound its
/// own work.
pub fn inspect_if_cheap(
    bytes: &Bytes,
    rules: &Rules,
    now: Timestamp,
    inspector: Inspector<'_>,
) -> Option<Result<Batch, InvalidBatch>> {
    try_cheaply(bytes, rules, now, Some(inspector))
}

/// Does what [`validate`] does if that takes no more than a millisecond or two, or than reading
/// the batch from a socket did. Otherwise it returns `None`.
///
/// A small batch can hide a large body, so this may find out by trying.
pub fn validate_if_cheap(
    bytes: &Bytes,
    rules: &Rules,
    now: Timestamp,
) -> Option<Result<Batch, InvalidBatch>> {
    try_cheaply(bytes, rules, now, None)
}

fn try_cheaply(
    bytes: &Bytes,
    rules: &Rules,
    now: Timestamp,
    inspector: Option<Inspector<'_>>,
) -> Option<Result<Batch, InvalidBatch>> {
    let view = match only_batch(bytes) {
        Ok(view) => view,
        Err(error) => return Some(Err(error)),
    };
    let sent = view.header.attributes.compression();
    let plain_bytes_max = match (sent, rules.compression.filter(|&stored| stored != sent)) {
        (_, Some(Compression::Gzip | Compression::Zstd)) => return None,
        (_, Some(_)) | (Compression::Gzip, None) => 512 << 10,
        (Compression::Zstd, None) => 1 << 20,
        (Compression::Snappy | Compression::Lz4, None) => 4 << 20,
        (Compression::None, None) => usize::MAX,
    };
    if view.body.len() > plain_bytes_max / 4 {
        return None;
    }
    match validate_within(plain_bytes_max, view, bytes, rules, now, inspector) {
        Err(InvalidBatch::Corrupt(CorruptBatch::ExpandsTooFar { .. })) => None,
        outcome => Some(outcome),
    }
}

fn validate_within(
    plain_bytes_max: usize,
    view: BatchView<'_>,
    frame: &Bytes,
    rules: &Rules,
    now: Timestamp,
    inspector: Option<Inspector<'_>>,
) -> Result<Batch, InvalidBatch> {
    check_header(&view, rules)?;

    let sent = view.header.attributes.compression();
    let mut check = RecordCheck::new(&view.header, rules, now);
    let body = Decompressor::new(sent, view.body).at_most(plain_bytes_max);
    let mut records = Records::limited(view.header, body, rules.max_decompressed_message_bytes);
    let plain_size = match inspector {
        None => records.skim(|index, outline| check.visit(index, &outline))?,
        Some(inspector) => records.scan(|index, outline, record| {
            let faults_before = check.errors.len();
            check.visit(index, &outline);
            if check.errors.len() == faults_before
                && faults_before < RECORD_ERRORS_MAX
                && let Err(reason) = inspector(record)
            {
                check.refuse(index, RecordFault::Contents(reason));
            }
        })?,
    };
    if !check.errors.is_empty() {
        return Err(InvalidBatch::Records(check.errors));
    }

    let stored = rules.compression.unwrap_or(sent);
    let broker_time = rules.timestamp_type == TimestampType::LogAppendTime;
    let attributes = view.header.attributes.with(Attributes::LOG_APPEND_TIME, broker_time);
    let header = BatchHeader {
        attributes: attributes.with_compression(stored),
        max_timestamp: if broker_time { now } else { check.max_timestamp },
        ..view.header
    };
    Ok(if header == view.header {
        Batch::sharing(&view, frame)
    } else if stored == sent {
        Batch::seal(header, frame.slice(HEADER_BYTES..header.size))
    } else {
        Batch::seal(header, recompress(&view, plain_size, stored, rules)?)
    })
}

/// Like Kafka, this ignores bytes after the batch unless they are a whole batch too.
fn only_batch(bytes: &[u8]) -> Result<BatchView<'_>, InvalidBatch> {
    // A message in an old format can be shorter than today's header, so look at this first.
    if let Some(&magic) = bytes.get(MAGIC_AT)
        && magic != MAGIC
    {
        return Err(CorruptBatch::Format(magic).into());
    }
    let view = BatchView::parse(bytes)?;
    match BatchView::parse(&bytes[view.header.size..]) {
        Ok(_) => Err(InvalidBatch::SeveralBatches),
        Err(CorruptBatch::Truncated { .. }) => Ok(view),
        Err(corrupt) => Err(corrupt.into()),
    }
}

/// The order is Kafka's, so that a batch with two faults gets the same code.
fn check_header(view: &BatchView<'_>, rules: &Rules) -> Result<(), InvalidBatch> {
    let header = &view.header;
    if header.attributes.compression() == Compression::Zstd && !rules.zstd_allowed {
        return Err(InvalidBatch::ZstdNotAllowed);
    }
    if header.base_offset != Offset(0) {
        return Err(InvalidBatch::BaseOffset(header.base_offset));
    }
    if header.size > rules.max_message_bytes {
        return Err(InvalidBatch::TooLarge { size: header.size, limit: rules.max_message_bytes });
    }
    view.verify_checksum()?;

    let (count, last_offset_delta) = (header.record_count, header.last_offset_delta);
    if count < 1 || last_offset_delta != count - 1 {
        return Err(InvalidBatch::RecordCount { count, last_offset_delta });
    }
    if header.attributes.is_control() {
        return Err(InvalidBatch::Control);
    }
    if header.producer_id.is_some() && header.base_sequence < 0 {
        return Err(InvalidBatch::Sequence(header.base_sequence));
    }
    Ok(())
}

/// The rules for each record, worked out once for a batch, and what they have found.
struct RecordCheck {
    base_timestamp: Timestamp,
    earliest: Timestamp,
    latest: Timestamp,
    needs_key: bool,
    forges_broker_time: bool,
    max_timestamp: Timestamp,
    errors: Vec<RecordError>,
}

impl RecordCheck {
    fn new(header: &BatchHeader, rules: &Rules, now: Timestamp) -> RecordCheck {
        let (earliest, latest) = match rules.timestamp_type {
            TimestampType::CreateTime => (
                now.plus_millis(rules.timestamp_before_max_ms.saturating_neg()),
                now.plus_millis(rules.timestamp_after_max_ms),
            ),
            TimestampType::LogAppendTime => (Timestamp(i64::MIN), Timestamp(i64::MAX)),
        };
        RecordCheck {
            base_timestamp: header.base_timestamp,
            earliest,
            latest,
            needs_key: rules.compacted,
            // On a CreateTime topic Kafka clears the mark and accepts the batch.
            forges_broker_time: rules.timestamp_type == TimestampType::LogAppendTime
                && header.attributes.timestamp_type() == TimestampType::LogAppendTime,
            max_timestamp: Timestamp::NONE,
            errors: Vec::new(),
        }
    }

    #[inline(always)]
    fn visit(&mut self, index: i32, record: &Outline) {
        let timestamp = timestamp(self.base_timestamp, record.timestamp_delta);
        let (earliest, latest) = (self.earliest, self.latest);
        self.max_timestamp = self.max_timestamp.max(timestamp);

        if self.needs_key && !record.has_key {
            self.refuse(index, RecordFault::NoKey);
        } else if !(earliest..=latest).contains(&timestamp) && timestamp != Timestamp::NONE {
            self.refuse(index, RecordFault::Timestamp { timestamp, earliest, latest });
        } else if self.forges_broker_time {
            self.refuse(index, RecordFault::TimestampType);
        } else if record.offset_delta != index {
            self.refuse(index, RecordFault::OffsetDelta(record.offset_delta));
        }
    }

    #[cold]
    fn refuse(&mut self, index: i32, fault: RecordFault) {
        if self.errors.len() < RECORD_ERRORS_MAX {
            self.errors.push(RecordError { index, fault });
        }
    }
}

/// Pipes the body from one codec to another, and stops as soon as the result is too large.
fn recompress(
    view: &BatchView<'_>,
    plain_size: usize,
    compression: Compression,
    rules: &Rules,
) -> Result<Bytes, InvalidBatch> {
    let limit = rules.max_message_bytes;
    let check_size = |body_size: usize| {
        let fits = HEADER_BYTES + body_size <= limit;
        if fits { Ok(()) } else { Err(InvalidBatch::TooLargeRecompressed { compression, limit }) }
    };
    let mut input = Decompressor::new(view.header.attributes.compression(), view.body);
    let mut output = Compressor::new(compression, rules.levels, Some(plain_size));
    while input.fill(1)? {
        let block = input.at_hand();
        output.write(block);
        input.consume(block.len());
        check_size(output.size_so_far())?;
    }
    let body = output.finish();
    check_size(body.len())?;
    Ok(body)
}
