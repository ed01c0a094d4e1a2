//! Creates the topic that a copy fills, or makes sure that one that exists may be written to.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use klamm_client::{Client, Edge, Error, NewTopic, Topic};
use klamm_wire::Offset;

use super::super::Summary;
use super::{Args, Checkpoint};
use crate::output::{count, escape, note};

/// How the names of the source's settings start that the target does not take: they would change
/// or refuse old timestamps, or they name the source's own schemas, readers or replicas.
const NOT_INHERITED: [&str; 5] = [
    "message.timestamp.",
    "klamm.validate.",
    "klamm.retain.until.read",
    "leader.replication.throttled.",
    "follower.replication.throttled.",
];
/// How long the target's ends must stand still before a copy resumes, and how often it looks.
const QUIET_TIME: Duration = Duration::from_millis(200);
const QUIET_TRIES: usize = 10;

/// The target, where the copy is to go on from, and where the target's partitions end.
pub(super) async fn prepare(
    client: &Client,
    args: &Args,
    source: &Topic,
) -> Result<(Topic, Checkpoint, Vec<Offset>)> {
    let name = &args.target;
    let target = match client.topic(name).await {
        Err(Error::NoSuchTopic(_)) => {
            let created = create(client, args, source).await;
            let target = created.with_context(|| format!("cannot create topic {name:?}"))?;
            let ends = vec![Offset(0); target.partitions.len()];
            let checkpoint = Checkpoint::begin(client, source, &target, &ends).await?;
            return Ok((target, checkpoint, ends));
        }
        found => found?,
    };
    let has = target.partitions.len();
    if let Some(asked) = args.partitions.filter(|asked| *asked as usize != has) {
        bail!(
            "topic {name:?} exists with {}, not {asked}; name a new one",
            count(has, "partition")
        );
    }

    let ends = quiet_ends(client, &target).await?;
    let checkpoint = match Checkpoint::load(client, source, &target).await? {
        Some(checkpoint) => checkpoint,
        None => {
            ensure!(
                edges(client, Edge::Start, &target).await? == ends,
                "topic {name:?} has records, and no copy from {:?} to it is on record; name a new one",
                source.name
            );
            note!("Topic {name:?} exists and is empty, so it is filled as it is.");
            Checkpoint::begin(client, source, &target, &ends).await?
        }
    };
    ensure!(
        checkpoint.written.len() == has,
        "topic {name:?} has gained partitions since the copy began, which moves keys; name a new one"
    );
    Ok((target, checkpoint, ends))
}

async fn create(client: &Client, args: &Args, source: &Topic) -> Result<Topic, Error> {
    let settings = client.topic_settings(&source.name).await?.into_iter();
    let own = settings.filter(|it| it.own && args.config.iter().all(|(name, _)| *name != it.name));
    let (left, mut settings): (Vec<_>, Vec<_>) = own
        .filter_map(|setting| Some((setting.name, setting.value?)))
        .partition(|(name, _)| NOT_INHERITED.iter().any(|start| name.starts_with(start)));
    settings.extend(args.config.iter().cloned());
    let new = NewTopic {
        name: args.target.clone(),
        partitions: args.partitions.or(source.partitions.len().try_into().ok()),
        replicas: args.replicas.or(Summary::from(source).replicas.try_into().ok()),
        settings,
    };
    let target = client.create_topic(&new).await?;
    for (name, value) in left {
        note!(
            "Not copied: {}; set it afterwards if it applies.",
            escape(&format!("{name}={value}"))
        );
    }
    Ok(target)
}

/// Waits out the last requests of a copy that was killed, and notices one that still runs.
async fn quiet_ends(client: &Client, target: &Topic) -> Result<Vec<Offset>> {
    let mut ends = edges(client, Edge::End, target).await?;
    for _ in 0..QUIET_TRIES {
        tokio::time::sleep(QUIET_TIME).await;
        if std::mem::replace(&mut ends, edges(client, Edge::End, target).await?) == ends {
            return Ok(ends);
        }
    }
    bail!("something is writing to topic {:?}; a copy must be its only writer", target.name)
}

/// The offset at `edge` of each partition, at that partition's index.
pub(super) async fn edges(
    client: &Client,
    edge: Edge,
    topic: &Topic,
) -> Result<Vec<Offset>, Error> {
    let offsets = client.offsets_at(edge, &Vec::from_iter(topic.partition_names())).await?;
    Ok(offsets.into_values().collect())
}
