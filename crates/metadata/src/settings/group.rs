//! The settings of a group.

use std::time::Duration;

use super::kind::{Kind, int};
use super::table::{Setting, rows, settings};
use super::{BrokerSettings, Defaults, Source};
use crate::Overrides;

settings! {
    /// What is in force on one broker for one group that the broker assigns.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct GroupSettings {}

    /// A member is removed after this long without a heartbeat.
    session_timeout: Duration = "consumer.session.timeout.ms", int(1), default("45000"),
        inherits(&["group.consumer.session.timeout.ms"]);
    /// How often each member sends a heartbeat.
    heartbeat_interval: Duration = "consumer.heartbeat.interval.ms", int(1), default("5000"),
        inherits(&["group.consumer.heartbeat.interval.ms"]);
    /// The least time between two assignments.
    assignment_interval: Duration = "consumer.assignment.interval.ms", int(0), default("1000"),
        inherits(&["group.consumer.assignment.interval.ms"]);
}

/// Kafka's group settings that are accepted, but change nothing.
pub(super) const INERT_ROWS: &[Setting] = rows! {
    /// No effect: Klamm chooses where an assignor runs.
    "consumer.assignor.offload.enable", Kind::Boolean, internal();
};

impl GroupSettings {
    /// What is in force for a group with these overrides. It allocates nothing.
    ///
    /// A value that this broker's bounds do not allow, because they have changed or another broker
    /// accepted it, counts as the nearest that they do.
    pub fn resolve(overrides: &Overrides, defaults: Defaults<'_>) -> GroupSettings {
        let (mut settings, node) = (GroupSettings::as_set(overrides, defaults), defaults.node);
        for (value, (least, most)) in settings.values().into_iter().zip(bounds(node)) {
            *value = (*value).min(most).max(least);
        }
        settings
    }

    /// Refuses overrides that this broker's bounds do not allow. `prefix` makes the names in the
    /// message those that the user gave.
    pub(super) fn check(
        overrides: &Overrides,
        defaults: Defaults<'_>,
        prefix: &str,
    ) -> Result<(), String> {
        let mut settings = GroupSettings::as_set(overrides, defaults);
        let bounded = ROWS.iter().zip(settings.values()).zip(bounds(defaults.node));
        for ((row, &mut value), (least, most)) in bounded {
            if !(least..=most).contains(&value) {
                let what = row.name.trim_start_matches("consumer.");
                let [value, least, most] = [value, least, most].map(|time| time.as_millis());
                return Err(format!(
                    "{prefix}{} ({value}) must be from group.consumer.min.{what} ({least}) to \
                     group.consumer.max.{what} ({most})",
                    row.name
                ));
            }
        }
        if settings.heartbeat_interval >= settings.session_timeout {
            return Err(format!(
                "{prefix}consumer.heartbeat.interval.ms ({}) must be below \
                 {prefix}consumer.session.timeout.ms ({}), or every member would be taken for dead",
                settings.heartbeat_interval.as_millis(),
                settings.session_timeout.as_millis()
            ));
        }
        Ok(())
    }

    fn as_set(overrides: &Overrides, defaults: Defaults<'_>) -> GroupSettings {
        GroupSettings::from_rows(|row| {
            let strongest = defaults.own_and_inherited(row, overrides, Source::Group).next();
            strongest.map(|synonym| synonym.value.into())
        })
    }

    /// In the order of the rows.
    fn values(&mut self) -> [&mut Duration; 3] {
        [&mut self.session_timeout, &mut self.heartbeat_interval, &mut self.assignment_interval]
    }
}

/// The least and the most of each setting, in the order of the rows.
fn bounds(node: &BrokerSettings) -> [(Duration, Duration); 3] {
    [
        (node.group_consumer_min_session_timeout, node.group_consumer_max_session_timeout),
        (node.group_consumer_min_heartbeat_interval, node.group_consumer_max_heartbeat_interval),
        (node.group_consumer_min_assignment_interval, node.group_consumer_max_assignment_interval),
    ]
}
