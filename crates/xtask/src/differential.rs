//! Starts one Kafka and one Klamm, and has `klamm-differential` compare them.

use std::process::Command;

use anyhow::{Context, Result};

use crate::node::{AUTHORIZER, Broker, Kind, Node, free_address};
use crate::process;
use crate::toolchain::{self, Binary};

/// What both brokers are given. Most of it keeps their timers from firing during a run.
const SETTINGS: &[&str] = &[
    "node.id=1",
    AUTHORIZER,
    "super.users=User:ANONYMOUS",
    "offsets.topic.num.partitions=3",
    "offsets.topic.replication.factor=1",
    "transaction.state.log.num.partitions=3",
    "transaction.state.log.replication.factor=1",
    "transaction.state.log.min.isr=1",
    "group.initial.rebalance.delay.ms=0",
    "group.consumer.session.timeout.ms=600000",
    "group.consumer.max.session.timeout.ms=600000",
    "log.initial.task.delay.ms=86400000",
    "log.retention.check.interval.ms=86400000",
    "log.cleaner.backoff.ms=86400000",
    "offsets.retention.check.interval.ms=86400000",
    "producer.id.expiration.check.interval.ms=86400000",
    "offsets.commit.timeout.ms=60000",
    // Kafka keeps a deleted topic's files for this long, and a run deletes thousands.
    "log.segment.delete.delay.ms=1000",
];

/// Those of `klamm_differential::USERS`, whose names are their passwords.
const USERS: [&str; 5] = ["ann", "bob", "cy", "dee", "eve"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many seeds to run
    #[arg(long, value_name = "COUNT", default_value_t = 40, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// The first of them
    #[arg(long, value_name = "SEED", default_value_t = 0)]
    from: u64,
    /// Run only this seed
    #[arg(long, conflicts_with_all = ["seeds", "from"])]
    seed: Option<u64>,
    /// Print each of its requests and answers
    #[arg(long, requires = "seed")]
    trace: bool,
    #[command(flatten)]
    binary: Binary,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let (first, count) = args.seed.map_or((args.from, args.seeds), |seed| (seed, 1));
    let program = toolchain::example("differential")?;

    let (mut nodes, mut addresses) = (Vec::new(), Vec::new());
    for kind in [Kind::Kafka, Kind::Klamm] {
        let (mut node, for_users) =
            (Node::new(&Broker::prepare(kind, &args.binary)?, SETTINGS)?, free_address()?);
        node.add_sasl_listener(&for_users, &["PLAIN"], &USERS.map(|user| (user, user)));
        addresses.extend([node.address().to_owned(), for_users]);
        nodes.push(node);
    }
    nodes.iter_mut().try_for_each(Node::launch)?;
    nodes.iter_mut().try_for_each(Node::await_serving)?;

    let mut command = Command::new(program);
    command.args(addresses).args([first.to_string(), count.to_string()]);
    let compared = process::run(command.args(args.trace.then_some("trace")));
    if compared.is_err() {
        nodes.iter_mut().for_each(Node::keep_evidence);
    }
    nodes.iter_mut().try_for_each(Node::ensure_running)?;
    compared.context("the differential test failed: replay a seed with --seed N --trace")
}
