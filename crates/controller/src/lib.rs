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
mod placement;
mod producer_ids;
mod refusal;

pub use brokers::Registration;
pub use configs::{ConfigChange, ConfigResource};
pub use create_partitions::NewPartitions;
pub use create_topics::{METADATA_TOPIC, NewTopic};
pub use delete_topics::TopicRef;
pub use draft::{Controller, Draft};
pub use in_sync::InSyncChange;
pub use limits::{
    NEW_PARTITIONS_PER_REQUEST_MAX, PARTITIONS_PER_BROKER_MAX, PARTITIONS_PER_TOPIC_MAX,
};
pub use producer_ids::PRODUCER_ID_BLOCK;
pub use refusal::Refusal;
