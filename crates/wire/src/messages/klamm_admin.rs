//! The admin APIs that Klamm has and Kafka lacks.

use klamm_wire_derive::Wire;

use crate::{ErrorCode, Str, Uuid};

/// Asks for every registered broker, live or not.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10010, versions = 0..=0, flexible_from = 0)]
pub struct DescribeBrokersRequest {}

/// The brokers, in order of id.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct DescribeBrokersResponse {
    /// Set if they cannot be described.
    pub error_code: ErrorCode,
    /// The brokers.
    pub brokers: Vec<DescribedBroker>,
}

/// What DescribeCluster does not say about a broker.
#[derive(Clone, Debug, PartialEq, Wire)]
pub struct DescribedBroker {
    /// Its `node.id`.
    pub broker_id: i32,
    /// Its `klamm.tags`.
    pub tags: Vec<Str>,
    /// Whether it is down, as far as the controller knows.
    pub is_fenced: bool,
    /// Whether it is handing over its partitions in order to stop.
    pub is_stopping: bool,
    /// As in [`DrainBrokerRequest::drain`].
    pub drain: i8,
    /// How many of its data directories work.
    pub online_directories: i32,
}

/// Moves work away from a broker, and keeps it away.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10011, versions = 0..=0, flexible_from = 0)]
pub struct DrainBrokerRequest {
    /// The broker, which may be dead.
    pub broker_id: i32,
    /// 0 undoes a drain, 1 moves leadership, and 2 moves replicas too.
    pub drain: i8,
    /// Answers as usual, but changes nothing.
    pub validate_only: bool,
}

/// Whether the drain has begun.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct DrainBrokerResponse {
    /// Set if it has not.
    pub error_code: ErrorCode,
    /// The cause and the remedy.
    pub error_message: Option<Str>,
}

/// Gives every partition of a topic this many replicas, which the controller places.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10012, versions = 0..=0, flexible_from = 0)]
pub struct SetReplicationRequest {
    /// The topic.
    pub topic: Str,
    /// How many.
    pub replication_factor: i16,
    /// Answers as usual, but changes nothing.
    pub validate_only: bool,
}

/// Whether the reassignments have begun.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct SetReplicationResponse {
    /// Set if they have not.
    pub error_code: ErrorCode,
    /// The cause and the remedy.
    pub error_message: Option<Str>,
}

/// Asks for the `min.insync.replicas` in force on every partition. Where it is not set it depends
/// on the partition, so DescribeConfigs cannot say.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10013, versions = 0..=0, flexible_from = 0)]
pub struct DescribeMinInSyncRequest {}

/// The topics, in order of name.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct DescribeMinInSyncResponse {
    /// Set if they cannot be described.
    pub error_code: ErrorCode,
    /// The topics.
    pub topics: Vec<TopicMinInSync>,
}

/// How many replicas each partition of a topic needs in sync.
#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TopicMinInSync {
    /// The topic.
    pub name: Str,
    /// One number for each partition, in order.
    pub partitions: Vec<i32>,
}

/// Asks a group's coordinator what caused the group's recent rebalances.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10014, versions = 0..=0, flexible_from = 0)]
pub struct DescribeRebalancesRequest {
    /// The group.
    pub group_id: Str,
}

/// The rebalances that this coordinator has seen.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct DescribeRebalancesResponse {
    /// Set if the group cannot be described.
    pub error_code: ErrorCode,
    /// The latest, oldest first.
    pub rebalances: Vec<Rebalance>,
}

/// What started one rebalance.
#[derive(Clone, Debug, PartialEq, Wire)]
pub struct Rebalance {
    /// When, in milliseconds since the epoch.
    pub at: i64,
    /// The generation or group epoch that it leads to.
    pub generation: i32,
    /// The member that caused it, if one did.
    pub member_id: Option<Str>,
    /// That member's `group.instance.id`.
    pub instance_id: Option<Str>,
    /// Its client id.
    pub client_id: Str,
    /// Its address.
    pub client_host: Str,
    /// What the member did, such as "left", or else what happened.
    pub event: Str,
    /// Why, in its client's words, or the details of what happened.
    pub reason: Option<Str>,
}

/// Asks for the deleted topics that can still be restored.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10015, versions = 0..=0, flexible_from = 0)]
pub struct ListDeletedTopicsRequest {}

/// The topics, by name and then latest first.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct ListDeletedTopicsResponse {
    /// Set if they cannot be listed.
    pub error_code: ErrorCode,
    /// The topics.
    pub topics: Vec<RestorableTopic>,
}

/// A deleted topic that can still be restored.
#[derive(Clone, Debug, PartialEq, Wire)]
pub struct RestorableTopic {
    /// The name that it had.
    pub name: Str,
    /// Its id.
    pub topic_id: Uuid,
    /// How many partitions it has.
    pub partitions: i32,
    /// When it was deleted, in milliseconds since the epoch.
    pub deleted_at: i64,
    /// When it will be purged at the latest.
    pub purge_at: i64,
    /// Who deleted it.
    pub deleted_by: Str,
}

/// Brings back a deleted topic.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10016, versions = 0..=0, flexible_from = 0)]
pub struct RestoreTopicRequest {
    /// Its id.
    pub topic_id: Uuid,
    /// The name to give it.
    pub name: Str,
}

/// Whether the topic is back.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct RestoreTopicResponse {
    /// Set if it is not.
    pub error_code: ErrorCode,
    /// The cause and the remedy.
    pub error_message: Option<Str>,
}

/// Erases a deleted topic before its grace period is over.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10017, versions = 0..=0, flexible_from = 0)]
pub struct PurgeTopicRequest {
    /// Its id.
    pub topic_id: Uuid,
}

/// Whether the topic is gone for good.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct PurgeTopicResponse {
    /// Set if it is not.
    pub error_code: ErrorCode,
    /// The cause and the remedy.
    pub error_message: Option<Str>,
}

/// Asks a broker which transactions it aborted, in the partitions that it leads, because they were
/// open when a topic that has now been restored was deleted.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10018, versions = 0..=0, flexible_from = 0)]
pub struct DescribeRestorationRequest {
    /// The topic.
    pub topic_id: Uuid,
}

/// The transactions.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct DescribeRestorationResponse {
    /// Set if they cannot be described.
    pub error_code: ErrorCode,
    /// The transactions.
    pub aborted: Vec<AbortedOnRestore>,
}

/// A transaction's records in one partition, which `read_committed` consumers will not see.
#[derive(Clone, Debug, PartialEq, Wire)]
pub struct AbortedOnRestore {
    /// The partition.
    pub partition: i32,
    /// The transaction's producer.
    pub producer_id: i64,
    /// Its first record there.
    pub first_offset: i64,
}

/// Waits until the audit topic has every event that is committed so far.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10019, versions = 0..=0, flexible_from = 0)]
pub struct AwaitAuditTrailRequest {
    /// How long to wait.
    pub timeout_ms: i32,
}

/// How far the audit topic is behind.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct AwaitAuditTrailResponse {
    /// Set if that is not told.
    pub error_code: ErrorCode,
    /// How many of those events still wait in the metadata.
    pub waiting: i64,
}
