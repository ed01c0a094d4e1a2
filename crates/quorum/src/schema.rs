//! Raft's values as Protobuf messages, for the disk and for peers. A tag is never reused.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use klamm_wire::{NodeId, Uuid};
use openraft::{CommittedLeaderId, EntryPayload, StoredMembership};
use prost::Message;

use crate::Seat;

#[derive(Clone, Copy, PartialEq, Message)]
pub(crate) struct Member {
    #[prost(int32, tag = "1")]
    node: i32,
    #[prost(fixed64, tag = "2")]
    directory_high: u64,
    #[prost(fixed64, tag = "3")]
    directory_low: u64,
}

impl From<crate::Member> for Member {
    fn from(crate::Member { node, directory: Uuid(bits) }: crate::Member) -> Self {
        Member { node: node.0, directory_high: (bits >> 64) as u64, directory_low: bits as u64 }
    }
}

impl From<Member> for crate::Member {
    fn from(member: Member) -> Self {
        let bits = u128::from(member.directory_high) << 64 | u128::from(member.directory_low);
        crate::Member { node: NodeId(member.node), directory: Uuid(bits) }
    }
}

#[derive(Clone, Copy, PartialEq, Message)]
pub(crate) struct Vote {
    #[prost(uint64, tag = "1")]
    term: u64,
    #[prost(message, required, tag = "2")]
    candidate: Member,
    #[prost(bool, tag = "3")]
    elected: bool,
}

impl From<crate::Vote> for Vote {
    fn from(crate::Vote { leader_id, committed }: crate::Vote) -> Self {
        Vote { term: leader_id.term, candidate: leader_id.node_id.into(), elected: committed }
    }
}

impl From<Vote> for crate::Vote {
    fn from(vote: Vote) -> Self {
        crate::Vote {
            committed: vote.elected,
            ..crate::Vote::new(vote.term, vote.candidate.into())
        }
    }
}

#[derive(Clone, Copy, PartialEq, Message)]
pub(crate) struct LogId {
    #[prost(uint64, tag = "1")]
    term: u64,
    #[prost(message, required, tag = "2")]
    leader: Member,
    #[prost(uint64, tag = "3")]
    index: u64,
}

impl From<crate::LogId> for LogId {
    fn from(crate::LogId { leader_id, index }: crate::LogId) -> Self {
        LogId { term: leader_id.term, leader: leader_id.node_id.into(), index }
    }
}

impl From<LogId> for crate::LogId {
    fn from(id: LogId) -> Self {
        crate::LogId::new(CommittedLeaderId::new(id.term, id.leader.into()), id.index)
    }
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Membership {
    /// Two sets while the voters are being changed, else one.
    #[prost(message, repeated, tag = "1")]
    voter_sets: Vec<VoterSet>,
    /// Voters and learners.
    #[prost(message, repeated, tag = "2")]
    peers: Vec<Peer>,
}

#[derive(Clone, PartialEq, Message)]
struct VoterSet {
    #[prost(message, repeated, tag = "1")]
    voters: Vec<Member>,
}

#[derive(Clone, PartialEq, Message)]
struct Peer {
    #[prost(message, required, tag = "1")]
    member: Member,
    #[prost(message, required, tag = "3")]
    seat: Seat,
}

impl From<&crate::Membership> for Membership {
    fn from(membership: &crate::Membership) -> Self {
        let set = |set: &BTreeSet<_>| VoterSet {
            voters: set.iter().copied().map(Member::from).collect(),
        };
        let peers = membership.nodes();
        Membership {
            voter_sets: membership.get_joint_config().iter().map(set).collect(),
            peers: peers
                .map(|(&id, seat)| Peer { member: id.into(), seat: seat.clone() })
                .collect(),
        }
    }
}

impl From<Membership> for crate::Membership {
    fn from(Membership { voter_sets, peers }: Membership) -> Self {
        let set = |set: VoterSet| set.voters.into_iter().map(Into::into).collect();
        let peer = |peer: Peer| (peer.member.into(), peer.seat);
        let peers: BTreeMap<crate::Member, _> = peers.into_iter().map(peer).collect();
        crate::Membership::new(voter_sets.into_iter().map(set).collect(), peers)
    }
}

/// With neither a proposal nor a membership, it is the blank entry that starts a term.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Entry {
    #[prost(message, required, tag = "1")]
    id: LogId,
    #[prost(bytes = "bytes", optional, tag = "2")]
    proposal: Option<Bytes>,
    #[prost(message, optional, tag = "3")]
    membership: Option<Membership>,
}

impl From<&crate::RaftEntry> for Entry {
    fn from(entry: &crate::RaftEntry) -> Self {
        let (proposal, membership) = match &entry.payload {
            EntryPayload::Blank => (None, None),
            EntryPayload::Normal(proposal) => (Some(proposal.clone()), None),
            EntryPayload::Membership(membership) => (None, Some(membership.into())),
        };
        Entry { id: entry.log_id.into(), proposal, membership }
    }
}

impl From<Entry> for crate::RaftEntry {
    fn from(entry: Entry) -> Self {
        let payload = match (entry.proposal, entry.membership) {
            (Some(proposal), _) => EntryPayload::Normal(proposal),
            (None, Some(membership)) => EntryPayload::Membership(membership.into()),
            (None, None) => EntryPayload::Blank,
        };
        crate::RaftEntry { log_id: entry.id.into(), payload }
    }
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct SnapshotMeta {
    #[prost(message, optional, tag = "1")]
    last: Option<LogId>,
    #[prost(message, optional, tag = "2")]
    membership_set_by: Option<LogId>,
    #[prost(message, required, tag = "3")]
    membership: Membership,
    #[prost(string, tag = "4")]
    id: String,
}

impl From<&crate::SnapshotMeta> for SnapshotMeta {
    fn from(meta: &crate::SnapshotMeta) -> Self {
        SnapshotMeta {
            last: meta.last_log_id.map(Into::into),
            membership_set_by: meta.last_membership.log_id().map(Into::into),
            membership: meta.last_membership.membership().into(),
            id: meta.snapshot_id.clone(),
        }
    }
}

impl From<SnapshotMeta> for crate::SnapshotMeta {
    fn from(meta: SnapshotMeta) -> Self {
        let set_by = meta.membership_set_by.map(Into::into);
        crate::SnapshotMeta {
            last_log_id: meta.last.map(Into::into),
            last_membership: StoredMembership::new(set_by, meta.membership.into()),
            snapshot_id: meta.id,
        }
    }
}
