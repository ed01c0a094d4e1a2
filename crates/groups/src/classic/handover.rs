//! What a classic group does when it becomes a consumer group, or comes from one.

use std::mem;

use klamm_wire::ErrorCode;

use super::{ClassicGroup, Member, State, join_refusal};
use crate::embedded::CONSUMER;
use crate::history::Cause;
use crate::{Name, Reply, Step};

impl ClassicGroup {
    /// A stable group of consumers, or `None` if they have no protocol in common. Unless their
    /// assignments are `complete` it has no leader, which is how its record says that it must
    /// rebalance.
    pub(crate) fn of_consumers(
        id: Name,
        generation: i32,
        members: impl Iterator<Item = Member>,
        complete: bool,
    ) -> Option<ClassicGroup> {
        let mut group = ClassicGroup { state: State::Stable, generation, ..ClassicGroup::new(id) };
        members.for_each(|member| group.members.insert(member));
        group.protocol_type = Some(CONSUMER.into());
        group.protocol = Some(group.members.vote()?);
        group.leader = group.members.iter().next().filter(|_| complete).map(|it| it.id.clone());
        group.subscribed = group.read_subscriptions();
        Some(group)
    }

    /// Starts the sessions of members that this group has not heard from yet, and rebalances for
    /// `cause` if they have no leader.
    pub(crate) fn take_over(&mut self, step: &mut Step, cause: Cause) {
        self.renew_all_sessions(step);
        if self.leader.is_none() {
            self.rebalance(step, cause);
        }
    }

    pub(crate) fn is_stable(&self) -> bool {
        self.state == State::Stable
    }

    pub(crate) fn protocol(&self) -> Option<&str> {
        self.protocol.as_deref()
    }

    pub(crate) fn generation(&self) -> i32 {
        self.generation
    }

    pub(crate) fn members(&self) -> impl ExactSizeIterator<Item = &Member> {
        self.members.iter()
    }

    /// Has every member that waits for a response join again.
    pub(crate) fn send_back_requests(&mut self, step: &mut Step) {
        let code = ErrorCode::REBALANCE_IN_PROGRESS;
        for (member, ticket) in mem::take(&mut self.joining) {
            step.answer(ticket, Reply::Join(join_refusal(&member, code)));
        }
        self.answer_syncs(step, Err(code));
    }
}
