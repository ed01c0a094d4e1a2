//! Starting a rebalance, and ending its two phases.

use std::mem;

use bytes::Bytes;
use klamm_wire::ErrorCode;

use super::{ClassicGroup, InitialDelay, State};
use crate::history::{Cause, Culprit};
use crate::{GroupSettings, Name, Reply, Step};

impl ClassicGroup {
    /// Starts a rebalance, or carries on with the one under way, after a change among the members.
    pub(super) fn rebalance(&mut self, step: &mut Step, cause: Cause) {
        match self.state {
            State::Empty(_) | State::Preparing(Some(_)) => return,
            State::Preparing(None) => {}
            State::Completing | State::Stable => {
                self.note_rebalance(step, cause);
                if self.state == State::Completing {
                    self.members.assign(|_| Bytes::new());
                    self.answer_syncs(step, Err(ErrorCode::REBALANCE_IN_PROGRESS));
                }
                self.unsynced.clear();
                self.phase_deadline = None;
                self.state = State::Preparing(None);
            }
        }
        if self.phase_deadline.is_none() {
            self.phase_deadline = Some(step.now().monotonic + self.members.rebalance_timeout());
        }
        self.end_join_phase_if_all_joined(step);
    }

    /// Starts the rebalance of a group that was empty.
    pub(super) fn start_first_rebalance(
        &mut self,
        step: &mut Step,
        cause: Cause,
        settings: &GroupSettings,
    ) {
        self.note_rebalance(step, cause);
        let round = settings.initial_rebalance_delay;
        let remaining = self.members.rebalance_timeout().saturating_sub(round);
        self.state = State::Preparing(Some(InitialDelay { round, remaining, member_added: false }));
        self.phase_deadline = Some(step.now().monotonic + round);
        if round.is_zero() {
            self.end_join_phase(step);
        }
    }

    /// Names `member` as a cause, which must be done while it is still in the group.
    pub(super) fn blame(&self, member: &str, event: &'static str, reason: Option<&str>) -> Cause {
        let culprit = self.members.get(member).map(|known| Culprit {
            member,
            instance: known.instance.as_deref(),
            client_id: &known.client_id,
            host: &known.client_host,
        });
        Cause::member(culprit.unwrap_or(Culprit { member, ..Culprit::default() }), event, reason)
    }

    fn note_rebalance(&mut self, step: &Step, cause: Cause) {
        self.history.note(&self.id, step.now().wall, self.next_generation(), cause);
    }

    fn next_generation(&self) -> i32 {
        self.generation.checked_add(1).unwrap_or(1)
    }

    pub(super) fn handle_phase_timeout(&mut self, step: &mut Step) {
        match self.state {
            State::Preparing(Some(InitialDelay { round, remaining, member_added: true }))
                if !remaining.is_zero() =>
            {
                self.phase_deadline = Some(step.now().monotonic + round.min(remaining));
                let remaining = remaining.saturating_sub(round);
                let delay = InitialDelay { round, remaining, member_added: false };
                self.state = State::Preparing(Some(delay));
            }
            State::Preparing(_) => self.end_join_phase(step),
            State::Completing | State::Stable | State::Empty(_) => {
                for member in mem::take(&mut self.unsynced) {
                    self.evict(step, &member, "did not ask for its assignment in time");
                }
            }
        }
    }

    pub(super) fn end_join_phase_if_all_joined(&mut self, step: &mut Step) {
        let all_joined = self.joining.len() == self.members.len() && self.pending.is_empty();
        if self.state == State::Preparing(None) && all_joined {
            self.end_join_phase(step);
        }
    }

    /// Starts the next generation with the members that have joined, and with every static member:
    /// those lose their place only when their session ends.
    fn end_join_phase(&mut self, step: &mut Step) {
        self.phase_deadline = None;
        let absent = self.members.iter().filter(|member| !self.joining.contains_key(&member.id));
        let absent = absent.filter(|member| member.instance.is_none());
        for member in absent.map(|member| member.id.clone()).collect::<Vec<Name>>() {
            tracing::info!(group = ?self.id, ?member, "removed a member that did not join in time");
            self.remove_member(step, &member);
        }
        if !self.leader.as_ref().is_some_and(|leader| self.joining.contains_key(leader)) {
            self.leader = self.joining.keys().next().cloned();
        }
        if self.leader.is_none() && !self.members.is_empty() {
            // Nobody is here to lead. The phase starts again when a member joins or is removed.
            self.state = State::Preparing(None);
            return;
        }

        self.generation = self.next_generation();
        self.protocol = self.members.vote();
        self.subscribed = self.read_subscriptions();
        if self.members.is_empty() {
            self.state = State::Empty(Some(step.now().wall));
            return step.write_each([self.record(step.now().wall)]);
        }
        self.state = State::Completing;
        self.members.mark_all_established();
        self.renew_all_sessions(step);
        self.unsynced = self.members.iter().map(|member| member.id.clone()).collect();
        self.phase_deadline = Some(step.now().monotonic + self.members.rebalance_timeout());
        for (member, ticket) in mem::take(&mut self.joining) {
            step.answer(ticket, Reply::Join(self.join_response(&member)));
        }
    }
}
