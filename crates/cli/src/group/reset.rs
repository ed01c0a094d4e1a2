//! `klamm group reset`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use klamm_client::{Client, Edge, Error, Offsets, TopicPartition};
use klamm_wire::Offset;
use serde::Serialize;

use crate::output::{optional, table};
use crate::parse;
use crate::session::Session;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  klamm group reset billing --to start\n  \
                        klamm group reset billing --to 1500 --topic orders:3 --yes")]
pub(super) struct Args {
    /// The group's name
    #[arg(value_name = "GROUP", value_parser = parse::name)]
    name: String,
    /// Where to read next: start, end or an offset
    #[arg(long, value_name = "WHERE", value_parser = target)]
    to: Target,
    /// Move only this topic, or these of its partitions; may be repeated [default: every topic
    /// in which the group has an offset]
    #[arg(short, long, value_name = "TOPIC[:0,1]", value_parser = selection)]
    topic: Vec<Selection>,
}

#[derive(Clone, Copy, Debug)]
enum Target {
    Edge(Edge),
    Offset(Offset),
}

fn target(text: &str) -> Result<Target, &'static str> {
    match text.to_lowercase().as_str() {
        "start" | "earliest" | "beginning" => Ok(Target::Edge(Edge::Start)),
        "end" | "latest" => Ok(Target::Edge(Edge::End)),
        number => {
            let offset = number.parse().ok().and_then(Offset::from_wire);
            offset.map(Target::Offset).ok_or("expected start, end or an offset")
        }
    }
}

#[derive(Clone, Debug)]
struct Selection {
    topic: String,
    /// `None` for all.
    partitions: Option<Vec<i32>>,
}

fn selection(text: &str) -> Result<Selection, String> {
    let Some((topic, partitions)) = text.split_once(':') else {
        return Ok(Selection { topic: parse::name(text)?, partitions: None });
    };
    let partitions: Result<_, _> = partitions.split(',').map(|it| it.trim().parse()).collect();
    let partitions = partitions.map_err(|_| "expected partition numbers, as in orders:0,3")?;
    Ok(Selection { topic: parse::name(topic)?, partitions: Some(partitions) })
}

#[derive(Serialize)]
struct Move {
    topic: String,
    partition: i32,
    from: Option<i64>,
    to: i64,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<()> {
    let (client, name) = (&session.client, &args.name);
    match client.describe_group(name).await {
        // Giving a new group its offsets is how to make it start somewhere particular.
        Err(Error::NoSuchGroup(_)) if !args.topic.is_empty() => {}
        described => super::ensure_stopped(name, &described?)?,
    }
    let committed = client.committed_offsets(name).await?;
    let partitions = select(client, &args.topic, &committed).await?;
    ensure!(!partitions.is_empty(), "group {name:?} has no offsets; name a topic with --topic");
    let offsets = resolve(client, args.to, &partitions).await?;

    let moves = Vec::from_iter(offsets.iter().map(|(partition, to)| Move {
        topic: partition.topic.clone(),
        partition: partition.index,
        from: committed.get(partition).map(|offset| offset.0),
        to: to.0,
    }));
    session.confirm(&format!("reset group {name:?}"), &text(&moves)).await?;
    let set = client.set_offsets(name, &offsets).await;
    set.with_context(|| format!("cannot reset group {name:?}"))?;
    session.show(&moves, |moves| text(moves))
}

async fn select(
    client: &Client,
    selections: &[Selection],
    committed: &Offsets,
) -> Result<Vec<TopicPartition>> {
    let mut selected = BTreeSet::new();
    if selections.is_empty() {
        let names = BTreeSet::from_iter(committed.keys().map(|it| it.topic.as_str()));
        for topic in client.topics_among(&Vec::from_iter(names)).await? {
            selected.extend(topic.partition_names());
        }
    }
    for Selection { topic: name, partitions } in selections {
        let topic = client.topic(name).await?;
        let Some(partitions) = partitions else {
            selected.extend(topic.partition_names());
            continue;
        };
        for &index in partitions {
            let last = topic.partitions.len() - 1;
            let exists = topic.partition(index).is_some();
            ensure!(exists, "topic {name:?} has no partition {index}, only 0 to {last}");
            selected.insert(TopicPartition::new(name, index));
        }
    }
    Ok(selected.into_iter().collect())
}

async fn resolve(client: &Client, to: Target, partitions: &[TopicPartition]) -> Result<Offsets> {
    let wanted = match to {
        Target::Edge(edge) => return Ok(client.offsets_at(edge, partitions).await?),
        Target::Offset(wanted) => wanted,
    };
    // From an offset that a partition lacks, a consumer would go wherever its own settings say.
    let starts = client.offsets_at(Edge::Start, partitions).await?;
    let ends = client.offsets_at(Edge::End, partitions).await?;
    let nearest = |it: &TopicPartition| (it.clone(), wanted.max(starts[it]).min(ends[it]));
    Ok(partitions.iter().map(nearest).collect())
}

fn text(moves: &[Move]) -> String {
    let rows = moves.iter().map(|row| {
        [row.topic.clone(), row.partition.to_string(), optional(row.from), row.to.to_string()]
    });
    table(["TOPIC", "PARTITION", "FROM", "TO"], rows)
}
