//! `klamm topic list`.

use anyhow::Result;

use super::Summary;
use crate::output::table;
use crate::session::Session;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm topic list -o json")]
pub(super) struct Args {
    /// Include the cluster's own topics, such as __consumer_offsets
    #[arg(short, long)]
    all: bool,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<()> {
    let topics = session.client.topics().await?;
    let shown = topics.iter().filter(|topic| args.all || !topic.internal);
    session.show(&Vec::from_iter(shown.map(Summary::from)), |topics| {
        let rows = topics.iter().map(|topic| {
            [topic.name.clone(), topic.partitions.to_string(), topic.replicas.to_string()]
        });
        table(["NAME", "PARTITIONS", "REPLICAS"], rows)
    })
}
