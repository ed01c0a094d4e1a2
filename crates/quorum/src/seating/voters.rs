//! The changes that an operator asks for.

use std::collections::BTreeSet;

use klamm_wire::{NodeId, Uuid};

use super::{exclusively, seats, set_seats, set_voters, voters};
use crate::member::{Voters, is_majority};
use crate::node::Node;
use crate::{Member, VoterError};

fn is_named(member: &Member, id: NodeId, directory: Option<Uuid>) -> bool {
    member.node == id && directory.is_none_or(|directory| directory == member.directory)
}

pub(crate) async fn add_voter(
    node: &Node,
    id: NodeId,
    directory: Option<Uuid>,
) -> Result<(), VoterError> {
    exclusively(node, async {
        let (seats, mut voters) = (seats(node), voters(node));
        if voters.iter().any(|voter| voter.node == id) {
            return Err(VoterError::AlreadyVoter(id));
        }
        let found = seats.iter().find(|(member, _)| is_named(member, id, directory));
        let (&member, seat) = found.ok_or(VoterError::NotJoined(id))?;
        if seat.address.is_empty() {
            return Err(VoterError::NotController(id));
        }
        if !node.peers.link(member).is_caught_up() {
            return Err(VoterError::NotCaughtUp(id));
        }
        voters.insert(member);
        change_vote(node, member, voters).await
    })
    .await
}

pub(crate) async fn remove_voter(
    node: &Node,
    id: NodeId,
    directory: Option<Uuid>,
) -> Result<(), VoterError> {
    exclusively(node, async {
        let mut voters = voters(node);
        let found = voters.iter().find(|voter| is_named(voter, id, directory));
        let member = *found.ok_or(VoterError::NotVoter(id))?;
        voters.remove(&member);
        if voters.is_empty() {
            return Err(VoterError::LastVoter(id));
        }
        change_vote(node, member, voters).await
    })
    .await
}

/// Makes `voters` the voters, which differ from the present ones by `member`.
async fn change_vote(
    node: &Node,
    member: Member,
    voters: BTreeSet<Member>,
) -> Result<(), VoterError> {
    // A change that cannot be committed cannot be taken back either.
    if !is_majority(&voters, |it| it == node.member || node.peers.link(it).is_answering()) {
        return Err(VoterError::NoMajority);
    }
    let mut seats = seats(node);
    for (_, seat) in seats.iter_mut().filter(|(other, _)| other.node == member.node) {
        seat.is_dismissed = !voters.contains(&member);
    }
    set_seats(node, seats).await?;
    set_voters(node, voters).await
}

pub(crate) async fn forget(node: &Node, id: NodeId) -> Result<(), VoterError> {
    exclusively(node, async {
        let (stored, mut seats) = (node.membership(), seats(node));
        let is_needed = |member| member == node.member || stored.membership().has_voter(member);
        if seats.keys().any(|&member| member.node == id && is_needed(member)) {
            return Err(VoterError::StillVoter(id));
        }
        seats.retain(|member, _| member.node != id);
        set_seats(node, seats).await
    })
    .await
}
