//! Kafka's own command-line tools, and with them its Java clients.

pub(super) mod acls;
mod settings;
pub(super) mod users;

use anyhow::Result;

use super::driver::{Driver, Subscription};
use super::group::{Member, expect_records, resume};
use super::tool::Tool;
use super::{Check, same};
use crate::kafka::Program;
use crate::node::Node;

pub(super) const CHECKS: &[Check] = &[
    ("kafka-topics", topics),
    ("kafka-console-producer and -consumer", console),
    ("kafka-consumer-groups on a live group", live_group),
    ("kafka-consumer-groups resets and deletes", idle_group),
    ("kafka-configs on a topic", settings::of_topic),
    ("kafka-configs on the broker", settings::of_broker),
    ("kafka-configs on a group", settings::of_group),
    ("kafka-configs on the loggers", settings::of_loggers),
    ("kafka-features", settings::features),
];

fn topics(node: &mut Node, _: &Driver) -> Result<()> {
    let topics = Tool(Program::Topics, node);
    topics
        .run("--create --topic orders --partitions 2 --config segment.ms=86400000")?
        .expect(&["Created topic orders."])?;
    topics.attempt("--create --topic orders", "")?.expect_exception("TopicExistsException")?;
    topics
        .attempt("--create --topic copies --replication-factor 2", "")?
        .expect_exception("InvalidReplicationFactorException")?;
    topics.run("--list")?.expect(&["orders"])?.expect_no("copies")?;

    topics.run("--alter --topic orders --partitions 3")?;
    topics.run("--describe --topic orders")?.expect(&[
        "Topic: orders TopicId: * PartitionCount: 3 ReplicationFactor: 1 Configs: *segment.ms=86400000",
        "Topic: orders Partition: 0 Leader: 1 Replicas: 1 Isr: 1",
        "Topic: orders Partition: 2 Leader: 1 Replicas: 1 Isr: 1",
    ])?;
    topics
        .attempt("--alter --topic orders --partitions 2", "")?
        .expect_exception("InvalidPartitionsException")?;

    topics.run("--delete --topic orders")?;
    topics.run("--list")?.expect_no("orders")
}

fn console(node: &mut Node, driver: &Driver) -> Result<()> {
    driver.create("console", 1, &[])?;
    let produce = |codec: &str, lines: &str| {
        let arguments = format!(
            "--topic console --compression-codec {codec} --reader-property parse.key=true \
             --reader-property parse.headers=true --reader-property null.marker=NULL"
        );
        Tool(Program::ConsoleProducer, node).feed(&arguments, lines)
    };
    let consume = |arguments: &str, expected: &[&str]| {
        let arguments = format!(
            "--topic console --max-messages {} {arguments} --formatter-property print.offset=true \
             --formatter-property print.headers=true --formatter-property print.key=true",
            expected.len()
        );
        let output = Tool(Program::ConsoleConsumer, node).run(&arguments)?;
        same("lines", &output.stdout.lines().collect::<Vec<_>>(), expected)
    };

    produce("snappy", "a:1,b:2\tfirst\tGrüße\nNULL\tgone\tNULL\nNULL\tNULL\tkeyless\n")?;
    let lines = [
        "Offset:0\ta:1,b:2\tfirst\tGrüße",
        "Offset:1\tNO_HEADERS\tgone\tnull",
        "Offset:2\tNO_HEADERS\tnull\tkeyless",
        "Offset:3\tc:3\tlater\trecord",
    ];
    consume("--group console --from-beginning", &lines[..3])?;
    produce("zstd", "c:3\tlater\trecord\n")?;
    consume("--group console --from-beginning", &lines[3..])?;
    consume("--partition 0 --offset 1", &lines[1..])
}

fn live_group(node: &mut Node, driver: &Driver) -> Result<()> {
    let records = driver.append(&mut driver.create("live", 2, &[])?, 9)?;
    let mut member = Member::join(driver, Subscription::to("live"))?;
    expect_records(&mut [&mut member], records)?;

    let groups = Tool(Program::ConsumerGroups, node);
    groups.run("--list --state")?.expect(&["live Stable"])?;
    // The columns: group, topic, partition, offset, end, lag, member, host and client.
    groups
        .run("--describe --group live")?
        .expect(&["live live 0 5 5 0 kgo-* /127.0.0.1 kgo", "live live 1 4 4 0 kgo-*"])?;
    groups.run("--describe --group live --members")?.expect(&["live kgo-* /127.0.0.1 kgo 2"])?;
    groups
        .run("--describe --group live --state")?
        .expect(&[&format!("live {} (1) range Stable 1", node.address())])?;
    groups.attempt("--delete --group live", "")?.expect_exception("GroupNotEmptyException")?;
    member.close()
}

fn idle_group(node: &mut Node, driver: &Driver) -> Result<()> {
    let mut topic = driver.create("idle", 2, &[])?;
    let mut records = driver.append(&mut topic, 10)?;
    resume(driver, "idle", records.clone())?;
    records.extend(driver.append(&mut topic, 3)?);

    let groups = Tool(Program::ConsumerGroups, node);
    let describe = || groups.run("--describe --group idle");
    describe()?.expect(&["idle idle 0 5 7 2 - - -", "idle idle 1 5 6 1 - - -"])?;
    groups
        .run("--reset-offsets --group idle --topic idle --shift-by -2 --execute")?
        .expect(&["idle idle 0 3", "idle idle 1 3"])?;
    resume(driver, "idle", records.split_off(6))?;

    groups.run("--delete-offsets --group idle --topic idle:0")?.expect(&["idle 0 Successful"])?;
    describe()?.expect(&["idle idle 1 6 6 0"])?.expect_no("idle idle 0")?;
    groups.run("--list")?.expect(&["idle"])?;
    groups.run("--delete --group idle")?;
    groups.run("--list")?.expect_no("idle")
}
