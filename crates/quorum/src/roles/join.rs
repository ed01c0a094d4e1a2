//! Asking the leader for a seat, and taking leave of it.

use std::time::{Duration, Instant};

use super::seek::Wait;
use super::survey::Report;
use crate::node::{Node, Role};
use crate::peers::CallError;
use crate::peers::messages::{Call, Join, Outcome};
use crate::seating::RIVAL_SILENCE;
use crate::{Member, QuorumError};

const JOIN_TIMEOUT: Duration = Duration::from_secs(2);
const LEAVE_TIMEOUT: Duration = Duration::from_millis(500);
/// How long to go on being called a duplicate, in case the other node has just died.
const DUPLICATE_PATIENCE: Duration = RIVAL_SILENCE.saturating_mul(2);

/// Tells a leader that already has this member where and what it is now. Returns whether it heard.
pub(super) async fn announce(node: &Node, leader: Member) -> bool {
    let answer = node.peers.call(leader, request(node), JOIN_TIMEOUT).await;
    matches!(answer, Ok((_, Outcome::Done(()))))
}

/// Tells the leader that this process is stopping, so that a restart need not wait out its silence.
/// A member that has a listener need not, as its address shows that.
pub(crate) async fn leave(node: &Node) {
    if let (Role::Following(reign), None) = (node.role(), &node.options.address) {
        drop(node.peers.call(reign.leader_id.node_id, Call::Leave(()), LEAVE_TIMEOUT).await);
    }
}

fn request(node: &Node) -> Call {
    Call::Join(Join { is_broker: node.options.is_broker })
}

/// Asks until the member is refused. Success shows as a change of role.
pub(super) async fn persist(node: &Node, report: &Report, wait: &Wait) -> QuorumError {
    let (reign, leader) = (report.reign, report.reign.leader_id.node_id);
    let mut duplicate_since = None;
    loop {
        let join = request(node);
        let answer = match leader == node.member {
            // Either the report is stale, or the leader runs on a copy of this directory.
            true => node.peers.dial(leader, &report.address, join, JOIN_TIMEOUT).await,
            false => node.peers.call(leader, join, JOIN_TIMEOUT).await,
        };
        let since = duplicate_since.take();
        let obstacle = match answer.map(|(_, outcome)| outcome) {
            Ok(Outcome::Done(())) => match &node.options.address {
                Some(own) => format!("it has yet to reach this node, which advertises {own:?}"),
                None if node.enter(Role::Following(reign)) => return std::future::pending().await,
                None => "it has been replaced".into(),
            },
            Ok(Outcome::Duplicate(address)) => {
                let since = *duplicate_since.insert(since.unwrap_or_else(Instant::now));
                if since.elapsed() > DUPLICATE_PATIENCE {
                    let address = Some(address).filter(|address| !address.is_empty());
                    return QuorumError::DuplicateNode { node: node.member.node, address };
                }
                format!("another node with id {} is still answering", node.member.node)
            }
            Ok(Outcome::MustListen(())) => return QuorumError::VoterWithoutRole(node.member.node),
            Ok(_) => CallError::unexpected().to_string(),
            Err(error) => error.to_string(),
        };
        let (id, address) = (leader.node, &report.address);
        let reason = format!("to join the quorum's leader, node {id} at {address:?}: {obstacle}");
        wait.pause(Some(reason)).await;
    }
}
