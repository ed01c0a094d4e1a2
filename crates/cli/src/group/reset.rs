//! `klamm group reset`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use clap::ArgGroup;
use klamm_client::{Client, Error, Offsets, TopicPartition};
use klamm_wire::Offset;
use serde::Serialize;

use crate::output::{count, note, optional, table};
use crate::position::{Bounds, Position};
use crate::session::Session;
use crate::topic::select_partitions;
use crate::{parse, when};

#[derive(Debug, clap::Args)]
#[command(group = ArgGroup::new("move").required(true))]
#[command(after_help = "Examples:\n  klamm group reset billing --to start\n  \
    klamm group reset billing --to 'yesterday 14:00' --dry-run\n  \
    klamm group reset billing --to 1500 --topic orders:3 --yes\n  \
    klamm group reset billing --shift-by -10")]
pub(super) struct Args {
    /// The group's name
    #[arg(value_name = "GROUP", value_parser = parse::name)]
    name: String,
    /// Where to read next: start, end, an offset, or a time such as 2h or 2026-03-04T15:30
    #[arg(long, group = "move", value_name = "WHERE", value_parser = Position::parse)]
    to: Option<Position>,
    /// Skip this many records in each partition, or with a minus sign read them again
    #[arg(long, alias = "shift", group = "move", value_name = "COUNT")]
    #[arg(allow_negative_numbers = true)]
    shift_by: Option<i64>,
    /// Move only this topic, or these of its partitions; may be repeated [default: every topic
    /// in which the group has an offset]
    #[arg(short, long, value_name = "TOPIC[:0,1]", value_parser = selection)]
    topic: Vec<Selection>,
    /// Show the moves, and make none
    #[arg(long)]
    dry_run: bool,
}

#[derive(Clone, Debug)]
struct Selection {
    topic: String,
    /// None for all.
    partitions: Vec<i32>,
}

fn selection(text: &str) -> Result<Selection, String> {
    let Some((topic, partitions)) = text.split_once(':') else {
        return Ok(Selection { topic: parse::name(text)?, partitions: Vec::new() });
    };
    let partitions: Result<_, _> = partitions.split(',').map(|it| it.trim().parse()).collect();
    let partitions = partitions.map_err(|_| "expected partition numbers, as in orders:0,3")?;
    Ok(Selection { topic: parse::name(topic)?, partitions })
}

#[derive(Serialize)]
struct Move {
    topic: String,
    partition: i32,
    from: Option<i64>,
    to: i64,
    /// What is left to read after the move.
    lag: i64,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<()> {
    let (client, name) = (&session.client, &args.name);
    match client.describe_group(name).await {
        // Giving a new group its offsets is how to make it start somewhere particular.
        Err(Error::NoSuchGroup(_)) if !args.topic.is_empty() => note!("Group {name:?} is new."),
        described => match super::ensure_stopped(name, &described?) {
            Err(running) if args.dry_run => note!("It cannot be reset yet: {running}."),
            stopped => stopped?,
        },
    }
    let committed = client.committed_offsets(name).await?;
    let partitions = select(client, &args.topic, &committed).await?;
    ensure!(!partitions.is_empty(), "group {name:?} has no offsets; name a topic with --topic");

    if let Some(Position::Time(time)) = args.to {
        note!("Looking for the first records from {}.", when::show(time));
    }
    let wanted = match args.to {
        Some(position) => position.find(client, &partitions).await?,
        None => shifted(name, &committed, &partitions, args.shift_by.unwrap_or_default())?,
    };
    // From an offset that a partition lacks, a consumer would go wherever its own settings say.
    let bounds = Bounds::of(client, &partitions).await?;
    let nearest = wanted.iter().map(|(it, wanted)| (it.clone(), bounds.nearest(it, *wanted)));
    let offsets = Offsets::from_iter(nearest);
    let moves = Vec::from_iter(offsets.iter().map(|(partition, to)| Move {
        topic: partition.topic.clone(),
        partition: partition.index,
        from: committed.get(partition).map(|offset| offset.0),
        to: to.0,
        lag: bounds.ends[partition] - *to,
    }));

    if args.dry_run {
        note!("This is a dry run, which changes nothing.");
    } else {
        session.confirm(&format!("reset group {name:?}"), &text(&moves)).await?;
        let set = client.set_offsets(name, &offsets).await;
        set.with_context(|| format!("cannot reset group {name:?}"))?;
    }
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
    for Selection { topic, partitions } in selections {
        selected.extend(select_partitions(&client.topic(topic).await?, partitions)?);
    }
    Ok(selected.into_iter().collect())
}

/// Leaves out the partitions that have no offset to shift from.
fn shifted(
    group: &str,
    committed: &Offsets,
    partitions: &[TopicPartition],
    shift: i64,
) -> Result<Offsets> {
    let moved = |it: &TopicPartition| {
        Some((it.clone(), Offset(committed.get(it)?.0.saturating_add(shift))))
    };
    let offsets = Offsets::from_iter(partitions.iter().filter_map(moved));
    ensure!(!offsets.is_empty(), "group {group:?} has no offset there to shift; use --to");
    if offsets.len() < partitions.len() {
        let left = count(partitions.len() - offsets.len(), "partition");
        note!("Leaving {left} in which the group has no offset to shift.");
    }
    Ok(offsets)
}

fn text(moves: &[Move]) -> String {
    let rows = moves.iter().map(|row| {
        let effect = row.from.map(|from| match row.to - from {
            0 => "none".into(),
            ahead @ 1.. => format!("skips {ahead}"),
            back => format!("reads {} again", -back),
        });
        [
            row.topic.clone(),
            row.partition.to_string(),
            optional(row.from),
            row.to.to_string(),
            row.lag.to_string(),
            optional(effect),
        ]
    });
    table(["TOPIC", "PARTITION", "FROM", "TO", "LAG", "EFFECT"], rows)
}
