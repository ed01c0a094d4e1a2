//! The classic group protocol, in which one of the members assigns the work.
//!
//! ```text
//!            join               all joined, or timeout                leader's sync
//!   Empty ---------> Preparing ------------------------> Completing ---------------> Stable
//!     ^               |  ^                                   |                          |
//!     +---------------+  +-----------------------------------+--------------------------+
//!       nobody left           a member joins, leaves, times out or changes its protocols
//! ```
//!
//! The coordinator passes subscriptions and assignments on without reading them, so eager and
//! cooperative assignors, Connect and Streams all look alike here. Only `Empty` and `Stable` are
//! stored: after a failover a rebalance starts again from the last of those.

mod describe;
mod handover;
mod heartbeat;
mod join;
mod leave;
mod members;
mod offset_rules;
mod rebalance;
mod stored;
mod sync;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub(crate) use describe::{GROUP_TYPE, STATE_NAMES};
pub(crate) use join::Join;
pub use join::join_refusal;
use klamm_coordinator::{Ticket, Timers};
use klamm_wire::{ErrorCode, Monotonic, Timestamp};
use members::Members;
pub(crate) use members::{Member, Protocol, Terms};

use crate::history::History;
use crate::membership::Claim;
use crate::{Name, Step, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// No members, since the given time if there ever were any.
    Empty(Option<Timestamp>),
    /// Waiting for every member to join. A group that was empty cannot know who will come, so it
    /// waits out an initial delay instead.
    Preparing(Option<InitialDelay>),
    /// Waiting for the leader's assignment.
    Completing,
    Stable,
}

/// The first rebalance waits in rounds, until one brings no new member or time runs out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct InitialDelay {
    round: Duration,
    /// What remains of the rebalance timeout after this round.
    remaining: Duration,
    member_added: bool,
}

/// The membership of one group.
#[derive(Debug)]
pub(crate) struct ClassicGroup {
    id: Name,
    state: State,
    generation: i32,
    /// `None` if nobody has ever joined.
    protocol_type: Option<Name>,
    /// The protocol that the members of this generation voted for.
    protocol: Option<Name>,
    leader: Option<Name>,
    members: Members,
    /// The topics that this generation reads, if its subscriptions can be understood.
    subscribed: Option<BTreeSet<Name>>,
    /// Members whose JoinGroup is waiting. Empty unless `Preparing`.
    joining: BTreeMap<Name, Ticket>,
    /// Members whose SyncGroup is waiting. Empty unless `Completing`.
    syncing: BTreeMap<Name, Ticket>,
    /// Members that have yet to send SyncGroup in this generation.
    unsynced: BTreeSet<Name>,
    /// When the wait for joins, or for `unsynced`, ends.
    phase_deadline: Option<Monotonic>,
    /// A member can be without a deadline only while one of its requests is waiting.
    sessions: Timers<Name>,
    /// Ids that were given out with MEMBER_ID_REQUIRED and have not come back yet.
    pending: Timers<Name>,
    pub(crate) history: History,
}

impl ClassicGroup {
    pub(crate) fn new(id: Name) -> ClassicGroup {
        ClassicGroup {
            id,
            state: State::Empty(None),
            generation: 0,
            protocol_type: None,
            protocol: None,
            leader: None,
            members: Members::default(),
            subscribed: None,
            joining: BTreeMap::new(),
            syncing: BTreeMap::new(),
            unsynced: BTreeSet::new(),
            phase_deadline: None,
            sessions: Timers::default(),
            pending: Timers::default(),
            history: History::default(),
        }
    }

    pub(crate) fn id(&self) -> &Name {
        &self.id
    }

    pub(crate) fn is_empty(&self) -> bool {
        matches!(self.state, State::Empty(_))
    }

    /// Whether nobody is a member or about to become one.
    pub(crate) fn is_abandoned(&self) -> bool {
        self.is_empty() && self.pending.is_empty()
    }

    /// Whether it is abandoned and never had a member, so that nothing of it is stored.
    pub(crate) fn is_unused(&self) -> bool {
        self.is_abandoned() && self.protocol_type.is_none()
    }

    pub(crate) fn poll_deadline(&self) -> Option<Monotonic> {
        let deadlines = [self.pending.earliest(), self.sessions.earliest(), self.phase_deadline];
        deadlines.into_iter().flatten().min()
    }

    /// Acts on every deadline that has passed, in their order.
    pub(crate) fn handle_timeout(&mut self, step: &mut Step) {
        while let Some(due) = self.poll_deadline().filter(|due| *due <= step.now().monotonic) {
            if self.pending.pop_due(due).is_some() {
                self.end_join_phase_if_all_joined(step);
            } else if let Some(member) = self.sessions.pop_due(due) {
                self.handle_session_timeout(step, &member);
            } else {
                self.phase_deadline = None;
                self.handle_phase_timeout(step);
            }
        }
    }

    /// Checks that a request comes from a member of the current generation, and gives its id.
    fn verify(&self, claim: Claim<'_>, generation: i32) -> Result<Name, ErrorCode> {
        let member = self.members.verify(claim)?;
        if generation != self.generation {
            return Err(ErrorCode::ILLEGAL_GENERATION);
        }
        Ok(member.id.clone())
    }

    fn is_leader(&self, member: &str) -> bool {
        self.leader.as_deref() == Some(member)
    }
}
