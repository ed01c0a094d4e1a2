//! Kafka's tools for transactions, and with them its Java producer.

use std::process::Stdio;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::driver::Driver;
use super::tool::{Tool, capture};
use super::{Check, PATIENCE, same};
use crate::kafka::Program;
use crate::node::Node;
use crate::process::{Process, poll};

pub(super) const CHECKS: &[Check] = &[
    ("kafka-transactions finds and aborts an open one", abort_an_open_one),
    ("TransactionalMessageCopier copies once despite aborts", copy_with_aborts),
];

fn abort_an_open_one(node: &mut Node, driver: &Driver) -> Result<()> {
    driver.create("held", 1, &[])?;
    let mut producer = Tool(Program::ProducerPerformance, node).command(
        "--topic held --num-records 100000 --record-size 10 --throughput 10 --transactional-id slow \
         --transaction-duration-ms 900000 --command-property transaction.timeout.ms=900000",
    )?;
    let producer = Process::spawn(producer.stdout(Stdio::null()))?;
    let (tool, partition) = (Tool(Program::Transactions, node), "--topic held --partition 0");
    let producers = format!("describe-producers {partition}");
    poll(PATIENCE, "the first record", || {
        Ok(tool.run(&producers)?.has_line("* 0 * * * 0").then_some(()))
    })?;
    drop(producer);

    tool.run("list")?.expect(&["slow 1 * Ongoing"])?;
    tool.run("describe --transactional-id slow")?
        .expect(&["1 slow * 0 Ongoing 900000 * * held-0"])?;
    // It is older than the limit, but its coordinator knows of it.
    tool.run("find-hanging --broker-id 1 --max-transaction-timeout 0")?
        .expect(&["Topic Partition"])?
        .expect_no("held")?;

    tool.run(&format!("abort {partition} --start-offset 0"))?;
    tool.run(&producers)?.expect(&["* 0 * * * None"])?;
    tool.run("forceTerminateTransaction --transactionalId slow")?;
    tool.run("list --transactional-id-pattern sl.w")?.expect(&["slow 1 * Empty"])?;

    let states = ["Empty", "Ongoing", "PrepareAbort", "CompleteAbort", "Empty"];
    same("the stored states", &stored_states(node, states.len())?, &states)
}

/// The states in the first records of `__transaction_state`, as Kafka's own formatter reads them.
fn stored_states(node: &Node, count: usize) -> Result<Vec<Value>> {
    let output = Tool(Program::ConsoleConsumer, node).run(&format!(
        "--topic __transaction_state --from-beginning --max-messages {count} \
         --formatter org.apache.kafka.tools.consumer.TransactionLogMessageFormatter"
    ))?;
    let records = serde_json::Deserializer::from_str(&output.stdout).into_iter();
    let state = |record: serde_json::Result<Value>| {
        let record = record?;
        ensure!(record["key"]["data"]["transactionalId"] == "slow", "a stray record: {record}");
        Ok(record["value"]["data"]["transactionStatus"].clone())
    };
    records.map(state).collect()
}

fn copy_with_aborts(node: &mut Node, driver: &Driver) -> Result<()> {
    const COUNT: usize = 300;
    driver.create("originals", 1, &[])?;
    driver.create("copies", 1, &[])?;
    let numbers: Vec<_> = (0..COUNT).map(|number| number.to_string()).collect();
    Tool(Program::ConsoleProducer, node).feed("--topic originals", &numbers.join("\n"))?;

    let mut copier = Program::TransactionalMessageCopier.command()?;
    copier.args(["--broker-list", node.address()]).args(
        "--input-topic originals --input-partition 0 --output-topic copies --consumer-group copier \
         --transactional-id copier --transaction-size 5 --enable-random-aborts"
            .split_whitespace(),
    );
    let output = capture(&mut copier, "")?;
    ensure!(output.succeeded, "the copier failed:\n{}{}", output.stdout, output.stderr);

    let read = |isolation: &str, count: usize| {
        let arguments = format!(
            "--topic copies --partition 0 --offset earliest --isolation-level {isolation} \
             --max-messages {count}"
        );
        let output = Tool(Program::ConsoleConsumer, node).run(&arguments)?;
        anyhow::Ok(Vec::from_iter(output.stdout.lines().map(String::from)))
    };
    same("the committed copies", &read("read_committed", COUNT)?, &numbers)?;
    ensure!(read("read_uncommitted", COUNT)? != numbers, "the copier aborted nothing");
    Tool(Program::ConsumerGroups, node)
        .run("--describe --group copier")?
        .expect(&[&format!("copier originals 0 {COUNT} {COUNT} 0")])?;
    Ok(())
}
