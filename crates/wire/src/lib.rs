//! The Kafka protocol: ids, error codes, messages and framing.

mod ids;
mod time;
mod uuid;

pub use ids::{
    BrokerEpoch, LeaderEpoch, NodeId, Offset, PartitionEpoch, ProducerEpoch, ProducerId,
};
pub use time::{Monotonic, Now, Timestamp};
pub use uuid::{ParseUuidError, PartitionId, TopicId, Uuid};
