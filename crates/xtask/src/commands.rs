//! Starts an Apache Kafka, and aims the tests of the client commands at it.

use anyhow::Result;

use crate::node::{Broker, Node};
use crate::{kafka, process, toolchain};

const SETTINGS: &[&str] = &[
    "group.initial.rebalance.delay.ms=0",
    // Every test looks for groups to delete, in each of these.
    "offsets.topic.num.partitions=1",
    "transaction.state.log.num.partitions=1",
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the tests whose name contains one of these
    filters: Vec<String>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    kafka::home()?;
    let mut node = Node::new(&Broker::Kafka, SETTINGS)?;
    node.start()?;

    let mut tests = toolchain::cargo();
    // Selecting the workspace gives dependencies the features that its tests were built with.
    tests.args(["test", "--locked", "--workspace", "--test", "cli", "--"]).args(&args.filters);
    let tested = process::run(tests.env("KLAMM_TEST_BROKER", node.address()));
    if tested.is_err() {
        node.keep_evidence();
    }
    node.ensure_running().and(tested)
}
