//! `cargo xtask chaos`: every kind of harm to a cluster, under the clients of `suites/chaos`.

mod disk;
mod episode;
mod fault;
mod network;
mod replicas;
mod rig;
mod table;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use self::episode::Kind;
use self::rig::{Audit, Rig};
use self::table::Table;
use crate::node::{Broker, Node};
use crate::process;
use crate::toolchain::{self, Binary};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Go on for this long [default: until each kind of fault has come once]
    #[arg(long)]
    minutes: Option<u32>,
    /// Repeat the records and the faults of an earlier run [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// Only these kinds of fault [default: all]
    #[arg(long, value_name = "KIND,...", value_delimiter = ',')]
    faults: Vec<Kind>,
    /// Keep the logs and the data even if the test passes
    #[arg(long)]
    keep: bool,
    #[command(flatten)]
    binary: Binary,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let kinds = if args.faults.is_empty() { Kind::value_variants() } else { &args.faults };
    let fills_disks = kinds.iter().any(|kind| kind.fills_a_disk());
    if fills_disks {
        disk::enter_mount_namespace()?;
    }
    let broker = Broker::Klamm(args.binary.build()?);
    let clients = toolchain::go_program("suites/chaos")?;
    let seed = args.seed.unwrap_or_else(|| fastrand::u64(..));
    let length = Duration::from_mins(args.minutes.unwrap_or(0).into());

    let mut rig = Rig::new(&broker, &clients, fills_disks)?;
    let mut table = Table::default();
    let outcome = rig
        .start(seed)
        .and_then(|()| harm(&mut rig, kinds, length, seed, &mut table))
        .and_then(|()| read_back(&mut rig));
    print!("{table}");
    ensure!(!process::is_interrupted(), "interrupted");
    if let Err(error) = &outcome {
        rig.note(format_args!("failed: {}", format!("{error:#}").lines().next().unwrap_or("")));
    }
    if outcome.is_err() || args.keep {
        rig.keep_evidence();
    }
    println!("{}", outcome.with_context(|| format!("the chaos test failed with seed {seed}"))?);
    Ok(())
}

/// Goes through all of `kinds` in a random order, and again while there is time left.
fn harm(
    rig: &mut Rig,
    kinds: &[Kind],
    length: Duration,
    seed: u64,
    table: &mut Table,
) -> Result<()> {
    let (began, mut random) = (Instant::now(), fastrand::Rng::with_seed(seed));
    let mut round = Vec::new();
    for number in 1.. {
        if number > kinds.len() && began.elapsed() >= length {
            break;
        }
        if round.is_empty() {
            round = kinds.to_vec();
            random.shuffle(&mut round);
        }
        let kind = round.pop().expect("there is a kind");
        rig.note(format_args!("episode {number}: {kind}"));
        let outcome = episode::run(kind, rig, &mut random.fork());
        table.add(kind, outcome.with_context(|| format!("in episode {number}, {kind}"))?);
    }
    Ok(())
}

fn read_back(rig: &mut Rig) -> Result<String> {
    rig.note("reading everything back");
    let verdict = rig.finish_clients()?;
    ensure!(verdict.faults.is_empty(), "{}", verdict.faults.join("\n"));
    let (records, commits, resumptions) =
        (verdict.acknowledged, verdict.commits, verdict.resumptions);
    let Audit { committed, aborted, doubtful, resumptions: restarts, deleted, .. } = verdict.bank;
    let counts = [records, commits, resumptions, committed, aborted, restarts, deleted];
    ensure!(!counts.contains(&0), "a client did nothing: {verdict:?}");
    for (error, times) in verdict.bank.setbacks.iter().flatten() {
        rig.note(format_args!("a transactional producer started over {times} times for: {error}"));
    }

    rig.stop_nodes()?;
    let directories: Vec<_> = rig.cluster.nodes().iter().map(Node::data_directory).collect();
    let mut bytes = 0;
    for (partition, &end) in &verdict.ends {
        bytes += replicas::compare(&directories, partition, end)?;
    }
    Ok(format!(
        "\nOf {records} acknowledged records, 0 were lost, duplicated or reordered.\n\
         The group read them all, and resumed {resumptions} times from its {commits} commits.\n\
         Every replica shows all of {committed} committed transfers and nothing of {aborted} \
         aborted ones. The producers of {doubtful} were left in doubt.\n\
         The offsets agreed with the transfers at each of {restarts} restarts.\n\
         Of {deleted} deleted keys, no replica has a value or a tombstone.\n\
         The replicas of {} partitions hold the same {bytes} bytes.",
        verdict.ends.len()
    ))
}
