//! `kafka-topics`.

mod change;
mod describe;
mod survey;

use std::process::ExitCode;

use anyhow::Result;
use klamm_client::{Client, Topic};
use klamm_coordinator::Pattern;

use super::cluster::Cluster;
use super::exception::Exception;
use super::flags::{Flag, Flags, Syntax, Usage};
use super::{joined, say};
use crate::errors;
use crate::output::note;

pub(super) static SYNTAX: Syntax = Syntax {
    name: "kafka-topics",
    about: "Kafka's script without Java: create, list, describe, grow and delete topics",
    examples: &[" --create --topic orders --partitions 3", " --describe --topic 'orders.*'"],
    flags: &[
        Flag::switch("create", "Create a topic"),
        Flag::switch("list", "Print the names of topics"),
        Flag::switch("describe", "Print topics' settings and partitions"),
        Flag::switch("alter", "Add partitions to topics"),
        Flag::switch("delete", "Delete topics, without asking"),
        Flag::value("topic", "NAME", "The topic; but for --create, a regular expression"),
        Flag::value("topic-id", "ID", "The topic to describe, by its id"),
        Flag::value("partitions", "COUNT", "How many partitions it is to have"),
        Flag::value("replication-factor", "COUNT", "How many replicas of each"),
        Flag::value("replica-assignment", "BROKERS", "Each partition's brokers, as in 1:2,2:3"),
        Flag::value("config", "NAME=VALUE", "A setting of the new topic; may be repeated"),
        Flag::switch("if-exists", "Succeed even if no topic matches"),
        Flag::switch("if-not-exists", "Succeed even if the topic exists already"),
        Flag::switch("exclude-internal", "Leave out the cluster's own topics"),
        Flag::switch("topics-with-overrides", "Describe only settings that are not the default"),
        Flag::switch("unavailable-partitions", "Describe partitions that have no leader"),
        Flag::switch("under-replicated-partitions", "Describe those with a replica out of sync"),
        Flag::switch("under-min-isr-partitions", "Describe those below min.insync.replicas"),
        Flag::switch("at-min-isr-partitions", "Describe those exactly at it"),
        Flag::value("partition-size-limit-per-response", "COUNT", "Partitions to ask for at once"),
        Flag::value("delete-config", "NAME", ""),
        Flag::switch("force", ""),
    ],
};

const ACTIONS: [&str; 5] = ["create", "list", "describe", "alter", "delete"];

/// The flags that go with only some of the actions.
const COMPANIONS: [(&str, &[&str]); 8] = [
    ("config", &["create"]),
    ("replication-factor", &["create"]),
    ("if-not-exists", &["create"]),
    ("partitions", &["create", "alter"]),
    ("replica-assignment", &["create", "alter"]),
    ("if-exists", &["describe", "alter", "delete"]),
    ("exclude-internal", &["list", "describe"]),
    ("topics-with-overrides", &["describe"]),
];

pub(super) async fn run(flags: &Flags) -> Result<ExitCode> {
    let action = flags.exactly_one(&ACTIONS)?;
    check_usage(flags, action)?;
    let cluster = Cluster::new(flags, "adminclient-1")?;
    let outcome = match action {
        "create" => change::create(flags, cluster).await,
        "list" => list(flags, cluster).await,
        "describe" => describe::run(flags, cluster).await,
        "alter" => change::grow(flags, cluster).await,
        _ => change::delete(flags, cluster).await,
    };
    let Err(error) = outcome else { return Ok(ExitCode::SUCCESS) };
    let exception: Exception = error.downcast()?;
    say(format!("Error while executing topic command : {exception}"))?;
    exception.add_detail();
    Ok(ExitCode::FAILURE)
}

fn check_usage(flags: &Flags, action: &str) -> Result<(), Usage> {
    flags.exactly_one(&["bootstrap-server"])?;
    if action == "alter" && flags.has("config") {
        return Err(Usage("--alter changes no settings; use `klamm topic alter`".into()));
    }
    if flags.has("delete-config") {
        note!("Ignoring --delete-config, as Kafka does; use `klamm topic alter`.");
    }
    for (flag, actions) in COMPANIONS {
        flags.only_with(flag, actions)?;
    }
    for filter in describe::FILTERS {
        flags.only_with(filter, &["describe"])?;
        flags.at_most_one(&[filter, "topics-with-overrides"])?;
    }
    flags.only_with("alter", &["partitions"])?;
    match action {
        "list" => Ok(()),
        "describe" => flags.only_with("if-exists", &["topic", "topic-id"]),
        "create" => {
            flags.at_most_one(&["replica-assignment", "partitions"])?;
            flags.at_most_one(&["replica-assignment", "replication-factor"])?;
            flags.only_with(action, &["topic"])
        }
        _ => flags.only_with(action, &["topic"]),
    }
}

async fn list(flags: &Flags, cluster: Cluster) -> Result<()> {
    let topics = matching(flags, &cluster.admin("listTopics").await?).await?;
    say(joined(topics.iter().map(|topic| &topic.name), "\n"))
}

/// The topics that `--exclude-internal` leaves, in order of name.
async fn visible(flags: &Flags, client: &Client) -> Result<Vec<Topic>> {
    let mut topics = client.topics().await.map_err(|error| Exception::of("listTopics", error))?;
    topics.retain(|topic| !(topic.internal && flags.has("exclude-internal")));
    Ok(topics)
}

/// Those of them that `--topic` matches.
async fn matching(flags: &Flags, client: &Client) -> Result<Vec<Topic>> {
    let mut topics = visible(flags, client).await?;
    if let Some(text) = flags.one("topic")? {
        // A list between commas will do, and so will quotes that a shell has left.
        let text = text.trim().replace(',', "|").replace(' ', "");
        let text = text.trim_matches(['"', '\'']);
        let pattern = Pattern::new(text).map_err(|problem| {
            let exception = Exception::plain(format!("{text} is an invalid regex."));
            exception.with_detail(format!("--topic: {problem}"))
        })?;
        topics.retain(|topic| pattern.matches(&topic.name));
    }
    Ok(topics)
}

/// The same, of which there must be some unless `--if-exists` is given.
async fn existing(flags: &Flags, client: &Client) -> Result<Vec<Topic>> {
    let topics = matching(flags, client).await?;
    match flags.one("topic")? {
        Some(name) if topics.is_empty() && !name.is_empty() && !flags.has("if-exists") => {
            let exception = Exception::plain(format!("Topic '{name}' does not exist as expected"));
            let missing = klamm_client::Error::NoSuchTopic(name.into()).into();
            Err(exception.with_detail(errors::investigate(&missing).await).into())
        }
        _ => Ok(topics),
    }
}
