//! The same command lines through Kafka's tools and through Klamm's Java-free ones, whose standard
//! output and exit status must match. The tables are in `suites/kafka-tools`.

mod comparison;
mod row;
mod tools;

use std::time::Instant;

use anyhow::Result;

use self::comparison::Comparison;
use self::tools::{Jvms, Tools};
use super::driver::{Driver, Library, Subscription, Topic, Transaction};
use super::group::{Member, await_shares, expect_records};
use super::report::{Outcome, Tally};
use super::{Judge, SETTINGS};
use crate::cluster::Cluster;
use crate::node::{Broker, Node};
use crate::toolchain::Binary;

const NAME: &str = "java-free";

/// Members learn of a change within a moment, and all groups are in one partition.
const OWN_SETTINGS: &[&str] = &[
    "group.consumer.min.heartbeat.interval.ms=200",
    "group.consumer.heartbeat.interval.ms=200",
    "offsets.topic.num.partitions=1",
];

type Check = (&'static str, fn(&mut Stage, &Driver) -> Result<()>);

/// Those that list all topics or all groups come before those that leave some behind.
const CHECKS: &[Check] = &[
    ("kafka-topics", |stage, _| stage.on_twins("topics")),
    ("kafka-consumer-groups", |stage, _| stage.on_twins("groups")),
    ("kafka-consumer-groups on groups with members", live_groups),
    ("kafka-console-producer", |stage, _| stage.on_twins("producer")),
    ("kafka-console-consumer", consumer),
    ("kafka-broker-api-versions", |stage, _| stage.on_twins("api-versions")),
    ("a cluster that has lost a node", lost_node),
];

pub(super) struct JavaFree {
    binary: Binary,
    jvms: Jvms,
    checks: Vec<Check>,
}

impl JavaFree {
    /// With `all`, every row starts a JVM, as Kafka's scripts do.
    pub(super) fn suite(binary: &Binary, all: bool) -> Box<dyn Judge> {
        let jvms = if all { Jvms::OneForEachRow } else { Jvms::Shared };
        Box::new(JavaFree { binary: binary.clone(), jvms, checks: CHECKS.to_vec() })
    }
}

impl Judge for JavaFree {
    fn name(&self) -> &str {
        NAME
    }

    fn select(&mut self, filter: &str) -> Result<bool> {
        self.checks.retain(|(check, _)| format!("{NAME}: {check}").contains(filter));
        Ok(!self.checks.is_empty())
    }

    fn run(&self, broker: &Broker) -> Result<Tally> {
        let program = Library::Librdkafka.prepare()?;
        let start = || -> Result<Node> {
            let mut node = Node::new(broker, &[SETTINGS, OWN_SETTINGS].concat())?;
            node.start().map(|()| node)
        };
        let tools = Tools::new(&self.binary.build()?, self.jvms)?;
        let mut stage = Stage { tools, twins: [start()?, start()?], broker: broker.clone() };
        let (driver, mut tally) =
            (Driver::new(&program, stage.twins[0].address()), Tally::default());
        for (name, check) in &self.checks {
            let began = Instant::now();
            let outcome = check(&mut stage, &driver)
                .and_then(|()| stage.twins.iter_mut().try_for_each(Node::ensure_running));
            let outcome =
                outcome.map_or_else(|it| Outcome::Failed(format!("{it:#}")), |()| Outcome::Passed);
            tally.record(NAME, name, began.elapsed(), &outcome);
        }
        Ok(tally)
    }
}

struct Stage {
    tools: Tools,
    /// Kafka's tools change the first, and Klamm's make the same changes to the second.
    twins: [Node; 2],
    broker: Broker,
}

impl Stage {
    fn on_twins(&mut self, table: &str) -> Result<()> {
        let [first, second] = &self.twins;
        Comparison::new(&mut self.tools, first.address(), Some(second.address())).run(table)
    }

    /// For what cannot be made twice alike.
    fn on_one(&mut self, address: &str, table: &str) -> Result<()> {
        Comparison::new(&mut self.tools, address, None).run(table)
    }
}

/// Groups of each protocol and of both, with static members, an idle one and unequal shares.
fn live_groups(stage: &mut Stage, driver: &Driver) -> Result<()> {
    let records = driver.append(&mut driver.create("wide", 12, &[])?, 7)?;
    driver.create("narrow", 1, &[])?;
    driver.create("odd", 3, &[])?;
    let join = |group, topic, broker_assigns, instance| {
        let subscription =
            Subscription { group, broker_assigns, instance, ..Subscription::to(topic) };
        Member::join(driver, subscription)
    };
    let mut lone = join("lone", "wide", false, None)?;
    expect_records(&mut [&mut lone], records)?;
    let mut members = vec![lone];
    for (group, protocols) in
        [("eager", [false, false]), ("modern", [true, true]), ("mixed", [true, false])]
    {
        let mut first = join(group, "narrow", protocols[0], Some("an-instance-with-a-long-name"))?;
        await_shares(&mut [&mut first], 1)?;
        let mut second = join(group, "odd", protocols[1], None)?;
        await_shares(&mut [&mut second], 3)?;
        members.extend([first, second]);
    }
    let address = stage.twins[0].address().to_owned();
    stage.on_one(&address, "live-groups")?;
    members.into_iter().try_for_each(Member::close)
}

fn consumer(stage: &mut Stage, driver: &Driver) -> Result<()> {
    for node in &stage.twins {
        let driver = driver.at(node.address());
        let mut topic = driver.create("ledger", 1, &[])?;
        let transaction = |commits| Transaction { commits, records: topic.records(3) };
        driver.transact([true, false, true].map(transaction).into())?;
    }
    stage.on_twins("consumer")
}

fn lost_node(stage: &mut Stage, driver: &Driver) -> Result<()> {
    let mut cluster = Cluster::new(&stage.broker, &[SETTINGS, OWN_SETTINGS].concat(), 1)?;
    cluster.node(2).set("broker.rack=east".into());
    cluster.start()?;
    let address = cluster.node(1).address().to_owned();
    stage.on_one(&address, "cluster")?;
    cluster.node(3).stop()?;
    let driver = driver.at(&address);
    driver.await_placement(&Topic::new("solo", 1), "no leader", |it| it.leader == -1)?;
    driver.await_placement(&Topic::new("spread", 3), "two in sync", |it| it.in_sync.len() == 2)?;
    stage.on_one(&address, "lost-node")?;
    cluster.ensure_running()
}
