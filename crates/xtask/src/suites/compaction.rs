//! What Kafka's own tester and every client make of a compacted log.

use std::time::SystemTime;

use anyhow::{Context, Result, ensure};

use super::driver::{Acks, Driver, Library, Record, Subscription, Transaction};
use super::group::{Member, expect_records};
use super::tool::Tool;
use super::{Check, OneNode, PATIENCE, SETTINGS, same};
use crate::kafka::Program;
use crate::node::{Broker, Node};
use crate::process;

pub(super) const CHECKS: &[Check<Cleaner>] = &[
    ("LogCompactionTester finds the last value of every key", tester),
    ("every client reads what was committed", committed),
];

/// The tester sets nothing on its topics but the policy.
const EAGER: &[&str] = &[
    "log.cleaner.backoff.ms=100",
    "log.cleaner.min.cleanable.ratio=0.05",
    "log.segment.bytes=1048576",
];
const TOPIC: &str = "ledger";

/// A node that compacts early and often.
pub(super) struct Cleaner(Node);

impl OneNode for Cleaner {
    fn start(broker: &Broker) -> Result<Self> {
        let mut node = Node::new(broker, &[SETTINGS, EAGER].concat())?;
        node.start().map(|()| Self(node))
    }

    fn node(&mut self) -> &mut Node {
        &mut self.0
    }
}

fn tester(Cleaner(node): &mut Cleaner, _: &Driver) -> Result<()> {
    const WRITTEN: u32 = 300_000;
    let arguments = format!("--messages {WRITTEN} --duplicates 10 --percent-deletes 10 --sleep 5");
    let output = Tool(Program::LogCompactionTester, node).run(&arguments)?;
    output.expect(&["Validated * values, 0 mismatches.", "Data verification is completed"])?;
    // It is just as content if nothing was compacted.
    let counts = format!("{WRITTEN} rows of data produced, ");
    let read = output.stdout.lines().find_map(|line| line.strip_prefix(&counts)?.split(' ').next());
    let read: u32 = read.with_context(|| format!("no counts in:\n{}", output.stdout))?.parse()?;
    ensure!(read < WRITTEN / 2, "{read} of {WRITTEN} records were left");
    Ok(())
}

fn record(key: &str, value: Option<&str>) -> Record {
    let now = SystemTime::UNIX_EPOCH.elapsed().expect("it is past 1970");
    Record {
        topic: TOPIC.to_owned(),
        partition: 0,
        offset: 0,
        timestamp: now.as_millis() as i64,
        key: Some(key.to_owned()),
        value: value.map(str::to_owned),
        headers: Vec::new(),
    }
}

fn transaction(commits: bool, records: &[(&str, Option<&str>)]) -> Transaction {
    Transaction {
        commits,
        records: records.iter().map(|&(key, value)| record(key, value)).collect(),
    }
}

/// The log begins with an empty batch and a gap where markers were, and ends with transactions that
/// are too small a share of it to be compacted.
fn committed(Cleaner(node): &mut Cleaner, driver: &Driver) -> Result<()> {
    let settings =
        [("cleanup.policy", "compact"), ("segment.ms", "1"), ("delete.retention.ms", "1")];
    let topic = driver.create(TOPIC, 1, &settings)?;
    driver.produce(&[record("changed", Some("0"))], Acks::ALL, "none")?;
    let mut expected = driver.transact(vec![
        transaction(true, &[("deleted", Some("1")), ("changed", Some("1"))]),
        transaction(false, &[("changed", Some("aborted"))]),
        transaction(true, &[("deleted", None)]),
        transaction(true, &[("kept", Some("1")), ("changed", Some("2"))]),
        transaction(false, &[("kept", None), ("never", Some("aborted"))]),
        transaction(true, &[("changed", Some("3"))]),
        transaction(false, &[("changed", Some("aborted"))]),
    ])?;
    expected.retain(|it| it.key.as_deref() == Some("kept") || it.value.as_deref() == Some("3"));

    // Kafka looks at a log again only once more is written.
    let filler = "x".repeat(100_000);
    process::poll(PATIENCE, "the tombstone to go", || {
        let key = format!("filler-{}", expected.len());
        expected.extend(driver.transact(vec![transaction(true, &[(&key, Some(&filler))])])?);
        Ok((driver.seek(&topic, 0)?.as_ref() == expected.first()).then_some(()))
    })?;
    expected.extend(driver.transact(vec![
        transaction(true, &[("before", Some("1"))]),
        transaction(false, &[("kept", Some("aborted"))]),
        transaction(true, &[("after", Some("1"))]),
    ])?);

    for library in Library::ALL {
        let (program, group) = (library.prepare()?, library.name());
        let subscription = Subscription { group, read_committed: true, ..Subscription::to(TOPIC) };
        let mut member = Member::join(&Driver::new(&program, node.address()), subscription)?;
        expect_records(&mut [&mut member], expected.clone()).context(group)?;
        member.close()?;
    }
    let output = Tool(Program::ConsoleConsumer, node).run(&format!(
        "--topic {TOPIC} --partition 0 --offset earliest --isolation-level read_committed \
         --max-messages {} --formatter-property print.offset=true \
         --formatter-property print.value=false",
        expected.len()
    ))?;
    let offsets = Vec::from_iter(expected.iter().map(|record| format!("Offset:{}", record.offset)));
    same("the Java client's lines", &Vec::from_iter(output.stdout.lines()), &offsets)
}
