//! `klamm topic purge`.

use anyhow::{Context, Result};
use serde_json::json;

use super::deleted::Choice;
use crate::output::count;
use crate::session::Session;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm topic purge orders --yes")]
pub(super) struct Args {
    #[command(flatten)]
    choice: Choice,
}

pub(super) async fn run(session: &Session, Args { choice }: Args) -> Result<()> {
    let (topics, name) = (choice.find(session).await?, &choice.name);
    let which = format!("{} called {name:?}", count(topics.len(), "deleted topic"));
    session.confirm(&format!("erase {which}"), "There is no way back from this.").await?;
    for topic in &topics {
        let purged = session.client.purge_topic(topic.topic_id).await;
        purged.with_context(|| format!("cannot purge topic {name:?}"))?;
    }
    let ids: Vec<_> = topics.iter().map(|topic| topic.topic_id.to_string()).collect();
    session.show(&json!({ "name": name, "purged": ids }), |_| format!("Erased {which}."))
}
