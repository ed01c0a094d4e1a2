//! The APIs that describe the metadata quorum and change its voters.
//!
//! Only the active controller can answer them. A broker forwards them there, and a controller
//! listener answers for its own node.

mod describe_quorum;
mod voters;

use std::marker::PhantomData;

use klamm_wire::messages::add_raft_voter::AddRaftVoterRequest;
use klamm_wire::messages::describe_quorum::DescribeQuorumRequest;
use klamm_wire::messages::remove_raft_voter::RemoveRaftVoterRequest;

use super::ApiTable;
use super::controller::AnsweredHere;
use crate::cluster::{Link, Seat};

pub(crate) fn register_on_broker(table: &mut ApiTable, link: &Link) {
    table.add(describe_quorum::DescribeQuorum(link.clone()));
    table.add(voters::AddRaftVoter(link.clone()));
    table.add(voters::RemoveRaftVoter(link.clone()));
}

pub(super) fn register_on_controller(table: &mut ApiTable, seat: &Seat) {
    table.add(AnsweredHere::<DescribeQuorumRequest>(seat.clone(), PhantomData));
    table.add(AnsweredHere::<AddRaftVoterRequest>(seat.clone(), PhantomData));
    table.add(AnsweredHere::<RemoveRaftVoterRequest>(seat.clone(), PhantomData));
}
