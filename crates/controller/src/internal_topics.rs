//! What the coordinators' topics are like.

use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{OFFSETS_TOPIC, Overrides, TRANSACTIONS_TOPIC};

/// The least that `segment.bytes` may be.
const SEGMENT_BYTES_MIN: i32 = 1 << 20;

/// An internal topic, as the broker settings describe it.
pub(crate) struct InternalTopic {
    pub(crate) name: &'static str,
    pub(crate) partitions: usize,
    /// The replicas that it has once there are enough brokers.
    pub(crate) replication: usize,
    segment_bytes: i32,
    min_in_sync: Option<i32>,
}

impl InternalTopic {
    pub(crate) fn all(settings: &BrokerSettings) -> [InternalTopic; 2] {
        let offsets = InternalTopic {
            name: OFFSETS_TOPIC,
            partitions: settings.offsets_topic_num_partitions as usize,
            replication: settings.offsets_topic_replication_factor as usize,
            segment_bytes: settings.offsets_topic_segment_bytes,
            min_in_sync: None,
        };
        let transactions = InternalTopic {
            name: TRANSACTIONS_TOPIC,
            partitions: settings.transaction_state_log_num_partitions as usize,
            replication: settings.transaction_state_log_replication_factor as usize,
            segment_bytes: settings.transaction_state_log_segment_bytes,
            min_in_sync: settings.transaction_state_log_min_isr,
        };
        [offsets, transactions]
    }

    pub(crate) fn named(name: &str, settings: &BrokerSettings) -> Option<InternalTopic> {
        InternalTopic::all(settings).into_iter().find(|topic| topic.name == name)
    }

    pub(crate) fn overrides(&self) -> Overrides {
        let segment_setting = match self.segment_bytes {
            ..SEGMENT_BYTES_MIN => "internal.segment.bytes",
            _ => "segment.bytes",
        };
        let mut overrides = Overrides::from([
            ("cleanup.policy".into(), "compact".into()),
            (segment_setting.into(), self.segment_bytes.to_string()),
        ]);
        let mut set = |name: &str, value: &str| overrides.insert(name.into(), value.into());
        if self.name == TRANSACTIONS_TOPIC {
            set("compression.type", "uncompressed");
            // A coordinator that had lost a verdict could give the other one.
            set("unclean.leader.election.enable", "false");
        } else {
            set("compression.type", "producer");
        }
        if let Some(min_in_sync) = self.min_in_sync {
            set("min.insync.replicas", &min_in_sync.to_string());
        }
        overrides
    }
}
