//! `klamm cluster add-voter` and `remove-voter`.

use anyhow::{Context, Result, ensure};
use klamm_client::{Address, Quorum, QuorumMember};
use klamm_wire::NodeId;
use serde_json::json;

use crate::output::{list, note};
use crate::parse;
use crate::session::Session;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm cluster add-voter 4")]
pub(super) struct AddArgs {
    /// The node.id of a controller that is running and follows the quorum
    #[arg(value_parser = parse::node)]
    node: NodeId,
    /// Its controller listener, which only Apache Kafka must be told
    #[arg(long, value_name = "NAME://HOST:PORT", value_parser = parse::listener)]
    listener: Option<(String, Address)>,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm cluster remove-voter 1 --yes")]
pub(super) struct RemoveArgs {
    /// The voter's node.id. It may be dead
    #[arg(value_parser = parse::node)]
    node: NodeId,
}

pub(super) async fn add(session: &Session, AddArgs { node, listener }: AddArgs) -> Result<()> {
    let quorum = led_quorum(session).await?;
    let mut voters = voter_ids(&quorum);
    if !quorum.has_voter(node) {
        // A node that was wiped may be there twice, and the later is the one that was heard last.
        let observer = quorum.observers.iter().rfind(|it| it.id == node).with_context(|| {
            format!(
                "node {node} does not follow the quorum: start it with controller among its \
                 process.roles, and the voters in controller.quorum.bootstrap.servers"
            )
        })?;
        let added = session.client.add_voter(&QuorumMember { listener, ..observer.clone() }).await;
        added.with_context(|| format!("cannot make node {node} a voter"))?;
        voters.push(node);
        voters.sort_unstable();
    }
    show(session, &voters)
}

pub(super) async fn remove(session: &Session, RemoveArgs { node }: RemoveArgs) -> Result<()> {
    let quorum = led_quorum(session).await?;
    let mut voters = voter_ids(&quorum);
    let voter = quorum.voters.iter().find(|it| it.id == node);
    let voter =
        voter.with_context(|| format!("node {node} is not among the voters, {}", list(&voters)))?;
    voters.retain(|it| *it != node);
    ensure!(
        !voters.is_empty(),
        "node {node} is the only voter; first add another with `klamm cluster add-voter`"
    );

    let details =
        format!("The quorum will then need {} of voters {}.", voters.len() / 2 + 1, list(&voters));
    session.confirm(&format!("remove voter {node}"), &details).await?;
    let removed = session.client.remove_voter(voter).await;
    removed.with_context(|| format!("cannot remove voter {node}"))?;
    show(session, &voters)
}

async fn led_quorum(session: &Session) -> Result<Quorum> {
    let quorum = session.client.led_quorum().await;
    quorum
        .context("cannot change the voters without a majority of them; see `klamm cluster status`")
}

fn voter_ids(quorum: &Quorum) -> Vec<NodeId> {
    quorum.voters.iter().map(|it| it.id).collect()
}

fn show(session: &Session, voters: &[NodeId]) -> Result<()> {
    if voters.len().is_multiple_of(2) {
        note!("{} voters survive no more failures than {} would.", voters.len(), voters.len() - 1);
    }
    session.show(&json!({ "voters": voters }), |_| format!("The voters are {}.", list(voters)))
}
