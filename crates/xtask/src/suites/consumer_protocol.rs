//! Groups that the broker assigns, and live groups that change protocol.

use anyhow::{Result, ensure};

use super::driver::{Driver, Subscription, Topic};
use super::group::{Member, await_shares, expect_records};
use super::tool::{Tool, capture};
use super::{Check, OneNode, SETTINGS, same};
use crate::kafka::Program;
use crate::node::{Broker, Node};

pub(super) const CHECKS: &[Check<Brisk>] = &[
    ("eager members change protocol one at a time", eager),
    ("cooperative members change protocol one at a time", cooperative),
    ("Kafka's tools on a group of both protocols", tools),
    ("a Java consumer resumes where librdkafka stopped", java),
];

const PARTITIONS: usize = 6;

/// A node whose members learn of a change within a moment, with all groups in one partition.
pub(super) struct Brisk {
    node: Node,
    is_kafka: bool,
}

impl OneNode for Brisk {
    fn start(broker: &Broker) -> Result<Self> {
        let own = [
            "group.consumer.min.heartbeat.interval.ms=200",
            "group.consumer.heartbeat.interval.ms=200",
            "offsets.topic.num.partitions=1",
        ];
        let mut node = Node::new(broker, &[SETTINGS, &own].concat())?;
        node.start().map(|()| Self { node, is_kafka: matches!(broker, Broker::Kafka) })
    }

    fn node(&mut self) -> &mut Node {
        &mut self.node
    }
}

/// Requires that the members share the topic out, and read its next records and no others.
fn share_and_read(driver: &Driver, topic: &mut Topic, members: &mut [Member]) -> Result<()> {
    let mut members: Vec<_> = members.iter_mut().collect();
    await_shares(&mut members, PARTITIONS)?;
    expect_records(&mut members, driver.append(topic, 2 * PARTITIONS)?)
}

fn eager(_: &mut Brisk, driver: &Driver) -> Result<()> {
    roll(driver, "eager", false, &[false, true, false])
}

/// Kafka takes librdkafka's cooperative assignor for a custom one, and so will not upgrade it.
fn cooperative(subject: &mut Brisk, driver: &Driver) -> Result<()> {
    let rounds = if subject.is_kafka { &[true, false][..] } else { &[true, false, true] };
    roll(driver, "cooperative", true, rounds)
}

/// Starts three members, and in each later round restarts them one by one. A round says whether
/// they use the consumer protocol.
fn roll(driver: &Driver, name: &str, cooperative: bool, rounds: &[bool]) -> Result<()> {
    let mut topic = driver.create(name, PARTITIONS, &[])?;
    let join = |broker_assigns| {
        Member::join(driver, Subscription { cooperative, broker_assigns, ..Subscription::to(name) })
    };
    let mut members = vec![join(rounds[0])?, join(rounds[0])?, join(rounds[0])?];
    share_and_read(driver, &mut topic, &mut members)?;
    for broker_assigns in rounds[1..].iter().flat_map(|round| [*round; 3]) {
        members.remove(0).close()?;
        share_and_read(driver, &mut topic, &mut members)?;
        members.push(join(broker_assigns)?);
        share_and_read(driver, &mut topic, &mut members)?;
    }
    members.into_iter().try_for_each(Member::close)
}

fn tools(Brisk { node, .. }: &mut Brisk, driver: &Driver) -> Result<()> {
    let mut topic = driver.create("mixed", PARTITIONS, &[])?;
    let classic = Subscription::to("mixed");
    let mut members = vec![Member::join(driver, classic)?];
    share_and_read(driver, &mut topic, &mut members)?;
    let by_pattern =
        Subscription { topic: "^mix.*", pattern: true, broker_assigns: true, ..classic };
    members.push(Member::join(driver, by_pattern)?);
    share_and_read(driver, &mut topic, &mut members)?;

    let list = || Tool(Program::Groups, node).run("--list");
    list()?.expect(&["mixed Consumer consumer"])?;
    let groups = Tool(Program::ConsumerGroups, node);
    groups.run("--list --type consumer --state stable")?.expect(&["mixed Consumer Stable"])?;
    // The columns: group, topic, partition, offset, end, lag, member, host and client.
    groups
        .run("--describe --group mixed")?
        .expect(&["mixed mixed 5 4 4 0 * /127.0.0.1 rdkafka"])?;
    groups
        .run("--describe --group mixed --state")?
        .expect(&[&format!("mixed {} (1) uniform Stable 2", node.address())])?;
    // After the partitions: epoch, assignment, target epoch, target, and whether it is upgraded.
    groups.run("--describe --group mixed --members --verbose")?.expect(&[
        "mixed * /127.0.0.1 rdkafka 3 * mixed:0,1,2 * mixed:0,1,2 false",
        "mixed * /127.0.0.1 rdkafka 3 * mixed:3,4,5 * mixed:3,4,5 true",
    ])?;

    members.remove(1).close()?;
    share_and_read(driver, &mut topic, &mut members)?;
    list()?.expect(&["mixed Classic consumer"])?;
    members.remove(0).close()?;
    expect_decoded(node)
}

/// Requires that `kafka-dump-log` understands each kind of record of a consumer group.
fn expect_decoded(node: &mut Node) -> Result<()> {
    node.stop()?;
    let segment = node.data_directory().join(format!("__consumer_offsets-0/{:020}.log", 0));
    let mut dump = Program::DumpLog.command()?;
    let output = capture(dump.args(["--offsets-decoder", "--files"]).arg(segment), "")?;
    let all = format!("{}{}", output.stdout, output.stderr);
    ensure!(output.succeeded && !all.contains("Error at offset"), "kafka-dump-log says: {all}");
    for text in [
        r#""metadataHash":"#,
        r#""classicMemberMetadata":null"#,
        r#""supportedProtocols":[{"name":"range""#,
        r#""assignmentTimestamp":"#,
        r#""topicPartitions":[{"topicId":"#,
        r#""assignmentEpochs":["#,
        r#""topics":["mixed"]"#,
    ] {
        ensure!(all.contains(text), "kafka-dump-log printed no {text} in: {all}");
    }
    node.start()
}

fn java(Brisk { node, .. }: &mut Brisk, driver: &Driver) -> Result<()> {
    let mut topic = driver.create("java", 1, &[])?;
    let mut member = Member::join(driver, Subscription::to("java"))?;
    expect_records(&mut [&mut member], driver.append(&mut topic, 2)?)?;
    member.close()?;
    for offset in 2..4 {
        driver.append(&mut topic, 1)?;
        let output = Tool(Program::ConsoleConsumer, node).run(
            "--topic java --group java --command-property group.protocol=consumer \
             --from-beginning --max-messages 1 --formatter-property print.offset=true \
             --formatter-property print.value=false",
        )?;
        same("lines", &output.stdout.lines().collect::<Vec<_>>(), &[format!("Offset:{offset}")])?;
    }
    Ok(())
}
