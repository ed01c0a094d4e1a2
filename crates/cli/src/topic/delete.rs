//! `klamm topic delete`.

use anyhow::{Context, Result};
use serde_json::json;

use crate::output::count;
use crate::parse;
use crate::session::Session;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm topic delete orders --yes")]
pub(super) struct Args {
    /// The topic's name
    #[arg(value_parser = parse::name)]
    name: String,
}

pub(super) async fn run(session: &Session, Args { name }: Args) -> Result<()> {
    let partitions = count(session.client.topic(&name).await?.partitions.len(), "partition");
    let details = format!("Topic {name:?} has {partitions}. All its records will be deleted.");
    session.confirm(&format!("delete topic {name:?}"), &details).await?;
    let deleted = session.client.delete_topic(&name).await;
    deleted.with_context(|| format!("cannot delete topic {name:?}"))?;
    session.show(&json!({ "name": name, "deleted": true }), |_| format!("Deleted topic {name:?}."))
}
