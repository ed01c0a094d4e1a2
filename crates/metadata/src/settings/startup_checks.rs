//! Settings that are each valid, but that a node must not start with.

use super::kind::Quoted;
use super::{BrokerSettings, Defaults, Level};
use crate::Overrides;

/// Java classes that protect a Kafka broker, and what would happen without each.
pub(super) const GUARD_CLASSES: [(&str, &str); 3] = [
    ("create.topic.policy.class.name", "topics that it forbids could be created"),
    ("alter.config.policy.class.name", "settings that it forbids could be set"),
    ("client.quota.callback.class", "its quotas would not hold"),
];

/// Refuses what asks for protection that Klamm cannot give. `raw` looks up any name that was given.
pub(super) fn check_protection<'a>(raw: impl Fn(&str) -> Option<&'a str>) -> Result<(), String> {
    for (name, danger) in GUARD_CLASSES {
        if let Some(class) = raw(name) {
            return Err(format!(
                "{name} names {}, which Klamm cannot run, so {danger}. Remove the setting to start \
                 without that protection",
                Quoted(class)
            ));
        }
    }
    Ok(())
}

/// Refuses a Java class that would decide who a client is. `name` may have a listener's prefix.
pub(super) fn check_identity_class(name: &str, class: &str) -> Result<(), String> {
    const KAFKAS_OWN: [(&str, &str); 2] = [
        ("principal.builder.class", ".security.authenticator.DefaultKafkaPrincipalBuilder"),
        ("ssl.engine.factory.class", ".security.ssl.DefaultSslEngineFactory"),
    ];
    match KAFKAS_OWN.iter().find(|(setting, _)| name.ends_with(setting)) {
        Some((_, own)) if !class.is_empty() && !class.ends_with(own) => Err(format!(
            "{} names {}, which Klamm cannot run, so clients might not be who that class takes \
             them for. Remove it, and see ssl.principal.mapping.rules",
            name.escape_debug(),
            Quoted(class)
        )),
        _ => Ok(()),
    }
}

impl BrokerSettings {
    /// Refuses settings that contradict each other.
    pub(super) fn check_together(&self) -> Result<(), String> {
        self.check_authorizer()?;
        Level::Cluster.check_together(&self.given)?;
        let none = Overrides::new();
        Defaults { broker: &none, cluster: &none, node: self }.check_live()?;
        if self.group_consumer_assignors.is_empty() {
            return Err("group.consumer.assignors is empty: name uniform, range or both".into());
        }
        if self.group_min_session_timeout_ms > self.group_max_session_timeout_ms {
            return Err(format!(
                "group.min.session.timeout.ms ({}) may not be above group.max.session.timeout.ms \
                 ({})",
                self.group_min_session_timeout_ms, self.group_max_session_timeout_ms
            ));
        }
        if self.log_dirs.is_empty() {
            return Err("log.dirs is empty: name a directory for the data".into());
        }
        if self.broker_heartbeat_interval >= self.broker_session_timeout {
            return Err(format!(
                "broker.heartbeat.interval.ms ({}) must be below broker.session.timeout.ms ({}), or \
                 every broker would be taken for dead",
                self.broker_heartbeat_interval.as_millis(),
                self.broker_session_timeout.as_millis()
            ));
        }
        let mut listeners = self.listeners.iter().chain(&self.membership.controller_listener);
        let kafka_is_local = listeners.all(|listener| listener.bind.is_loopback());
        match &self.http_listener {
            Some(http) if kafka_is_local && !http.is_loopback() => Err(format!(
                "klamm.http.listener ({http}) would be open to the network while the Kafka \
                 listeners are on loopback. Use localhost:{}, or open a Kafka listener too",
                http.port
            )),
            _ => Ok(()),
        }
    }

    /// Refuses the settings of a broker that found its peers through ZooKeeper. Each would start a
    /// cluster of its own, and clients would spread their records over all of them.
    pub(super) fn check_without_zookeeper(&self) -> Result<(), String> {
        let is_standalone = self.given.get("klamm.standalone").is_some_and(|it| it == "true");
        if is_standalone || !self.membership.seeds.is_empty() {
            return Ok(());
        }
        Err("zookeeper.connect is set, but Klamm does not use ZooKeeper, so each broker with these \
             settings would become a cluster of its own. Choose one or three brokers to keep the \
             metadata, and name them on every broker, each with a free port:\n    \
             controller.quorum.voters=1@HOST1:9093,2@HOST2:9093,3@HOST3:9093\n\
             If this is the only broker, add\n    klamm.standalone=true"
            .into())
    }
}
