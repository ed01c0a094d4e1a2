//! `klamm topic deleted`, and how `restore` and `purge` pick among those topics.

use anyhow::{Context, Result, bail};
use klamm_wire::messages::klamm_admin::RestorableTopic;
use klamm_wire::{Timestamp, Uuid};
use serde::Serialize;

use crate::errors::did_you_mean;
use crate::output::table;
use crate::session::Session;
use crate::{parse, when};

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm topic deleted")]
pub(super) struct Args {}

/// Deleted topics as a command names them.
#[derive(Debug, clap::Args)]
pub(super) struct Choice {
    /// The name that the topic had
    #[arg(value_parser = parse::name)]
    pub(super) name: String,
    /// Its id, if several deleted topics had that name
    #[arg(long, allow_hyphen_values = true, value_parser = id)]
    id: Option<Uuid>,
}

#[derive(Serialize)]
struct Listed {
    name: String,
    id: String,
    partitions: i32,
    deleted_at: String,
    deleted_by: String,
    restorable_until: String,
}

fn id(text: &str) -> Result<Uuid, String> {
    text.trim().parse().map_err(|_| "give an id as `klamm topic deleted` shows it".into())
}

pub(super) async fn run(session: &Session, Args {}: Args) -> Result<()> {
    let listed = all(session).await?.into_iter().map(|topic| Listed {
        name: topic.name.to_string(),
        id: topic.topic_id.to_string(),
        partitions: topic.partitions,
        deleted_at: when::show(Timestamp(topic.deleted_at)),
        deleted_by: topic.deleted_by.to_string(),
        restorable_until: when::show(Timestamp(topic.purge_at)),
    });
    session.show(&listed.collect::<Vec<_>>(), |topics| {
        let row = |it: &Listed| {
            [
                &it.name,
                &it.id,
                &it.partitions.to_string(),
                &it.deleted_at,
                &it.deleted_by,
                &it.restorable_until,
            ]
            .map(String::clone)
        };
        table(["NAME", "ID", "PARTITIONS", "DELETED", "BY", "KEPT-UNTIL"], topics.iter().map(row))
    })
}

async fn all(session: &Session) -> Result<Vec<RestorableTopic>> {
    match session.client.deleted_topics().await {
        Err(error) if error.is_unsupported() => {
            bail!("this cluster does not keep deleted topics; only Klamm does")
        }
        listed => listed.context("cannot list the deleted topics"),
    }
}

impl Choice {
    /// The topics that it names, latest first. There is at least one.
    pub(super) async fn find(&self, session: &Session) -> Result<Vec<RestorableTopic>> {
        let Choice { name, id } = self;
        let mut topics = all(session).await?;
        let nearest = did_you_mean(name, topics.iter().map(|it| &*it.name));
        let nearest = nearest.filter(|_| topics.iter().all(|it| *it.name != **name));
        topics.retain(|it| *it.name == **name && id.is_none_or(|id| id == it.topic_id));
        if topics.is_empty() {
            let with_id = id.map(|id| format!(" with the id {id}")).unwrap_or_default();
            let advice = nearest.as_deref().unwrap_or(
                "; `klamm topic deleted` lists those that are, and `klamm audit` says when one \
                 was purged",
            );
            bail!("no deleted topic called {name:?}{with_id} is kept{advice}");
        }
        Ok(topics)
    }
}
