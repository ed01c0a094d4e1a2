//! What can be wrong with a batch, and the error code that a producer gets for it.

use klamm_wire::{ErrorCode, Offset, Timestamp};

use crate::Compression;

/// The bytes cannot be read as a batch.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum CorruptBatch {
    #[error("the batch needs {size} bytes, but only {present} are there")]
    Truncated { size: usize, present: usize },
    #[error("the batch gives its length as {0}, which is too short for its own header")]
    Length(i32),
    #[error("the batch is in format version {0}, and only version 2 is supported")]
    Format(u8),
    #[error("the batch names compression codec {0}, which does not exist")]
    UnknownCodec(u16),
    #[error("the batch's checksum is {stored:#010x}, but its bytes give {computed:#010x}")]
    Checksum { stored: u32, computed: u32 },
    #[error("the batch does not decompress as {compression}: {cause}")]
    Compression { compression: Compression, cause: String },
    #[error("the batch decompresses to more than {limit} bytes; send smaller batches")]
    ExpandsTooFar { limit: usize },
    #[error(
        "record {index} of the batch decompresses to {size} bytes, over the limit of {limit} \
         (see max.decompressed.message.bytes)"
    )]
    RecordTooLarge { index: i32, size: usize, limit: usize },
    #[error("record {index} of the batch is malformed: its fields and lengths disagree")]
    Record { index: i32 },
    #[error("the batch declares {count} records, but holds {present}")]
    MissingRecords { count: i32, present: i32 },
    #[error("the batch declares {count} records, but holds more")]
    ExtraRecords { count: i32 },
}

/// Why a producer's batch is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum InvalidBatch {
    #[error(transparent)]
    Corrupt(#[from] CorruptBatch),
    #[error("a Produce request must hold one batch for each partition, and holds more")]
    SeveralBatches,
    #[error("zstd needs version 7 or later of Produce; upgrade the client or use another codec")]
    ZstdNotAllowed,
    #[error("the batch is {size} bytes, over the topic's max.message.bytes of {limit}")]
    TooLarge { size: usize, limit: usize },
    #[error(
        "with the topic's compression.type ({compression}) the batch would be over its \
         max.message.bytes of {limit}"
    )]
    TooLargeRecompressed { compression: Compression, limit: usize },
    #[error("a producer's batch must have base offset 0, not {0}")]
    BaseOffset(Offset),
    #[error("the batch declares {count} records and a last offset delta of {last_offset_delta}")]
    RecordCount { count: i32, last_offset_delta: i32 },
    #[error("the batch has a producer id, but its sequence number is {0}")]
    Sequence(i32),
    #[error("only a broker may write a control batch")]
    Control,
    /// Never empty.
    #[error("record {} of the batch is refused: {}", .0[0].index, .0[0].fault)]
    Records(Vec<RecordError>),
}

/// A record that made its batch invalid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordError {
    /// Its position in the batch, from 0.
    pub index: i32,
    /// What is wrong with it.
    pub fault: RecordFault,
}

/// What is wrong with a well-formed record.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum RecordFault {
    #[error("a compacted topic needs a key on every record")]
    NoKey,
    #[error(
        "timestamp {timestamp} is out of range: the topic's message.timestamp.before.max.ms and \
         message.timestamp.after.max.ms allow {earliest} to {latest}"
    )]
    Timestamp { timestamp: Timestamp, earliest: Timestamp, latest: Timestamp },
    #[error("only a broker may mark a timestamp as LogAppendTime")]
    TimestampType,
    #[error("its offset delta is {0}, and must be its position in the batch")]
    OffsetDelta(i32),
    /// The verdict of an [`Inspector`](crate::Inspector).
    #[error("{0}")]
    Contents(String),
}

impl InvalidBatch {
    /// The code for the Produce response.
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::Corrupt(corrupt) => corrupt.code(),
            Self::ZstdNotAllowed => ErrorCode::UNSUPPORTED_COMPRESSION_TYPE,
            Self::TooLarge { .. } | Self::TooLargeRecompressed { .. } => {
                ErrorCode::MESSAGE_TOO_LARGE
            }
            Self::Records(errors) if errors.iter().any(|error| error.fault.is_about_time()) => {
                ErrorCode::INVALID_TIMESTAMP
            }
            Self::SeveralBatches
            | Self::BaseOffset(_)
            | Self::RecordCount { .. }
            | Self::Sequence(_)
            | Self::Control
            | Self::Records(_) => ErrorCode::INVALID_RECORD,
        }
    }

    /// The records to name in the Produce response. Empty if the fault is the whole batch's.
    pub fn record_errors(&self) -> &[RecordError] {
        if let Self::Records(errors) = self { errors } else { &[] }
    }
}

impl CorruptBatch {
    /// Producers retry CORRUPT_MESSAGE, so it is kept for damage that may have happened on the
    /// way. Whatever lies under a good checksum would be the same next time.
    fn code(&self) -> ErrorCode {
        match self {
            Self::Format(0 | 1) => ErrorCode::INVALID_RECORD,
            Self::Length(_) | Self::Format(_) | Self::Checksum { .. } => ErrorCode::CORRUPT_MESSAGE,
            Self::Truncated { .. }
            | Self::UnknownCodec(_)
            | Self::Compression { .. }
            | Self::ExpandsTooFar { .. }
            | Self::RecordTooLarge { .. }
            | Self::Record { .. }
            | Self::MissingRecords { .. }
            | Self::ExtraRecords { .. } => ErrorCode::INVALID_RECORD,
        }
    }
}

impl RecordFault {
    fn is_about_time(&self) -> bool {
        match self {
            Self::Timestamp { .. } | Self::TimestampType => true,
            Self::NoKey | Self::OffsetDelta(_) | Self::Contents(_) => false,
        }
    }
}
