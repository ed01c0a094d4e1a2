//! `klamm export`.

use anyhow::Result;

use crate::manifest::{Live, Scope, to_yaml};
use crate::output::{count, escape, note};
use crate::session::Options;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  klamm export
  klamm export -b old-kafka:9092 --no-pin")]
pub struct Args {
    /// Leave out the cluster's id, so that the file can be applied to another cluster
    #[arg(long)]
    no_pin: bool,
    #[command(flatten)]
    options: Options,
}

pub(crate) async fn run(Args { no_pin, options }: Args) -> Result<()> {
    let session = options.connect().await?;
    let Live { mut manifest, hidden, hidden_topics, .. } =
        Live::read(&session.client, Scope::Everything).await?;
    if no_pin {
        manifest.cluster = None;
    }
    for section in hidden {
        note!("Leaving out the {section}, which you may not read.");
    }
    if let Some(first) = hidden_topics.first() {
        let (topics, first) = (count(hidden_topics.len(), "topic"), escape(first));
        note!("Leaving out {topics} whose settings you may not read, such as {first}.");
    }
    session.show(&manifest.tree(), |tree| to_yaml(tree).trim_end().into())
}
