//! The controller core: decides changes to cluster metadata.
//!
//! [`Controller::draft`] starts from an image. Each operation on the [`Draft`] either refuses and
//! changes nothing, or adds records and applies them to the draft's own copy of the image. Nothing
//! is true until the quorum has committed those records, so the driver holds replies until then.

mod brokers;
mod configs;
mod create_partitions;
mod create_topics;
mod delete_topics;
mod draft;
mod in_sync;
mod limits;
mod operation;
mod placement;
mod producer_ids;
mod refusal;

pub use brokers::Registration;
pub use configs::{AlterConfigs, ConfigChange, ConfigResource};
pub use create_partitions::{CreatePartitions, NewPartitions};
pub use create_topics::{CreateTopics, CreatedTopic, EnsureTopics, METADATA_TOPIC, NewTopic};
pub use delete_topics::{DeleteTopics, TopicRef};
pub use draft::{Controller, Draft};
pub use in_sync::InSyncChange;
pub use limits::{
    NEW_PARTITIONS_PER_REQUEST_MAX, PARTITIONS_PER_BROKER_MAX, PARTITIONS_PER_TOPIC_MAX,
};
pub use operation::Operation;
pub use producer_ids::{AllocateProducerIds, PRODUCER_ID_BLOCK};
pub use refusal::Refusal;
