//! `klamm topic restore`.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use klamm_wire::ErrorCode;
use serde::Serialize;

use super::deleted::Choice;
use crate::output::{count, list, note, short_table};
use crate::parse;
use crate::session::Session;

/// Brokers that restarted while the topic was deleted compare their logs before one leads.
const ELECTION_CHECKS: usize = 50;
const ELECTION_CHECK_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  klamm topic restore orders
  klamm topic restore orders --as orders-old")]
pub(super) struct Args {
    #[command(flatten)]
    choice: Choice,
    /// Another name to give it
    #[arg(long = "as", value_name = "NAME", value_parser = parse::name)]
    new_name: Option<String>,
}

#[derive(Serialize)]
struct Restored {
    name: String,
    id: String,
    partitions: usize,
    leaderless_partitions: Vec<i32>,
    aborted_transactions: Vec<Aborted>,
}

#[derive(Serialize)]
struct Aborted {
    partition: i32,
    producer_id: i64,
    first_offset: i64,
}

pub(super) async fn run(session: &Session, Args { choice, new_name }: Args) -> Result<()> {
    let (found, former) = (choice.find(session).await?, &choice.name);
    if found.len() > 1 {
        note!(
            "Restoring the latest of {} deleted topics of that name; --id picks another.",
            found.len()
        );
    }
    let (id, name) = (found[0].topic_id, new_name.unwrap_or_else(|| former.clone()));
    let mut topic = match session.client.restore_topic(id, &name).await {
        Err(error) if error.code() == Some(ErrorCode::TOPIC_ALREADY_EXISTS) => {
            bail!("another topic is called {name:?} now; pass --as NAME with a name that is free")
        }
        restored => restored.with_context(|| format!("cannot restore topic {former:?}"))?,
    };
    for _ in 0..ELECTION_CHECKS {
        if topic.partitions.iter().all(|partition| partition.leader.is_some()) {
            break;
        }
        tokio::time::sleep(ELECTION_CHECK_PAUSE).await;
        topic = session.client.topic(&name).await?;
    }
    let aborted = session.client.aborted_on_restore(&topic).await;
    let aborted =
        aborted.context("the topic is restored, but its aborted transactions are unknown")?;
    let aborted = aborted.into_iter().map(|it| Aborted {
        partition: it.partition,
        producer_id: it.producer_id,
        first_offset: it.first_offset,
    });
    let leaderless = topic.partitions.iter().filter(|it| it.leader.is_none()).map(|it| it.index);
    let restored = Restored {
        name,
        id: id.to_string(),
        partitions: topic.partitions.len(),
        leaderless_partitions: leaderless.collect(),
        aborted_transactions: aborted.collect(),
    };
    session.show(&restored, describe)
}

fn describe(restored: &Restored) -> String {
    let Restored { name, partitions, leaderless_partitions, aborted_transactions, .. } = restored;
    let mut text = format!("Restored topic {name:?} with {}.", count(partitions, "partition"));
    if !leaderless_partitions.is_empty() {
        let indexes = list(leaderless_partitions);
        text += &format!("\nThese wait for a broker that has their records: {indexes}");
    }
    if !aborted_transactions.is_empty() {
        let row = |it: &Aborted| {
            [it.partition.into(), it.producer_id, it.first_offset].map(|n: i64| n.to_string())
        };
        text += "\nThese transactions were open when it was deleted, and are aborted:\n";
        text += &short_table(
            ["PARTITION", "PRODUCER-ID", "FIRST-OFFSET"],
            aborted_transactions.iter().map(row),
        );
    }
    text
}
