//! Metadata records, the cluster image and the table of settings.
//!
//! The controller decides [`Record`]s, the quorum commits them in an [`Entry`], and every node
//! replays each entry on its [`Image`] of the cluster, which yields the next image and a [`Delta`].

mod broker;
mod deleted;
mod delta;
mod format;
mod image;
mod record;
mod replay;
pub mod settings;
mod topic;

pub use broker::{Broker, Endpoint};
pub use deleted::{DELETED_TOPICS_MAX, DeletedTopic};
pub use delta::Delta;
pub use format::{FORMAT_VERSION, FormatError};
pub use image::{ConfigScope, Image, ImageVersion, Overrides};
pub use record::{Change, Entry, Origin, PartitionStates, Record};
pub use replay::ReplayError;
pub use topic::{
    OFFSETS_TOPIC, Partition, TRANSACTIONS_TOPIC, Topic, TopicNameError, check_topic_name,
    is_internal_topic,
};
