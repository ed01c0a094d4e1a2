//! `klamm topic`.

mod alter;
mod create;
mod delete;
mod describe;
mod list;

use anyhow::Result;
use klamm_client::Topic;
use serde::Serialize;

use crate::session::Options;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm topic create orders -p 6\n  klamm topic describe orders")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    options: Options,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Create a topic
    Create(create::Args),
    /// List the topics
    List(list::Args),
    /// Show a topic's partitions and settings
    Describe(describe::Args),
    /// Change a topic's settings or replicas, or add partitions
    Alter(alter::Args),
    /// Delete a topic with all its records
    Delete(delete::Args),
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let session = args.options.connect().await?;
    match args.action {
        Action::Create(args) => create::run(&session, args).await,
        Action::List(args) => list::run(&session, args).await,
        Action::Describe(args) => describe::run(&session, args).await,
        Action::Alter(args) => alter::run(&session, args).await,
        Action::Delete(args) => delete::run(&session, args).await,
    }
}

/// A topic in one line.
#[derive(Serialize)]
struct Summary {
    name: String,
    partitions: usize,
    replicas: usize,
    internal: bool,
}

impl From<&Topic> for Summary {
    fn from(topic: &Topic) -> Summary {
        // A partition that is being moved has extra replicas for the while.
        let replicas = topic.partitions.iter().map(|partition| partition.replicas.len()).min();
        Summary {
            name: topic.name.clone(),
            partitions: topic.partitions.len(),
            replicas: replicas.unwrap_or_default(),
            internal: topic.internal,
        }
    }
}
