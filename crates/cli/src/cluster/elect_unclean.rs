//! `klamm cluster elect-unclean`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use klamm_client::{Election, TopicPartition};
use klamm_insight::position::select_partitions;
use klamm_wire::NodeId;
use serde::Serialize;

use crate::output::{self, ExitStatus, count, escape};
use crate::parse;
use crate::session::Session;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
For partitions that wait for brokers or disks which will not return. The best replica that is left
leads, and the records that only the others had are lost. A partition that has a leader is left alone.

Examples:
  klamm cluster elect-unclean --dry-run
  klamm cluster elect-unclean orders -p 3 --yes")]
pub(super) struct Args {
    /// Only this topic
    #[arg(value_parser = parse::name)]
    topic: Option<String>,
    /// Only these of its partitions
    #[arg(short, long, alias = "partition", value_name = "0,1", value_delimiter = ',')]
    #[arg(requires = "topic")]
    partitions: Vec<i32>,
    /// Show the partitions that have no leader, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize)]
struct Report {
    dry_run: bool,
    partitions: Vec<Leaderless>,
}

#[derive(Serialize)]
struct Leaderless {
    topic: String,
    partition: i32,
    replicas: Vec<NodeId>,
    /// The replicas whose broker is down or whose disk is gone.
    offline: Vec<NodeId>,
    /// Why it still has no leader.
    refusal: Option<String>,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<()> {
    let mut report = Report { dry_run: args.dry_run, partitions: find(session, &args).await? };
    if !args.dry_run && !report.partitions.is_empty() {
        let partitions = count(report.partitions.len() as u64, "partition");
        let action = format!("risk losing acknowledged records of {partitions}");
        session.confirm(&action, &report.table()).await?;
        let names = Vec::from_iter(report.partitions.iter().map(Leaderless::name));
        let refused = session.client.elect_leaders(Election::Unclean, &names).await;
        let refused = BTreeMap::from_iter(refused.context("cannot hold the election")?);
        for it in &mut report.partitions {
            it.refusal = refused.get(&it.name()).map(ToString::to_string);
        }
    }
    session.show(&report, Report::text)?;
    if report.refusals().next().is_none() { Ok(()) } else { Err(ExitStatus(1).into()) }
}

async fn find(session: &Session, args: &Args) -> Result<Vec<Leaderless>> {
    let topics = match &args.topic {
        Some(name) => vec![session.client.topic(name).await?],
        None => session.client.topics().await?,
    };
    let mut found = Vec::new();
    for topic in &topics {
        let chosen = select_partitions(topic, &args.partitions)?;
        let states = chosen.iter().filter_map(|name| topic.partition(name.index));
        found.extend(states.filter(|state| state.leader.is_none()).map(|state| Leaderless {
            topic: topic.name.clone(),
            partition: state.index,
            replicas: state.replicas.clone(),
            offline: state.offline.clone(),
            refusal: None,
        }));
    }
    Ok(found)
}

impl Leaderless {
    fn name(&self) -> TopicPartition {
        TopicPartition::new(&self.topic, self.partition)
    }
}

impl Report {
    fn refusals(&self) -> impl Iterator<Item = (TopicPartition, &str)> {
        self.partitions.iter().filter_map(|it| Some((it.name(), it.refusal.as_deref()?)))
    }

    fn table(&self) -> String {
        let rows = self.partitions.iter().map(|it| {
            let (replicas, offline) = (output::list(&it.replicas), output::list(&it.offline));
            [it.topic.clone(), it.partition.to_string(), replicas, offline]
        });
        output::table(["TOPIC", "PARTITION", "REPLICAS", "OFFLINE"], rows)
    }

    fn text(&self) -> String {
        if self.partitions.is_empty() {
            return "No partition needs an election.".to_owned();
        }
        let elected = count((self.partitions.len() - self.refusals().count()) as u64, "partition");
        if self.dry_run {
            let table = self.table();
            return format!(
                "{table}\nThis would give {elected} the best replica that is left as leader."
            );
        }
        let refusals = self
            .refusals()
            .map(|(name, why)| format!("\n{}", escape(&format!("No leader for {name}: {why}"))));
        format!("Gave {elected} a leader.{}", String::from_iter(refusals))
    }
}
