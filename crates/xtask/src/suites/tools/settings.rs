//! `kafka-configs` and `kafka-features`.

use anyhow::{Result, ensure};

use crate::kafka::Program;
use crate::node::Node;
use crate::suites::driver::Driver;
use crate::suites::tool::Tool;

pub(super) fn of_topic(node: &mut Node, driver: &Driver) -> Result<()> {
    driver.create("tuned", 1, &[("retention.ms", "3600000")])?;
    let configs = Tool(Program::Configs, node);
    let producer = Tool(Program::ConsoleProducer, node);
    let long_line = "x".repeat(2000);

    configs.run("--alter --topic tuned --add-config max.message.bytes=1000")?;
    configs
        .run("--describe --topic tuned")?
        .expect(&[
            "max.message.bytes=1000 sensitive=false \
             synonyms={DYNAMIC_TOPIC_CONFIG:max.message.bytes=1000, \
             DEFAULT_CONFIG:message.max.bytes=1048588}",
            "retention.ms=3600000",
        ])?
        .expect_no("cleanup.policy=*")?;
    producer.attempt("--topic tuned", &long_line)?.expect_exception("RecordTooLargeException")?;
    configs
        .attempt("--alter --topic tuned --add-config retention.ms=soon", "")?
        .expect_exception("InvalidConfigurationException")?;

    configs.run("--alter --topic tuned --delete-config max.message.bytes")?;
    configs.run("--describe --topic tuned --all")?.expect(&[
        "max.message.bytes=1048588",
        "retention.ms=3600000",
        "cleanup.policy=delete",
    ])?;
    producer.feed("--topic tuned", &long_line).map(drop)
}

pub(super) fn of_broker(node: &mut Node, _: &Driver) -> Result<()> {
    let configs = Tool(Program::Configs, node);
    configs.run("--alter --broker-defaults --add-config log.cleaner.backoff.ms=9000")?;
    configs.run("--alter --broker 1 --add-config log.cleaner.backoff.ms=8000,num.io.threads=9")?;
    configs
        .attempt("--alter --broker 1 --add-config num.partitions=2", "")?
        .expect_exception("InvalidRequestException")?;
    configs.run("--describe --broker 1 --all")?.expect(&[
        "auto.create.topics.enable=false sensitive=false \
         synonyms={STATIC_BROKER_CONFIG:auto.create.topics.enable=false, \
         DEFAULT_CONFIG:auto.create.topics.enable=true}",
        "log.cleaner.backoff.ms=8000 sensitive=false \
         synonyms={DYNAMIC_BROKER_CONFIG:log.cleaner.backoff.ms=8000, \
         DYNAMIC_DEFAULT_BROKER_CONFIG:log.cleaner.backoff.ms=9000, \
         DEFAULT_CONFIG:log.cleaner.backoff.ms=15000}",
        "log.retention.hours=168",
        "num.io.threads=9",
        "num.partitions=1",
    ])?;

    configs.run("--alter --broker 1 --delete-config log.cleaner.backoff.ms,num.io.threads")?;
    configs
        .run("--describe --entity-type brokers")?
        .expect(&["log.cleaner.backoff.ms=9000"])?
        .expect_no("num.io.threads=*")?;
    configs.run("--alter --broker-defaults --delete-config log.cleaner.backoff.ms").map(drop)
}

pub(super) fn of_group(node: &mut Node, _: &Driver) -> Result<()> {
    let configs = Tool(Program::Configs, node);
    configs.run("--alter --group patient --add-config consumer.session.timeout.ms=55000")?;
    configs
        .attempt("--alter --group patient --add-config consumer.session.timeout.ms=1", "")?
        .expect_exception("InvalidConfigurationException")?;
    // With no name, the tool finds the group through ListConfigResources.
    configs
        .run("--describe --entity-type groups")?
        .expect(&["Dynamic configs for group patient are:", "consumer.session.timeout.ms=55000"])?
        .expect_no("consumer.heartbeat.interval.ms=*")?;
    configs
        .run("--describe --group patient --all")?
        .expect(&["consumer.heartbeat.interval.ms=5000"])?;
    configs.run("--describe --entity-type client-metrics")?.expect_no("*")
}

pub(super) fn of_loggers(node: &mut Node, _: &Driver) -> Result<()> {
    let configs = Tool(Program::Configs, node);
    for level in ["ERROR", "WARN"] {
        configs.run(&format!("--alter --broker-logger 1 --add-config root={level}"))?;
        configs.run("--describe --broker-logger 1")?.expect(&[&format!("root={level}")])?;
    }
    Ok(())
}

pub(super) fn features(node: &mut Node, _: &Driver) -> Result<()> {
    let features = Tool(Program::Features, node);
    let expect_levels = |transaction: i16, group: i16| {
        let line = |name, most, level| {
            format!(
                "Feature: {name} SupportedMinVersion: 0 SupportedMaxVersion: {most} \
                 FinalizedVersionLevel: {level}"
            )
        };
        let lines = [line("transaction.version", 2, transaction), line("group.version", 1, group)];
        let release = "Feature: metadata.version * * SupportedMaxVersion: 4.4-* * 4.4-*";
        features.run("describe")?.expect(&[&lines[0], &lines[1], release]).map(drop)
    };
    expect_levels(2, 1)?;
    let refused = features.attempt("upgrade --feature transaction.version=3", "")?;
    ensure!(!refused.succeeded, "an upgrade past the highest level succeeded");
    refused.expect(&["Could not upgrade transaction.version to 3."])?;
    features
        .run("downgrade --feature transaction.version=0 --unsafe --dry-run")?
        .expect(&["transaction.version can be downgraded to 0."])?;
    features.run("downgrade --feature transaction.version=1")?;
    features.run("disable --feature group.version")?.expect(&["group.version was disabled."])?;
    expect_levels(1, 0)?;
    features.run("upgrade --feature transaction.version=2 --feature group.version=1")?;
    expect_levels(2, 1)
}
