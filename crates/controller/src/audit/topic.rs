//! The audit topic's settings, which keep its events whatever a client asks for.

use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{AUDIT_TOPIC, ConfigScope, Overrides, Record};

use crate::refusal::refuse;
use crate::{Draft, Refusal};

const RETENTION: &str = "retention.ms";

/// These only move replicas.
const ALTERABLE: &[&str] = &[
    "follower.replication.throttled.replicas",
    "klamm.placement",
    "leader.replication.throttled.replicas",
];

/// Every setting through which a cluster-wide default could drop or refuse an event.
const FIXED: &[(&str, &str)] = &[
    ("cleanup.policy", "delete"),
    // The metadata lets go of an event once this topic has it.
    ("flush.messages", "1"),
    ("retention.bytes", "-1"),
    ("segment.bytes", "67108864"),
    ("segment.ms", "604800000"),
    ("unclean.leader.election.enable", "false"),
];

pub(crate) fn overrides(settings: &BrokerSettings) -> Overrides {
    let fixed = FIXED.iter().map(|&(name, value)| (name.into(), value.into()));
    fixed.chain([(RETENTION.into(), settings.klamm_audit_retention_ms.to_string())]).collect()
}

/// Refuses to change the audit topic's overrides from `old` to `new`, unless that is harmless.
pub(crate) fn check_change(old: &Overrides, new: &Overrides) -> Result<(), Refusal> {
    let mut changed = old.keys().chain(new.keys()).filter(|&name| old.get(name) != new.get(name));
    match changed.find(|name| !ALTERABLE.contains(&name.as_str())) {
        Some(name) => refuse!(
            POLICY_VIOLATION,
            "no client can change {name} of {AUDIT_TOPIC}; klamm.audit.retention.ms on the \
             controllers says how long it keeps events"
        ),
        None => Ok(()),
    }
}

impl Draft<'_> {
    /// Gives the audit topic the retention that this controller was started with.
    pub(crate) fn apply_audit_retention(&mut self) {
        let before = self.image.clone();
        let Some(topic) = before.topic_named(AUDIT_TOPIC) else { return };
        let mut wanted = topic.overrides.clone();
        wanted.extend(overrides(&self.controller.settings));
        if wanted != topic.overrides {
            self.record(Record::Overrides {
                scope: ConfigScope::Topic(topic.id),
                overrides: wanted,
            });
            self.audit("ApplySettings", &before);
        }
    }
}
