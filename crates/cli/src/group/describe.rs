//! `klamm group describe`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use klamm_client::{Edge, Topic};
use serde::Serialize;

use super::rebalances::{self, RebalanceRow};
use crate::output::{fields, optional, table};
use crate::parse;
use crate::session::Session;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm group describe billing -o json")]
pub(super) struct Args {
    /// The group's name
    #[arg(value_name = "GROUP", value_parser = parse::name)]
    name: String,
}

#[derive(Serialize)]
struct Description {
    name: String,
    state: String,
    assignor: String,
    /// The sum over the partitions whose lag is known.
    lag: i64,
    members: Vec<MemberRow>,
    partitions: Vec<PartitionRow>,
    /// Oldest first. `None` on Apache Kafka, which does not tell.
    rebalances: Option<Vec<RebalanceRow>>,
}

#[derive(Serialize)]
struct MemberRow {
    id: String,
    instance_id: Option<String>,
    client_id: String,
    host: String,
    partitions: usize,
}

#[derive(Serialize)]
struct PartitionRow {
    topic: String,
    partition: i32,
    committed_offset: Option<i64>,
    end_offset: Option<i64>,
    lag: Option<i64>,
    member: Option<String>,
}

pub(super) async fn run(session: &Session, Args { name }: Args) -> Result<()> {
    let client = &session.client;
    let group = client.describe_group(&name).await?;
    let rebalances = client.rebalances(&name).await?;
    let committed = client.committed_offsets(&name).await?;
    let owners = group.members.iter().flat_map(|it| it.partitions.iter().map(move |p| (p, &it.id)));
    let owners = BTreeMap::from_iter(owners);
    let partitions = BTreeSet::from_iter(committed.keys().chain(owners.keys().copied()));

    // Read after the commits, the ends cannot be behind them.
    let topics = BTreeSet::from_iter(partitions.iter().map(|partition| partition.topic.as_str()));
    let topics = client.topics_among(&Vec::from_iter(topics)).await?;
    let led = topics.iter().flat_map(Topic::led_partition_names);
    let led = Vec::from_iter(led.filter(|partition| partitions.contains(partition)));
    let ends = client.offsets_at(Edge::End, &led).await?;

    let partitions = Vec::from_iter(partitions.into_iter().map(|partition| {
        let (committed, end) = (committed.get(partition), ends.get(partition));
        PartitionRow {
            topic: partition.topic.clone(),
            partition: partition.index,
            committed_offset: committed.map(|offset| offset.0),
            end_offset: end.map(|offset| offset.0),
            lag: end.zip(committed).map(|(end, committed)| (*end - *committed).max(0)),
            member: owners.get(partition).map(|id| id.to_string()),
        }
    }));
    let members = group.members.into_iter().map(|member| MemberRow {
        id: member.id,
        instance_id: member.instance_id,
        client_id: member.client_id,
        host: member.host,
        partitions: member.partitions.len(),
    });
    let description = Description {
        name,
        state: group.state,
        assignor: group.assignor,
        lag: partitions.iter().filter_map(|row| row.lag).sum(),
        members: members.collect(),
        partitions,
        rebalances: rebalances.map(|all| all.into_iter().map(RebalanceRow::from).collect()),
    };
    session.show(&description, text)
}

fn text(group: &Description) -> String {
    let mut sections = vec![fields([
        ("GROUP", group.name.clone()),
        ("STATE", group.state.clone()),
        ("ASSIGNOR", group.assignor.clone()),
        ("MEMBERS", group.members.len().to_string()),
        ("LAG", group.lag.to_string()),
    ])];
    if !group.members.is_empty() {
        let rows = group.members.iter().map(|row| {
            [
                row.id.clone(),
                optional(row.instance_id.as_ref()),
                row.client_id.clone(),
                row.host.clone(),
                row.partitions.to_string(),
            ]
        });
        sections.push(table(["MEMBER", "INSTANCE", "CLIENT", "HOST", "PARTITIONS"], rows));
    }
    if !group.partitions.is_empty() {
        let rows = group.partitions.iter().map(|row| {
            [
                row.topic.clone(),
                row.partition.to_string(),
                optional(row.committed_offset),
                optional(row.end_offset),
                optional(row.lag),
                optional(row.member.as_ref()),
            ]
        });
        sections.push(table(["TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "MEMBER"], rows));
    }
    let rebalances = group.rebalances.as_deref().filter(|rows| !rows.is_empty());
    sections.extend(rebalances.map(rebalances::text));
    sections.join("\n\n")
}
