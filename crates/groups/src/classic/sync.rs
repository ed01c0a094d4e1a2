//! SyncGroup: the leader hands in the assignment, and each member collects its part.

use std::collections::BTreeMap;
use std::mem;

use bytes::Bytes;
use klamm_coordinator::Ticket;
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};
use klamm_wire::{ErrorCode, Str};

use super::{Claim, ClassicGroup, State, text};
use crate::membership::Membership;
use crate::{GroupCoordinator, Name, Reply, Step};

pub(super) fn sync_refusal(error_code: ErrorCode) -> Reply {
    Reply::Sync(SyncGroupResponse { error_code, ..Default::default() })
}

impl GroupCoordinator {
    /// SyncGroup. The ticket gets a [`Reply::Sync`] once the leader's assignment is stored.
    pub fn sync(&mut self, step: &mut Step, ticket: Ticket, request: &SyncGroupRequest) {
        if request.group_id.is_empty() {
            step.answer(ticket, sync_refusal(ErrorCode::INVALID_GROUP_ID));
        } else if !self.groups.contains_key(&*request.group_id) {
            step.answer(ticket, sync_refusal(ErrorCode::UNKNOWN_MEMBER_ID));
        } else {
            self.change_membership(step, &request.group_id, |group, step, context| match group {
                Membership::Classic(group) => group.sync(step, ticket, request),
                Membership::Consumer(group) => {
                    let synced = group.classic_sync(step, context, request);
                    step.answer(ticket, synced.map_or_else(sync_refusal, Reply::Sync));
                }
            });
        }
    }
}

impl ClassicGroup {
    fn sync(&mut self, step: &mut Step, ticket: Ticket, request: &SyncGroupRequest) {
        let member = match self.check_sync(request) {
            Ok(member) => member,
            Err(code) => return step.answer(ticket, sync_refusal(code)),
        };
        self.unsynced.remove(&member);
        if self.unsynced.is_empty() {
            self.phase_deadline = None;
        }
        if let Some(earlier) = self.syncing.insert(member.clone(), ticket) {
            step.answer(earlier, sync_refusal(ErrorCode::REBALANCE_IN_PROGRESS));
        }
        if self.state == State::Stable {
            self.answer_syncs(step, Ok(()));
        } else if self.is_leader(&member) {
            self.store_assignment(step, request);
        }
    }

    fn check_sync(&self, request: &SyncGroupRequest) -> Result<Name, ErrorCode> {
        let claim =
            Claim { member: &request.member_id, instance: request.group_instance_id.as_deref() };
        let member = self.verify(claim, request.generation_id)?;
        let differs = |stated: &Option<Str>, actual: &Option<Name>| {
            stated.is_some() && actual.is_some() && stated.as_deref() != actual.as_deref()
        };
        if differs(&request.protocol_type, &self.protocol_type)
            || differs(&request.protocol_name, &self.protocol)
        {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        match self.state {
            State::Empty(_) | State::Preparing(_) => Err(ErrorCode::REBALANCE_IN_PROGRESS),
            State::Completing | State::Stable => Ok(member),
        }
    }

    /// A member that the leader left out gets an empty assignment.
    fn store_assignment(&mut self, step: &mut Step, request: &SyncGroupRequest) {
        let given: BTreeMap<&str, &[u8]> =
            request.assignments.iter().map(|it| (&*it.member_id, &*it.assignment)).collect();
        self.members.assign(|id| Bytes::copy_from_slice(given.get(id).copied().unwrap_or(&[])));
        match step.write([self.record(step.now().wall)]) {
            Ok(()) => {
                self.state = State::Stable;
                self.answer_syncs(step, Ok(()));
                let (generation, members) = (self.generation, self.members.len());
                tracing::info!(group = ?self.id, generation, members, "the group is stable");
            }
            Err(error) => {
                tracing::warn!(group = ?self.id, "cannot store the group's assignment: {error}");
                self.answer_syncs(step, Err(ErrorCode::UNKNOWN_SERVER_ERROR));
                let event = "made an assignment that is too large";
                self.rebalance(step, self.blame(&request.member_id, event, None));
            }
        }
    }

    /// Answers every waiting SyncGroup, with the member's assignment or with an error.
    pub(super) fn answer_syncs(&mut self, step: &mut Step, outcome: Result<(), ErrorCode>) {
        for (id, ticket) in mem::take(&mut self.syncing) {
            self.renew_session(step, &id);
            let member = self.members.get(&id).expect("a removed member's requests are failed");
            let reply = outcome.map(|()| SyncGroupResponse {
                protocol_type: self.protocol_type.as_ref().map(text),
                protocol_name: self.protocol.as_ref().map(text),
                assignment: member.assignment.clone(),
                ..Default::default()
            });
            step.answer(ticket, reply.map_or_else(sync_refusal, Reply::Sync));
        }
    }
}
