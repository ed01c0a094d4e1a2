//! LeaveGroup, and the other ways in which a member goes.

use klamm_wire::ErrorCode;
use klamm_wire::messages::leave_group::{MemberIdentity, MemberResponse};

use super::sync::sync_refusal;
use super::{Claim, ClassicGroup, join_refusal};
use crate::membership::Membership;
use crate::{GroupCoordinator, Name, Reply, Step};

impl GroupCoordinator {
    /// LeaveGroup. Members fail separately, and those that go cause one rebalance between them.
    pub fn leave(
        &mut self,
        step: &mut Step,
        group_id: &str,
        leaving: &[MemberIdentity],
    ) -> Result<Vec<MemberResponse>, ErrorCode> {
        if group_id.is_empty() {
            return Err(ErrorCode::INVALID_GROUP_ID);
        }
        let codes = self
            .change_membership(step, group_id, |group, step, _| match group {
                Membership::Classic(group) => group.leave(step, leaving),
                Membership::Consumer(group) => group.classic_leave(step, leaving),
            })
            .unwrap_or_else(|| vec![ErrorCode::UNKNOWN_MEMBER_ID; leaving.len()]);
        let responses = leaving.iter().zip(codes).map(|(member, error_code)| MemberResponse {
            member_id: member.member_id.clone(),
            group_instance_id: member.group_instance_id.clone(),
            error_code,
        });
        Ok(responses.collect())
    }
}

impl ClassicGroup {
    fn leave(&mut self, step: &mut Step, leaving: &[MemberIdentity]) -> Vec<ErrorCode> {
        let mut first_gone = None;
        let mut codes = Vec::with_capacity(leaving.len());
        for identity in leaving {
            codes.push(match self.find_leaver(identity) {
                Ok(id) => {
                    let reason = identity.reason.as_deref();
                    first_gone.get_or_insert_with(|| self.blame(&id, "left", reason));
                    self.pending.cancel(&id);
                    self.remove_member(step, &id);
                    ErrorCode::NONE
                }
                Err(code) => code,
            });
        }
        if let Some(cause) = first_gone {
            self.rebalance(step, cause);
        }
        codes
    }

    fn find_leaver(&self, identity: &MemberIdentity) -> Result<Name, ErrorCode> {
        let member = match (&*identity.member_id, identity.group_instance_id.as_deref()) {
            // An operator removes a static member without knowing its member id.
            ("", Some(instance)) => {
                self.members.with_instance(instance).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?
            }
            (member, _) if self.pending.contains(member) => return Ok(member.into()),
            (member, instance) => self.members.verify(Claim { member, instance })?,
        };
        Ok(member.id.clone())
    }

    /// Removes a member that did not ask to go, and rebalances.
    pub(super) fn evict(&mut self, step: &mut Step, member: &str, event: &'static str) {
        tracing::info!(group = ?self.id, ?member, "removed a member that {event}");
        let cause = self.blame(member, event, None);
        self.remove_member(step, member);
        self.rebalance(step, cause);
    }

    pub(super) fn remove_member(&mut self, step: &mut Step, member: &str) {
        self.fail_requests(step, member, ErrorCode::UNKNOWN_MEMBER_ID);
        self.members.remove(member);
        self.sessions.cancel(member);
        self.unsynced.remove(member);
        if self.is_leader(member) {
            self.leader = None;
        }
    }

    /// Answers whichever request of `member` is waiting.
    pub(super) fn fail_requests(&mut self, step: &mut Step, member: &str, code: ErrorCode) {
        if let Some(ticket) = self.joining.remove(member) {
            step.answer(ticket, Reply::Join(join_refusal(member, code)));
        }
        if let Some(ticket) = self.syncing.remove(member) {
            step.answer(ticket, sync_refusal(code));
        }
    }
}
