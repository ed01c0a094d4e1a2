//! `klamm topic alter`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, value_parser};
use klamm_client::SettingChange;
use serde::Serialize;

use crate::output::{count, escape};
use crate::parse;
use crate::session::Session;

#[derive(Debug, clap::Args)]
#[command(group = ArgGroup::new("change").required(true).multiple(true))]
#[command(
    after_help = "Example:\n  klamm topic alter orders -p 12 -c cleanup.policy=compact --unset retention.ms"
)]
pub(super) struct Args {
    /// The topic's name
    #[arg(value_parser = parse::name)]
    name: String,
    /// Add partitions until there are this many, which changes the partition of most keys
    #[arg(short, long, group = "change", value_name = "COUNT")]
    #[arg(value_parser = value_parser!(i32).range(1..))]
    partitions: Option<i32>,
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

    // Settings go first: they are likelier to be refused, and they can be changed back.
    let set =
        args.config.into_iter().map(|(name, value)| SettingChange { name, value: Some(value) });
    let unset = args.unset.into_iter().map(|name| SettingChange { name, value: None });
    let changes = Vec::from_iter(set.chain(unset));
    if !changes.is_empty() {
        let changed = client.change_topic_settings(name, &changes).await;
        changed.with_context(|| format!("cannot change the settings of topic {name:?}"))?;
    }
    if let Some(partitions) = partitions {
        let so_far = if changes.is_empty() { "" } else { "changed its settings, but " };
        let grown = client.grow_topic(name, partitions).await;
        topic =
            grown.with_context(|| format!("{so_far}cannot add partitions to topic {name:?}"))?;
    }

    let settings = changes.into_iter().map(|change| (change.name, change.value)).collect();
    let altered = Altered { name: topic.name, partitions: topic.partitions.len(), settings };
    session.show(&altered, |Altered { name, partitions, settings }| {
        let settings = settings.iter().map(|(setting, value)| match value {
            Some(value) => escape(&format!("Set {setting}={value} on topic {name:?}.")),
            None => escape(&format!("Unset {setting} on topic {name:?}.")),
        });
        let size = format!("Topic {name:?} has {}.", count(partitions, "partition"));
        Vec::from_iter(settings.chain(args.partitions.map(|_| size))).join("\n")
    })
}
