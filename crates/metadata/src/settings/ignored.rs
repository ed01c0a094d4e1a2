//! Kafka's broker settings that mean nothing here, so that its files work unchanged.

use super::per_listener;

/// Settings that are ignored for one reason.
pub(super) struct Family {
    /// Completes "ignored, because ...".
    pub(super) reason: &'static str,
    /// Separated by white space. One that ends in `*` stands for every name that starts so.
    names: &'static str,
}

pub(super) const JVM_REASON: &str = "there is no JVM";

pub(super) const FAMILIES: &[Family] = &[
    Family {
        reason: JVM_REASON,
        names: "config.providers config.providers.* kafka.metrics.* metric.reporters metrics.*
            auto.include.jmx.reporter security.providers telemetry.max.bytes ssl.provider
            ssl.keymanager.algorithm ssl.trustmanager.algorithm ssl.secure.random.implementation
            ssl.engine.factory.class principal.builder.class",
    },
    Family {
        reason: "there is no ZooKeeper",
        names: "zookeeper.* broker.id.generation.enable reserved.broker.max.id
            control.plane.listener.name controller.socket.timeout.ms inter.broker.protocol.version
            password.encoder.*",
    },
    Family {
        reason: "Klamm sizes its own threads, queues and buffers",
        names: "background.threads num.io.threads num.network.threads num.replica.fetchers
            num.recovery.threads.per.data.dir num.replica.alter.log.dirs.threads queued.max.requests
            log.cleaner.threads log.cleaner.io.buffer.size log.cleaner.io.buffer.load.factor
            offsets.load.buffer.size offsets.commit.required.acks group.coordinator.threads
            group.coordinator.append.linger.ms group.coordinator.background.threads
            group.coordinator.cached.buffer.max.bytes group.coordinator.new.enable
            group.consumer.assignor.offload.enable transaction.state.log.load.buffer.size
            delete.records.purgatory.purge.interval.requests fetch.purgatory.purge.interval.requests
            producer.purgatory.purge.interval.requests",
    },
    Family {
        reason: "Klamm keeps its own checkpoints and metadata log",
        names:
            "log.flush.offset.checkpoint.interval.ms log.flush.start.offset.checkpoint.interval.ms
            replica.high.watermark.checkpoint.interval.ms log.dir.failure.timeout.ms
            metadata.log.max.* metadata.log.segment.* metadata.max.* internal.metadata.*
            controller.performance.* server.max.startup.time.ms unstable.*",
    },
    Family {
        reason: "Klamm paces its own elections and connections between nodes",
        names: "early.start.listeners leader.imbalance.per.broker.percentage
            unclean.leader.election.interval.ms controlled.shutdown.max.retries
            controlled.shutdown.retry.backoff.ms initial.broker.registration.timeout.ms
            controller.quorum.append.linger.ms controller.quorum.auto.join.enable
            controller.quorum.election.* controller.quorum.fetch.*
            controller.quorum.request.timeout.ms controller.quorum.retry.backoff.ms
            replica.fetch.backoff.ms replica.fetch.min.bytes replica.socket.receive.buffer.bytes
            request.timeout.ms socket.connection.setup.*",
    },
    Family { reason: "whole brokers are drained, not directories", names: "cordoned.log.dirs" },
    Family {
        reason: "a connection uses the newest of ssl.enabled.protocols that both ends have",
        names: "ssl.protocol",
    },
    Family {
        reason: "there is no Kerberos, and there are no delegation tokens",
        names: "sasl.kerberos.* delegation.token.*",
    },
    Family {
        reason: "Klamm paces its own requests for tokens, makes them with a client secret, and \
                 gives a token's scope no meaning",
        names: "sasl.login.connect.timeout.ms sasl.login.read.timeout.ms sasl.login.refresh.*
            sasl.login.retry.* sasl.oauthbearer.assertion.* sasl.oauthbearer.header.urlencode
            sasl.oauthbearer.scope.claim.name",
    },
    Family {
        reason: "rates are not measured in windows",
        names: "quota.window.num replication.quota.* alter.log.dirs.replication.quota.*",
    },
    Family {
        reason: "a transaction is aborted the moment that it times out, and every write to one is \
                 checked",
        names: "transaction.abort.timed.out.transaction.cleanup.interval.ms
            transaction.partition.verification.enable add.partitions.to.txn.*",
    },
    Family { reason: "there is no two-phase commit", names: "transaction.two.phase.commit.enable" },
    Family {
        reason: "a pattern is matched whenever topics change",
        names: "group.consumer.regex.refresh.interval.ms",
    },
    Family {
        reason: "there are no share groups or Streams groups",
        names: "group.share.* group.streams.* share.* errors.deadletterqueue.*",
    },
    Family {
        reason: "there is no tiered storage",
        names: "remote.* rsm.config.* rlmm.config.* follower.fetch.last.tiered.offset.enable",
    },
    Family {
        reason: "Kafka 4 dropped them too",
        names: "log.message.format.version log.message.downconversion.enable
            log.message.timestamp.difference.max.ms",
    },
];

impl Family {
    pub(super) fn names(&self) -> impl Iterator<Item = &'static str> {
        self.names.split_whitespace()
    }
}

/// Why the setting is ignored, if it is one of Kafka's, with or without a listener's prefix.
pub(super) fn reason(name: &str) -> Option<&'static str> {
    match per_listener::split(name) {
        Some((_, row)) if row.is_per_listener => None,
        Some(_) => Some("only the settings of TLS and SASL can differ between listeners"),
        None => {
            let unprefixed = per_listener::splits(name).map(|(_, setting)| setting);
            unprefixed.chain([name]).find_map(unprefixed_reason)
        }
    }
}

fn unprefixed_reason(name: &str) -> Option<&'static str> {
    let covers = |pattern: &str| match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name == pattern,
    };
    FAMILIES.iter().find(|family| family.names().any(covers)).map(|family| family.reason)
}

/// The names that are spelled out in full.
pub(super) fn exact_names() -> impl Iterator<Item = &'static str> {
    FAMILIES.iter().flat_map(Family::names).filter(|name| !name.ends_with('*'))
}
