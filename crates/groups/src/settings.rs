//! The broker settings that groups obey.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::settings::BrokerSettings;

/// The broker settings that groups obey.
#[derive(Clone, Debug)]
pub struct GroupSettings {
    /// `group.min.session.timeout.ms` to `group.max.session.timeout.ms`.
    pub session_timeouts_ms: RangeInclusive<i32>,
    /// `group.initial.rebalance.delay.ms`.
    pub initial_rebalance_delay: Duration,
    /// `group.max.size`.
    pub members_max: usize,
    /// `offset.metadata.max.bytes`. Despite the name, Kafka counts UTF-16 units.
    pub offset_metadata_max: usize,
    /// `offsets.retention.minutes`.
    pub offsets_retention_ms: i64,
    /// `offsets.retention.check.interval.ms`.
    pub retention_check_interval: Duration,
    /// Where `group.consumer.*` is read, since the metadata can override it at any time.
    pub broker: Arc<BrokerSettings>,
}

impl GroupSettings {
    /// Those of a node that was started with `broker`.
    pub fn new(broker: Arc<BrokerSettings>) -> GroupSettings {
        GroupSettings {
            session_timeouts_ms: broker.group_min_session_timeout_ms
                ..=broker.group_max_session_timeout_ms,
            initial_rebalance_delay: broker.group_initial_rebalance_delay,
            members_max: broker.group_max_size,
            offset_metadata_max: broker.offset_metadata_max_bytes,
            offsets_retention_ms: broker.offsets_retention.as_millis() as i64,
            retention_check_interval: broker.offsets_retention_check_interval,
            broker,
        }
    }
}
