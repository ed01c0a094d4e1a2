//! The client commands. Those that need only the Kafka protocol work against Apache Kafka too.
//!
//! Results go to standard output, as a table or as JSON; everything else goes to standard error.

mod cluster;
mod consume;
mod group;
mod output;
mod parse;
mod produce;
mod progress;
mod properties;
mod session;
mod stop;
mod survey;
mod topic;

use std::process::ExitCode;

use anyhow::Result;
use klamm_client::{ConnectionError, Error};
use klamm_wire::Request;
use klamm_wire::messages::klamm_admin::{DrainBrokerRequest, SetReplicationRequest};

use crate::output::{PipeClosed, note};

/// A client command, to be flattened into the binary's own subcommands.
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Create, list, describe, alter and delete topics
    Topic(topic::Args),
    /// Write each line of standard input to a topic as a record
    Produce(produce::Args),
    /// Print a topic's records
    Consume(consume::Args),
    /// List, describe, reset and delete consumer groups
    Group(group::Args),
    /// Check on the cluster, drain and remove nodes, and follow moves
    Cluster(cluster::Args),
}

/// Runs `command` on a runtime of its own, and reports any failure on standard error.
pub fn run(command: Command) -> ExitCode {
    match execute(command) {
        Err(error) if !error.is::<PipeClosed>() => {
            note!("error: {error:#}{}", hint(&error));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn execute(command: Command) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Topic(args) => topic::run(args).await,
            Command::Produce(args) => produce::run(args).await,
            Command::Consume(args) => consume::run(args).await,
            Command::Group(args) => group::run(args).await,
            Command::Cluster(args) => cluster::run(args).await,
        }
    });
    // A thread may be blocked on standard input or output for good.
    runtime.shutdown_background();
    outcome
}

/// What to try, where that takes a command or a flag that the client library cannot know.
fn hint(error: &anyhow::Error) -> &'static str {
    match error.chain().find_map(|cause| cause.downcast_ref()) {
        Some(Error::Bootstrap { .. }) => " (-b HOST:PORT or KLAMM_BOOTSTRAP sets the address)",
        Some(Error::NoSuchTopic(_)) => "; see `klamm topic list`, or `klamm topic create`",
        Some(Error::NoSuchGroup(_)) => "; see `klamm group list`",
        Some(Error::Request {
            api: DrainBrokerRequest::NAME | SetReplicationRequest::NAME,
            cause: ConnectionError::Unsupported(_),
            ..
        }) => "; only Klamm plans moves itself, so on Apache Kafka use kafka-reassign-partitions",
        _ => "",
    }
}
