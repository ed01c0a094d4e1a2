//! What the cluster's own topics are like.

use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{
    AUDIT_TOPIC, OFFSETS_TOPIC, Overrides, SCHEMAS_TOPIC, TRANSACTIONS_TOPIC, Topic,
    is_own_registry,
};

use crate::{audit, registry_topic};

/// The least that `segment.bytes` may be.
const SEGMENT_BYTES_MIN: i32 = 1 << 20;
/// For the topics that no broker setting is about.
const REPLICATION: usize = 3;

/// An internal topic, as the broker settings describe it.
pub(crate) struct InternalTopic {
    pub(crate) name: &'static str,
    pub(crate) partitions: usize,
    /// The replicas that it has once there are enough brokers.
    pub(crate) replication: usize,
    overrides: Overrides,
}

impl InternalTopic {
    pub(crate) fn all(settings: &BrokerSettings) -> [InternalTopic; 4] {
        let offsets = InternalTopic {
            name: OFFSETS_TOPIC,
            partitions: settings.offsets_topic_num_partitions as usize,
            replication: settings.offsets_topic_replication_factor as usize,
            overrides: compacted(settings.offsets_topic_segment_bytes, "producer"),
        };
        let mut overrides = compacted(settings.transaction_state_log_segment_bytes, "uncompressed");
        // A coordinator that had lost a verdict could give the other one.
        overrides.insert("unclean.leader.election.enable".into(), "false".into());
        if let Some(min_in_sync) = settings.transaction_state_log_min_isr {
            overrides.insert("min.insync.replicas".into(), min_in_sync.to_string());
        }
        let transactions = InternalTopic {
            name: TRANSACTIONS_TOPIC,
            partitions: settings.transaction_state_log_num_partitions as usize,
            replication: settings.transaction_state_log_replication_factor as usize,
            overrides,
        };
        let audit = InternalTopic {
            name: AUDIT_TOPIC,
            partitions: 1,
            replication: REPLICATION,
            overrides: audit::topic::overrides(settings),
        };
        let schemas = InternalTopic {
            name: SCHEMAS_TOPIC,
            partitions: 1,
            replication: REPLICATION,
            overrides: registry_topic::overrides(),
        };
        [offsets, transactions, audit, schemas]
    }

    /// What `topic` is meant to be like, if it is the cluster's own. Another registry's is not.
    pub(crate) fn of(topic: &Topic, settings: &BrokerSettings) -> Option<InternalTopic> {
        let is_own = topic.is_internal() || is_own_registry(&topic.overrides);
        InternalTopic::named(&topic.name, settings).filter(|_| is_own)
    }

    pub(crate) fn named(name: &str, settings: &BrokerSettings) -> Option<InternalTopic> {
        InternalTopic::all(settings).into_iter().find(|topic| topic.name == name)
    }

    pub(crate) fn overrides(&self) -> Overrides {
        self.overrides.clone()
    }
}

fn compacted(segment_bytes: i32, compression: &str) -> Overrides {
    let segment_setting = match segment_bytes {
        ..SEGMENT_BYTES_MIN => "internal.segment.bytes",
        _ => "segment.bytes",
    };
    Overrides::from([
        ("cleanup.policy".into(), "compact".into()),
        ("compression.type".into(), compression.into()),
        (segment_setting.into(), segment_bytes.to_string()),
    ])
}
