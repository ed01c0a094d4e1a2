//! Settings that are each valid, but that a node must not start with.

use super::kind::{Quoted, items};
use super::{Address, BrokerSettings, Level};

/// Java classes that protect a Kafka broker, and what would happen without each.
pub(super) const GUARD_CLASSES: [(&str, &str); 4] = [
    ("authorizer.class.name", "every client could do everything"),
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
    match raw("security.inter.broker.protocol") {
        Some(protocol) if !protocol.eq_ignore_ascii_case("PLAINTEXT") => Err(format!(
            "security.inter.broker.protocol asks for {}, but Klamm has neither TLS nor SASL. \
             Remove the setting to start without that protection",
            Quoted(protocol)
        )),
        _ => Ok(()),
    }
}

impl BrokerSettings {
    /// Refuses settings that contradict each other.
    pub(super) fn check_together(&self) -> Result<(), String> {
        Level::Cluster.check_together(&self.given)?;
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
        let kafka_is_local = self.listeners.iter().all(|listener| listener.bind.is_loopback());
        match &self.http_listener {
            Some(http) if kafka_is_local && !http.is_loopback() => Err(format!(
                "klamm.http.listener ({http}) would be open to the network while the Kafka \
                 listeners are on loopback. Use localhost:{}, or open a Kafka listener too",
                http.port
            )),
            _ => Ok(()),
        }
    }

    /// Refuses the settings of one node among several. Each would start a cluster of its own, and
    /// clients would spread their records over all of them.
    pub(super) fn check_alone(&self, has_zookeeper: bool) -> Result<(), String> {
        let given = |name| self.given.get(name).map(String::as_str);
        let id = self.node_id;
        let servers = items(given("controller.quorum.bootstrap.servers").unwrap_or_default())
            .map(str::parse)
            .collect::<Result<Vec<Address>, String>>()
            .map_err(|error| format!("controller.quorum.bootstrap.servers: {error}"))?;

        if has_zookeeper && self.voters.is_empty() && given("klamm.standalone") != Some("true") {
            return Err(format!(
                "zookeeper.connect is set, but Klamm does not use ZooKeeper, so each broker with \
                 these settings would become a cluster of its own. If this is the only broker, \
                 add\n    klamm.standalone=true\nor name it as the only controller:\n    \
                 controller.quorum.voters={id}@localhost:9093"
            ));
        }
        if let Some(roles) = given("process.roles").filter(|roles| items(roles).count() == 1) {
            return Err(format!(
                "process.roles is only {roles}, but a cluster has one node, which must do both. \
                 Use process.roles=broker,controller"
            ));
        }
        if let Some(other) = self.voters.iter().find(|voter| voter.id != id) {
            return Err(format!(
                "controller.quorum.voters lists node {}, but a cluster has one node and this is \
                 node {id}. List only this node, or remove the setting",
                other.id
            ));
        }
        if self.voters.is_empty() && servers.len() > 1 {
            return Err("controller.quorum.bootstrap.servers lists several nodes, but a cluster \
                        has one. List only this node, or remove the setting"
                .into());
        }
        Ok(())
    }
}
