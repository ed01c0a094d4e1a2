//! `klamm topic alter`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, value_parser};
use klamm_client::{SettingChange, Topic};
use serde::Serialize;

use crate::output::{count, escape, note};
use crate::parse;
use crate::progress::Goal;
use crate::session::Session;
use crate::stop::Interrupts;
use crate::survey::{Placed, Survey};

#[derive(Debug, clap::Args)]
#[command(group = ArgGroup::new("change").required(true).multiple(true))]
#[command(
    after_help = "Examples:\n  klamm topic alter orders -p 12 -c cleanup.policy=compact --unset retention.ms\n  klamm topic alter orders -r 3"
)]
pub(super) struct Args {
    /// The topic's name
    #[arg(value_parser = parse::name)]
    name: String,
    /// Add partitions until there are this many, which changes the partition of most keys
    #[arg(short, long, group = "change", value_name = "COUNT")]
    #[arg(value_parser = value_parser!(i32).range(1..))]
    partitions: Option<i32>,
    /// Add or delete copies until each partition has this many, and show the progress
    #[arg(short, long, group = "change", value_name = "COUNT")]
    #[arg(value_parser = value_parser!(i16).range(1..))]
    replicas: Option<i16>,
    /// Return once the copying has begun
    #[arg(long, requires = "replicas")]
    no_wait: bool,
    /// Give the topic a setting of its own; may be repeated
    #[arg(short, long, visible_alias = "set", group = "change", value_name = "NAME=VALUE")]
    #[arg(value_parser = parse::setting)]
    config: Vec<(String, String)>,
    /// Return a setting to the cluster's default; may be repeated
    #[arg(long, group = "change", value_name = "NAME", value_parser = parse::name)]
    unset: Vec<String>,
}

#[derive(Serialize)]
struct Altered {
    name: String,
    partitions: usize,
    /// How many each partition is to have, if that was changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    replicas: Option<i16>,
    /// Those that were changed. One that was unset is null.
    settings: BTreeMap<String, Option<String>>,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<()> {
    let (client, name) = (&session.client, &args.name);
    let mut topic = client.topic(name).await?;
    let before = topic.partitions.len();
    let partitions = args.partitions.filter(|wanted| *wanted as usize != before);
    ensure!(
        partitions.is_none_or(|wanted| wanted as usize > before),
        "topic {name:?} has {before} partitions, and partitions cannot be removed"
    );
    if !args.unset.is_empty() {
        // Brokers accept the removal of any name, so a misspelt one would seem to have worked.
        let known = client.topic_settings(name).await?;
        for unset in &args.unset {
            let is_known = known.iter().any(|setting| setting.name == *unset);
            ensure!(is_known, "topics have no setting {unset:?}; see `klamm topic describe --all`");
        }
    }

    if let Some(replicas) = args.replicas {
        confirm_if_fewer(session, &topic, replicas as usize).await?;
    }

    // Settings go first: they are likelier to be refused, and they can be changed back.
    let set =
        args.config.into_iter().map(|(name, value)| SettingChange { name, value: Some(value) });
    let unset = args.unset.into_iter().map(|name| SettingChange { name, value: None });
    let changes = Vec::from_iter(set.chain(unset));
    if !changes.is_empty() {
        let changed = client.change_topic_settings(name, &changes).await;
        changed.with_context(|| format!("cannot change the settings of topic {name:?}"))?;
    }
    let mut so_far = if changes.is_empty() { "" } else { "changed its settings, but " };
    if let Some(partitions) = partitions {
        let grown = client.grow_topic(name, partitions).await;
        topic =
            grown.with_context(|| format!("{so_far}cannot add partitions to topic {name:?}"))?;
        so_far = "made the other changes, but ";
    }
    if let Some(replicas) = args.replicas {
        let interrupts = Interrupts::catch()?;
        let begun = client.set_replication(name, replicas).await;
        begun.with_context(|| format!("{so_far}cannot change the replicas of topic {name:?}"))?;
        let is_unfinished = |_: &Survey, it: &Placed| {
            it.reassignment.is_some() || it.state.replicas.len() != replicas as usize
        };
        let cancel = format!("klamm cluster moves --cancel --topic={name}");
        let goal = Goal { topic: Some(name), is_unfinished: &is_unfinished, cancel };
        if args.no_wait {
            note!("{}", goal.advice());
        } else {
            goal.follow(session, interrupts).await?;
        }
    }

    let settings = changes.into_iter().map(|change| (change.name, change.value)).collect();
    let partitions = topic.partitions.len();
    let altered = Altered { name: topic.name, partitions, replicas: args.replicas, settings };
    session.show(&altered, |Altered { name, partitions, replicas, settings }| {
        let settings = settings.iter().map(|(setting, value)| match value {
            Some(value) => escape(&format!("Set {setting}={value} on topic {name:?}.")),
            None => escape(&format!("Unset {setting} on topic {name:?}.")),
        });
        let size = format!("Topic {name:?} has {}.", count(partitions, "partition"));
        let verb = if args.no_wait { "will have" } else { "has" };
        let replicas =
            replicas.map(|it| format!("Topic {name:?} {verb} {}.", count(it, "replica")));
        Vec::from_iter(settings.chain(args.partitions.map(|_| size)).chain(replicas)).join("\n")
    })
}

/// Asks before copies are deleted. A partition that is on its way to `replicas` was asked about.
async fn confirm_if_fewer(session: &Session, topic: &Topic, replicas: usize) -> Result<()> {
    if topic.partitions.iter().all(|it| it.replicas.len() <= replicas) {
        return Ok(());
    }
    let reassignments = session.client.reassignments().await?;
    let planned = topic.partition_names().zip(&topic.partitions).map(|(name, it)| {
        reassignments.get(&name).map_or(it.replicas.len(), |change| change.to.len())
    });
    let Some(most) = planned.max().filter(|most| *most > replicas) else { return Ok(()) };
    let name = &topic.name;
    let details =
        format!("Topic {name:?} has {most} replicas. With fewer, it survives fewer failures.");
    let action = format!("reduce topic {name:?} to {}", count(replicas, "replica"));
    session.confirm(&action, &details).await
}
