//! The one table of broker, topic and group settings.
//!
//! Each setting is declared once, as a field of a struct such as [`BrokerSettings`] together
//! with its name, type, range, default and help. Parsing, validation, DescribeConfigs and the
//! reference page all read those rows.
//!
//! A topic's or a group's value comes from the first of these that has one: its own overrides, the
//! defaults set live for this broker, those set live for the cluster, the node's start-up
//! settings, and the table.

mod alter;
mod authorizer;
mod broker;
mod describe;
mod environment;
mod file;
mod group;
mod ignored;
mod kafka_wording;
mod kind;
mod listeners;
mod live;
mod load;
mod membership;
mod per_listener;
mod protocol;
#[cfg(test)]
mod reference;
mod sasl;
mod secrets;
mod startup_checks;
mod table;
#[cfg(test)]
mod tests;
mod throttles;
mod tls;
mod topic;
mod typed;

pub use alter::{
    Edit, InvalidSetting, Level, Operation, apply_edits, check_name, has_no_effect, validate,
};
pub use broker::BrokerSettings;
pub use describe::{Defaults, Described, Source, Synonym};
pub use group::GroupSettings;
pub use kafka_wording::kafka_complaint;
pub use listeners::{Address, Listener};
pub use live::LiveSettings;
pub use load::{LoadError, Notice, Sources};
pub use membership::{Membership, Seed};
pub use per_listener::{HTTP_LISTENER, OfListener};
pub use protocol::SecurityProtocol;
pub use sasl::jaas_file_in;
pub use secrets::is_secret;
pub use throttles::Throttles;
pub use topic::{
    CleanupPolicy, CompressionType, ThrottledReplicas, TimestampType, TopicSettings, Validation,
};
