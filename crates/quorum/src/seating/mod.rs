//! Who is a member and who votes. Only the active leader changes that, one step at a time.

mod admission;
mod upkeep;
mod voters;

use std::collections::{BTreeMap, BTreeSet};

use openraft::ChangeMembers;

pub(crate) use admission::{RIVAL_SILENCE, admit};
pub(crate) use upkeep::keep_up;
pub(crate) use voters::{add_voter, forget, remove_voter};

use crate::node::Node;
use crate::{Member, Seat, VoterError};

type Seats = BTreeMap<Member, Seat>;

/// Runs `work` as the only change to the membership, for as long as this member leads.
async fn exclusively<T>(
    node: &Node,
    work: impl Future<Output = Result<T, VoterError>>,
) -> Result<T, VoterError> {
    let work = async {
        let _seating = node.seating.lock().await;
        // A change whose caller gave up may still be on its way into the log.
        let latest = node.raft.with_raft_state(|it| *it.membership_state.effective().log_id());
        let latest = latest.await.map_err(|_| VoterError::NotLeader)?;
        let mut metrics = node.raft.metrics();
        drop(metrics.wait_for(|metrics| metrics.last_applied >= latest).await);
        work.await
    };
    node.while_leading(work).await.unwrap_or(Err(VoterError::NotLeader))
}

fn seats(node: &Node) -> Seats {
    node.membership().nodes().map(|(&member, seat)| (member, seat.clone())).collect()
}

/// The voters, or if they are being changed, those that they are being changed to.
fn voters(node: &Node) -> BTreeSet<Member> {
    node.membership().membership().get_joint_config().last().cloned().unwrap_or_default()
}

/// Commits `wanted`, which must include every voter, unless the seats are already so.
async fn set_seats(node: &Node, wanted: Seats) -> Result<(), VoterError> {
    if wanted == seats(node) {
        return Ok(());
    }
    change(node, ChangeMembers::ReplaceAllNodes(wanted), true).await
}

/// Goes by way of a joint majority of the old and the new, so any number can change at once.
async fn set_voters(node: &Node, wanted: BTreeSet<Member>) -> Result<(), VoterError> {
    let is_replaced = |old: Member| wanted.iter().any(|&new| new != old && new.node == old.node);
    let keeps_seats = !node.membership().voter_ids().any(is_replaced);
    let ids: Vec<_> = wanted.iter().map(|voter| voter.node.0).collect();
    change(node, ChangeMembers::ReplaceAllVoters(wanted), keeps_seats).await?;
    tracing::info!("the metadata quorum's voters are now nodes {ids:?}");
    Ok(())
}

async fn change(
    node: &Node,
    change: ChangeMembers<Member, Seat>,
    keeps_seats: bool,
) -> Result<(), VoterError> {
    let changed = node.raft.change_membership(change, keeps_seats).await;
    let committed = Some(changed.map_err(|_| VoterError::NotLeader)?.log_id);
    let mut metrics = node.raft.server_metrics();
    drop(metrics.wait_for(|metrics| *metrics.membership_config.log_id() >= committed).await);
    Ok(())
}
