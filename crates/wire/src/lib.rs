//! The Kafka protocol: ids, error codes, messages and framing.

mod codec;
mod error_code;
pub mod frame;
mod ids;
mod message;
pub mod messages;
mod output;
mod records;
mod time;
mod uuid;

pub use codec::DecodeError;
pub use error_code::ErrorCode;
pub use ids::{
    BrokerEpoch, LeaderEpoch, NodeId, Offset, PartitionEpoch, ProducerEpoch, ProducerId,
};
pub use message::{ApiKey, Message, Request, RequestVisitor};
pub use output::{Output, Piece};
pub use records::{Chunk, FileRange, Records};
pub use time::{Monotonic, Now, Timestamp};
pub use uuid::{ParseUuidError, PartitionId, TopicId, Uuid};

/// Text in a message.
///
/// A decoded one shares its frame's memory, so copy it to a `String` before keeping it.
pub type Str = bytestring::ByteString;
