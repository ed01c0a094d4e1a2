//! Heartbeat, and the sessions that it keeps alive.

use klamm_wire::ErrorCode;
use klamm_wire::messages::heartbeat::HeartbeatRequest;

use super::{Claim, ClassicGroup, State};
use crate::membership::Membership;
use crate::{GroupCoordinator, Step};

impl GroupCoordinator {
    /// Heartbeat. REBALANCE_IN_PROGRESS is how a member learns that it must join again.
    pub fn heartbeat(
        &mut self,
        step: &mut Step,
        request: &HeartbeatRequest,
    ) -> Result<(), ErrorCode> {
        if request.group_id.is_empty() {
            return Err(ErrorCode::INVALID_GROUP_ID);
        }
        let claim =
            Claim { member: &request.member_id, instance: request.group_instance_id.as_deref() };
        let generation = request.generation_id;
        let outcome =
            self.change_membership(step, &request.group_id, |group, step, context| match group {
                Membership::Classic(group) => group.heartbeat(step, claim, generation),
                Membership::Consumer(group) => {
                    group.classic_heartbeat(step, context, claim, generation)
                }
            });
        outcome.unwrap_or(Err(ErrorCode::UNKNOWN_MEMBER_ID))
    }
}

impl ClassicGroup {
    fn heartbeat(
        &mut self,
        step: &Step,
        claim: Claim<'_>,
        generation: i32,
    ) -> Result<(), ErrorCode> {
        let member = self.verify(claim, generation)?;
        self.renew_session(step, &member);
        match self.state {
            State::Empty(_) | State::Preparing(_) => Err(ErrorCode::REBALANCE_IN_PROGRESS),
            State::Completing | State::Stable => Ok(()),
        }
    }

    pub(super) fn renew_session(&mut self, step: &Step, member: &str) {
        if let Some(member) = self.members.get(member) {
            let deadline = step.now().monotonic + member.terms.session_timeout();
            self.sessions.set(member.id.clone(), deadline);
        }
    }

    pub(super) fn renew_all_sessions(&mut self, step: &Step) {
        for member in self.members.iter() {
            let deadline = step.now().monotonic + member.terms.session_timeout();
            self.sessions.set(member.id.clone(), deadline);
        }
    }

    /// A member cannot send heartbeats while it waits for a response, so it is then excused. Its
    /// session starts again with the response.
    pub(super) fn handle_session_timeout(&mut self, step: &mut Step, id: &str) {
        if self.members.get(id).is_some_and(|member| member.is_new) {
            self.evict(step, id, "waited too long to join");
        } else if !self.joining.contains_key(id) && !self.syncing.contains_key(id) {
            self.evict(step, id, "sent no heartbeat within its session timeout");
        }
    }
}
