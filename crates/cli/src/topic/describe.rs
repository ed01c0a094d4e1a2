//! `klamm topic describe`.

use std::collections::BTreeMap;

use anyhow::Result;
use klamm_client::{Edge, TopicPartition};
use klamm_wire::NodeId;
use serde::Serialize;

use crate::output::{fields, list, optional, table};
use crate::parse;
use crate::session::Session;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm topic describe orders --all")]
pub(super) struct Args {
    /// The topic's name
    #[arg(value_parser = parse::name)]
    name: String,
    /// Show every setting, and not only the topic's own
    #[arg(short, long)]
    all: bool,
}

#[derive(Serialize)]
struct Description {
    name: String,
    id: Option<String>,
    internal: bool,
    partitions: Vec<PartitionRow>,
    settings: BTreeMap<String, Option<String>>,
}

#[derive(Serialize)]
struct PartitionRow {
    partition: i32,
    leader: Option<i32>,
    replicas: Vec<i32>,
    in_sync: Vec<i32>,
    start_offset: Option<i64>,
    end_offset: Option<i64>,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<()> {
    let client = &session.client;
    let topic = client.topic(&args.name).await?;
    let settings = client.topic_settings(&topic.name).await?;
    let settings = settings.into_iter().filter(|setting| args.all || setting.own);
    // A partition without a leader has no offsets to show, and is what the user came to see.
    let led = Vec::from_iter(topic.led_partition_names());
    let starts = client.offsets_at(Edge::Start, &led).await?;
    let ends = client.offsets_at(Edge::End, &led).await?;

    let ids = |nodes: &[NodeId]| nodes.iter().map(|node| node.0).collect();
    let partitions = topic.partitions.iter().map(|partition| {
        let name = TopicPartition::new(&topic.name, partition.index);
        PartitionRow {
            partition: partition.index,
            leader: partition.leader.map(|node| node.0),
            replicas: ids(&partition.replicas),
            in_sync: ids(&partition.in_sync),
            start_offset: starts.get(&name).map(|offset| offset.0),
            end_offset: ends.get(&name).map(|offset| offset.0),
        }
    });
    let description = Description {
        name: topic.name.clone(),
        id: topic.id.map(|id| id.to_string()),
        internal: topic.internal,
        partitions: partitions.collect(),
        settings: settings.map(|setting| (setting.name, setting.value)).collect(),
    };
    session.show(&description, text)
}

fn text(topic: &Description) -> String {
    let partitions = topic.partitions.iter().map(|row| {
        [
            row.partition.to_string(),
            optional(row.leader),
            list(&row.replicas),
            list(&row.in_sync),
            optional(row.start_offset),
            optional(row.end_offset),
        ]
    });
    let mut sections = vec![
        fields([
            ("TOPIC", topic.name.clone()),
            ("ID", optional(topic.id.as_ref())),
            ("PARTITIONS", topic.partitions.len().to_string()),
        ]),
        table(["PARTITION", "LEADER", "REPLICAS", "IN-SYNC", "START", "END"], partitions),
    ];
    if !topic.settings.is_empty() {
        let rows =
            topic.settings.iter().map(|(name, value)| [name.clone(), optional(value.as_ref())]);
        sections.push(table(["SETTING", "VALUE"], rows));
    }
    sections.join("\n\n")
}
