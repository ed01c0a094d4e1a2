//! `klamm topic copy`.
//!
//! A copy can be killed at any moment and run again, and the target still gets each record once.
//! It needs no transaction, so that holds for readers at either isolation level:
//!
//! - It reads one partition at a time and places each record by a fixed rule, so what it writes
//!   after a [`Checkpoint`] is the same in every run.
//! - A later run passes over what the target has beyond the checkpoint ([`overlap`]).
//! - Every run writes as the same producer, with the target's offsets for sequence numbers. So a
//!   broker takes a batch only at the offset that it was made for, however late it arrives.

mod checkpoint;
mod overlap;
mod pump;
mod target;

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use serde::Serialize;

use self::checkpoint::Checkpoint;
use self::pump::Pump;
use crate::output::{count, note};
use crate::parse;
use crate::session::Session;
use crate::stop::Interrupts;

const AFTER_HELP: &str = "Example:
  klamm topic copy orders orders-v2 -p 24

Run the same command again to resume after a stop, or to add the records that came since.";

#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Args {
    /// The topic to read, which is left as it is
    #[arg(value_parser = parse::name)]
    source: String,
    /// The topic to create and fill
    #[arg(value_parser = parse::name)]
    target: String,
    /// How many partitions the target gets [default: as the source]
    #[arg(short, long, value_name = "COUNT", value_parser = value_parser!(i32).range(1..))]
    partitions: Option<i32>,
    /// How many copies of each partition [default: as the source]
    #[arg(short, long, value_name = "COUNT", value_parser = value_parser!(i16).range(1..))]
    replicas: Option<i16>,
    /// Give the target this setting, over those that it takes from the source; may be repeated
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = parse::setting)]
    config: Vec<(String, String)>,
}

#[derive(Serialize)]
struct Copied<'a> {
    source: &'a str,
    target: &'a str,
    partitions: usize,
    /// The records that this run wrote.
    copied: u64,
    /// Those that earlier runs wrote.
    copied_before: u64,
    /// The source's offsets from its first open transactions on, which a later run copies.
    held_back: u64,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<()> {
    ensure!(args.source != args.target, "a topic cannot be copied to itself; name a new one");
    let client = &session.client;
    let source = client.topic(&args.source).await?;
    let (target, checkpoint, ends) = target::prepare(client, &args, &source).await?;
    let mut pump = Pump::start(session, &source, &target, checkpoint, ends).await?;

    let outcome = Interrupts::catch()?.unless_interrupted(pump.run()).await;
    let result = Copied {
        source: &source.name,
        target: &target.name,
        partitions: target.partitions.len(),
        copied: pump.copied(),
        copied_before: pump.copied_before,
        held_back: pump.held_back,
    };
    drop(pump);
    let copied = count(result.copied, "record");
    outcome.context("interrupted").flatten().with_context(|| {
        format!("the copy stopped after {copied}, and the same command resumes it")
    })?;
    if result.held_back > 0 {
        note!(
            "Not copied yet: {} behind an open transaction. Run this again once that has ended.",
            count(result.held_back, "offset")
        );
    }
    session.show(&result, |Copied { source, target, partitions, copied_before, .. }| {
        let partitions = count(partitions, "partition");
        let before = match copied_before {
            0 => String::new(),
            before => format!(" Earlier runs copied {before}."),
        };
        format!("Copied {copied} from {source:?} to {target:?}, which has {partitions}.{before}")
    })
}
