//! `kafka-consumer-groups`.
//!
//! Kafka's tool ends with status 0 after almost any failure that is not one of usage, and reports
//! it on standard output.

mod delete;
mod describe;
mod list;
mod plan_file;
mod requests;
mod reset;
mod scope;
mod table;
mod validate;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use klamm_client::Client;

use super::cluster::Cluster;
use super::exception::Exception;
use super::flags::{Flag, Flags, Syntax, Usage};
use super::{explain, java, say};
use crate::output::PipeClosed;

pub(super) static SYNTAX: Syntax = Syntax {
    name: "kafka-consumer-groups",
    about: "Kafka's script without Java: list, describe, reset and delete consumer groups",
    examples: &[
        " --describe --group billing",
        " --reset-offsets --group billing --topic orders --to-earliest --execute",
    ],
    flags: &[
        Flag::switch("list", "Print the names of groups"),
        Flag::switch("describe", "Print groups' offsets, members or state"),
        Flag::switch("delete", "Delete groups that have no members, without asking"),
        Flag::switch("reset-offsets", "Move the offsets of groups that have no members"),
        Flag::switch("delete-offsets", "Make a group forget its place in topics"),
        Flag::value("validate-regex", "PATTERN", "Check a pattern that a consumer would send"),
        Flag::value("group", "NAME", "A group; may be repeated"),
        Flag::switch("all-groups", "Every group"),
        Flag::value("topic", "NAME[:0,1]", "A topic or some of its partitions; may be repeated"),
        Flag::switch("all-topics", "Every partition in which the group has an offset"),
        Flag::switch("offsets", "Describe offsets and lag, which is the default"),
        Flag::switch("members", "Describe members"),
        Flag::value_if_any("state", "STATES", "Describe or list the state; list only these states"),
        Flag::value_if_any("type", "TYPES", "List the protocol; list only classic or consumer"),
        Flag::switch("verbose", "Describe epochs and assignments too"),
        Flag::switch("to-earliest", "Reset to the oldest record"),
        Flag::switch("to-latest", "Reset to the end"),
        Flag::switch("to-current", "Reset to where the group is, or else to the end"),
        Flag::value("to-offset", "OFFSET", "Reset to this offset, or the nearest that exists"),
        Flag::value("shift-by", "COUNT", "Reset forward by this many offsets, or back"),
        Flag::value("to-datetime", "TIME", "Reset to a time, as in 2026-12-31T23:59:00.000 (UTC)"),
        Flag::value("by-duration", "DURATION", "Reset to this long ago, as in PT15M or P2D"),
        Flag::value("from-file", "FILE", "Reset to the offsets that --export wrote"),
        Flag::switch("dry-run", "Only print the new offsets, which is the default"),
        Flag::switch("execute", "Commit them"),
        Flag::switch("export", "Print them as CSV"),
        Flag::value("timeout", "MILLISECONDS", "How long to wait for the cluster [default: 30000]"),
        Flag::switch("new-consumer", ""),
    ],
};

const ACTIONS: [&str; 6] =
    ["list", "describe", "delete", "reset-offsets", "delete-offsets", "validate-regex"];

/// The flags that go with only some of the actions.
const COMPANIONS: [(&str, &[&str]); 7] = [
    ("group", &["describe", "delete", "reset-offsets", "delete-offsets"]),
    ("topic", &["reset-offsets", "delete-offsets"]),
    ("offsets", &["describe"]),
    ("members", &["describe"]),
    ("verbose", &["describe"]),
    ("state", &["describe", "list"]),
    ("type", &["list"]),
];

const TIMEOUT_MS_DEFAULT: i64 = 30_000;

pub(super) async fn run(flags: &Flags) -> Result<ExitCode> {
    let action = flags.exactly_one(&ACTIONS)?;
    for (flag, actions) in COMPANIONS {
        flags.only_with(flag, actions)?;
    }
    match action {
        "list" | "validate-regex" => {}
        _ => _ = flags.exactly_one(&["group", "all-groups"])?,
    }
    if action != "validate-regex" {
        flags.exactly_one(&["bootstrap-server"])?;
    }
    let outcome = match action {
        "list" => list::run(flags).await,
        "describe" => describe::run(flags).await,
        "delete" => delete::groups(flags).await,
        "delete-offsets" => delete::offsets(flags).await,
        "reset-offsets" => reset::run(flags).await,
        _ => validate::run(flags),
    };
    match outcome {
        Ok(()) => {}
        Err(error) if error.is::<Usage>() || error.is::<PipeClosed>() => return Err(error),
        Err(error) => {
            let exception = error.downcast().unwrap_or_else(|error| {
                Exception::plain("Failed to create new KafkaAdminClient")
                    .with_detail(explain(&error))
            });
            report(format!("Executing consumer group command failed due to {exception}"))?;
            exception.add_detail();
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn report(error: impl AsRef<str>) -> Result<()> {
    say(format!("\nError: {}", error.as_ref()))
}

fn cluster(flags: &Flags) -> Result<Cluster> {
    let patience = java::millis(flags.number("timeout")?.unwrap_or(TIMEOUT_MS_DEFAULT));
    if let Some(path) = flags.one("command-config")?.filter(|it| !Path::new(it).exists()) {
        return Err(Exception::new("java.nio.file.NoSuchFileException", path).rethrown().into());
    }
    Ok(Cluster::new(flags, "adminclient-1")?.with_patience(patience))
}

/// Connects, or fails as the first `call` about the chosen groups would.
async fn connect(flags: &Flags, call: &str) -> Result<Result<Client, Exception>> {
    if flags.has("all-groups") {
        return list::connect(flags).await.map(Ok);
    }
    match cluster(flags)?.admin(call).await {
        Ok(client) => Ok(Ok(client)),
        Err(error) => error.downcast().map(Err),
    }
}

/// The groups that `--group` or `--all-groups` chooses.
async fn chosen(flags: &Flags, client: &Client) -> Result<BTreeSet<String>> {
    if !flags.has("all-groups") {
        return Ok(flags.all("group").iter().cloned().collect());
    }
    let groups = list::consumer_groups(client).await?;
    Ok(groups.iter().map(|group| group.group_id.to_string()).collect())
}
