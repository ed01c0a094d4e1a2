//! How a node's schema registry reads and writes `_schemas` through that topic's leader.

use bytes::Bytes;
use klamm_wire_derive::Wire;

use crate::{ErrorCode, Str, Uuid};

/// How far a registry has read. The default is before the first record of any topic.
#[derive(Clone, Debug, PartialEq, Wire)]
pub struct SchemaLogPosition {
    /// The topic that was read.
    pub topic_id: Uuid,
    /// The epoch of the leader that answered.
    pub leader_epoch: i32,
    /// The offset to read on from.
    pub offset: i64,
    /// The epoch in which the offset before that was written, or -1.
    pub last_epoch: i32,
}

/// Asks for committed records.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10050, versions = 0..=0, flexible_from = 0)]
pub struct ReadSchemaLogRequest {
    /// The epoch that the sender takes the leader to be in.
    pub leader_epoch: i32,
    /// Where to begin.
    pub from: SchemaLogPosition,
}

/// The next records.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct ReadSchemaLogResponse {
    /// UNKNOWN_TOPIC_OR_PARTITION if there is no such topic. Any other error may pass.
    pub error_code: ErrorCode,
    /// The cause.
    pub error_message: Option<Str>,
    /// Set if the log does not continue what was read before, so these are its first records.
    pub is_from_start: bool,
    /// Whole batches.
    pub records: Bytes,
    /// Where they end.
    pub next: SchemaLogPosition,
    /// Whether nothing after them is committed.
    pub is_at_end: bool,
    /// Why nothing may be appended, if so.
    pub read_only_because: Option<Str>,
}

/// Appends a batch, if the leader's epoch and its log's end are still those that it was decided on.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10051, versions = 0..=0, flexible_from = 0)]
pub struct AppendSchemaLogRequest {
    /// The sender.
    pub node_id: i32,
    /// Where the log has to end.
    pub at: SchemaLogPosition,
    /// One batch, or nothing to give up a turn.
    pub batch: Bytes,
}

/// Comes once the batch is committed.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct AppendSchemaLogResponse {
    /// After REQUEST_TIMED_OUT the batch may yet be committed, and after any other it is not in the
    /// log. OFFSET_OUT_OF_RANGE says that another came first, and that the next turn is the sender's.
    pub error_code: ErrorCode,
    /// The cause.
    pub error_message: Option<Str>,
}
