//! The state of the quorum, as DescribeQuorum reports it.

use std::time::{Instant, SystemTime};

use klamm_wire::{NodeId, Uuid};
use openraft::LogIdOptionExt;

use crate::Member;
use crate::node::Node;

/// The quorum as one member sees it. Only the leader knows the progress of the others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    /// The leader that it is in touch with.
    pub leader: Option<NodeId>,
    /// The latest term that it knows.
    pub term: u64,
    /// How many entries are committed and replayed: the log's high watermark.
    pub committed: u64,
    /// In order of node id. A change shows only once it is complete, since until then a majority
    /// of the former voters is still needed.
    pub voters: Vec<Progress>,
    /// The members that do not vote, in order of node id.
    pub observers: Vec<Progress>,
}

/// How far one member has got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Progress {
    /// Its `node.id`.
    pub node: NodeId,
    /// The id of its metadata log.
    pub directory: Uuid,
    /// Its controller listener.
    pub address: Option<String>,
    /// How many of the leader's entries it is known to have.
    pub log_end: Option<u64>,
    /// When it last answered this leader.
    pub last_contact: Option<SystemTime>,
    /// When it last answered this leader with every committed entry.
    pub last_caught_up: Option<SystemTime>,
}

impl Description {
    pub(crate) fn of(node: &Node) -> Description {
        let metrics = node.raft.metrics().borrow().clone();
        let leader = node.leader.borrow().as_ref().map(|leader| leader.node);
        // Without a leader, a member that has restarted does not know how much is committed.
        let committed = Some(node.applied.membership()).filter(|it| it.log_id().is_some());
        let stored = committed.filter(|_| leader.is_some()).unwrap_or(metrics.membership_config);
        let (membership, now) = (stored.membership(), SystemTime::now());
        let voters = membership.get_joint_config().first().cloned().unwrap_or_default();
        let matched = metrics.replication.as_ref().filter(|_| node.is_active_leader());
        let progress = |member: Member| {
            let (log_end, last_contact, last_caught_up) = match matched {
                _ if member == node.member => {
                    (Some(node.log.last().next_index()), Some(now), matched.map(|_| now))
                }
                Some(matched) => {
                    let contact = node.peers.link(member).contact();
                    let wall = |time: Option<Instant>| time.map(|time| now - time.elapsed());
                    let log_end = matched.get(&member).copied().flatten().map(|id| id.index + 1);
                    (log_end, wall(contact.answered), wall(contact.caught_up))
                }
                None => (None, None, None),
            };
            let (address, Member { node, directory }) = (node.peers.address_of(member), member);
            Progress { node, directory, address, log_end, last_contact, last_caught_up }
        };
        let members = |are_voters| {
            let members = membership.nodes().map(|(&member, _)| member);
            members.filter(|it| voters.contains(it) == are_voters).map(progress).collect()
        };
        Description {
            leader,
            term: metrics.current_term,
            committed: metrics.last_applied.next_index(),
            voters: members(true),
            observers: members(false),
        }
    }
}
