//! What nodes say to controllers. Only a controller listener serves these.

use bytes::Bytes;
use klamm_wire_derive::Wire;

use crate::{ErrorCode, Str, Uuid};

/// A message from one member of the metadata quorum to another.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10000, versions = 0..=0, flexible_from = 0)]
pub struct QuorumMessageRequest {
    /// In the quorum's own encoding.
    pub payload: Bytes,
}

/// The member's answer.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct QuorumMessageResponse {
    /// Set if the message was not taken.
    pub error_message: Option<Str>,
    /// In the quorum's own encoding.
    pub payload: Bytes,
}

/// Asks the active controller to decide and commit one operation.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10001, versions = 0..=0, flexible_from = 0)]
pub struct DecideRequest {
    /// The sender's cluster, or empty if it does not know yet.
    pub cluster_id: Str,
    /// The operation's name. With none, the request only asks for the controller's version.
    pub operation: Str,
    /// The operation, as the controller encodes it.
    pub arguments: Bytes,
    /// Who asked the sender.
    pub principal: Str,
    /// From where.
    pub address: Str,
    /// Under which client id.
    pub client_id: Str,
    /// When, in milliseconds since the epoch.
    pub asked_at: i64,
    /// Answers as usual, but changes nothing.
    pub validate_only: bool,
    /// Holds the answer until every live broker shows the controller's present version.
    pub await_brokers: bool,
}

/// What the controller decided.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct DecideResponse {
    /// Set if the operation was not decided. NOT_CONTROLLER means to ask again.
    pub error_code: ErrorCode,
    /// The cause.
    pub error_message: Option<Str>,
    /// The version of the metadata from which the outcome is true.
    pub image_version: i64,
    /// The outcome, as the controller encodes it.
    pub outcome: Bytes,
}

/// A broker's sign of life.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10002, versions = 0..=0, flexible_from = 0)]
pub struct PulseRequest {
    /// The broker's cluster.
    pub cluster_id: Str,
    /// The broker.
    pub broker_id: i32,
    /// Its registration.
    pub broker_epoch: i64,
    /// The version of the metadata that its clients see.
    pub image_version: i64,
    /// Whether its disks or request threads have stopped moving.
    pub is_stuck: bool,
    /// Whether it wants to hand over its partitions and stop.
    pub is_stopping: bool,
    /// Its data directories that have failed.
    pub offline_directories: Vec<Uuid>,
}

/// The controller's answer to a sign of life.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct PulseResponse {
    /// NOT_CONTROLLER means to ask again, and STALE_BROKER_EPOCH that the registration is over.
    pub error_code: ErrorCode,
    /// The version of the controller's metadata.
    pub image_version: i64,
    /// Whether a broker that is stopping has handed over all that it can.
    pub may_stop: bool,
}
