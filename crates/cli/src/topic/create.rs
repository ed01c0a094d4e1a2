//! `klamm topic create`.

use anyhow::{Context, Result};
use clap::value_parser;
use klamm_client::NewTopic;

use super::Summary;
use crate::output::count;
use crate::parse;
use crate::session::Session;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm topic create orders -p 6 -c retention.ms=7d")]
pub(super) struct Args {
    /// The topic's name
    #[arg(value_parser = parse::name)]
    name: String,
    /// How many partitions [default: the cluster's]
    #[arg(short, long, value_name = "COUNT", value_parser = value_parser!(i32).range(1..))]
    partitions: Option<i32>,
    /// How many copies of each partition [default: the cluster's]
    #[arg(short, long, value_name = "COUNT", value_parser = value_parser!(i16).range(1..))]
    replicas: Option<i16>,
    /// Give the topic a setting of its own, such as retention.ms=7d; may be repeated
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = parse::setting)]
    config: Vec<(String, String)>,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<()> {
    let Args { name, partitions, replicas, config } = args;
    let new = NewTopic { name, partitions, replicas, settings: config };
    let created = session.client.create_topic(&new).await;
    let topic = created.with_context(|| format!("cannot create topic {:?}", new.name))?;
    session.show(&Summary::from(&topic), |topic| {
        let partitions = count(topic.partitions, "partition");
        let replicas = count(topic.replicas, "replica");
        format!("Created topic {:?} with {partitions} and {replicas}.", topic.name)
    })
}
