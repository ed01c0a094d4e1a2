//! One member of a consumer group: what it asks for, what it should have, and what it has.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_wire::PartitionId;

use super::Partitions;
use super::assign::Assignor;
use super::subscriptions::Subscription;
use crate::Name;
use crate::classic::Terms;
use crate::history::{Cause, Culprit};

/// Roughly what a member costs in memory besides its texts and partitions.
const MEMBER_OVERHEAD_BYTES: usize = 512;

/// Each part is stored in a record of its own.
#[derive(Clone, Debug, Default)]
pub(super) struct Member {
    pub(super) profile: Profile,
    pub(super) target: Partitions,
    pub(super) holding: Holding,
}

/// What a member has said of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Profile {
    /// Set for a static member, which keeps its partitions across a restart.
    pub(super) instance: Option<Name>,
    pub(super) rack: Option<Name>,
    pub(super) client_id: Name,
    pub(super) client_host: Name,
    pub(super) subscription: Arc<Subscription>,
    pub(super) rebalance_timeout_ms: i32,
    /// Its vote.
    pub(super) assignor: Option<Assignor>,
    /// Set if it speaks the classic protocol. It has at least one protocol.
    pub(super) classic: Option<Terms>,
}

impl Profile {
    /// About how much memory it takes, apart from the subscription that it may share.
    pub(super) fn bytes(&self, id: &str) -> usize {
        let optional = [&self.instance, &self.rack].into_iter().flatten().map(|it| it.len());
        let texts = id.len() + self.client_id.len() + self.client_host.len();
        let classic = self.classic.as_ref().map_or(0, Terms::bytes);
        MEMBER_OVERHEAD_BYTES + texts + optional.sum::<usize>() + classic
    }

    pub(super) fn blame(&self, member: &str, event: &'static str, reason: Option<&str>) -> Cause {
        let (client_id, host) = (&*self.client_id, &*self.client_host);
        let who = Culprit { member, instance: self.instance.as_deref(), client_id, host };
        Cause::member(who, event, reason)
    }
}

/// How far a member is on the way to its target. The numbers are those that are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Progress {
    /// It has all of the target of its epoch.
    #[default]
    Stable = 0,
    /// It must give up partitions before it can leave its epoch.
    Revoking = 1,
    /// Other members still hold part of its target.
    Waiting = 2,
}

/// Partitions, each with the member epoch at which the member got it.
pub(super) type Held = BTreeMap<PartitionId, i32>;

/// What a member may be reading.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Holding {
    pub(super) epoch: i32,
    /// The epoch that the member still has if the last response was lost.
    pub(super) previous_epoch: i32,
    pub(super) progress: Progress,
    pub(super) assigned: Held,
    /// What it has been told to give up, and has not yet said that it has.
    pub(super) revoking: Held,
}

impl Holding {
    pub(super) fn partitions(&self) -> impl Iterator<Item = &PartitionId> {
        self.assigned.keys().chain(self.revoking.keys())
    }

    /// The member epoch at which it got `partition`, if it holds that.
    pub(super) fn since(&self, partition: &PartitionId) -> Option<i32> {
        self.assigned.get(partition).or(self.revoking.get(partition)).copied()
    }

    pub(super) fn has_reached(&self, assignment_epoch: i32) -> bool {
        self.progress == Progress::Stable && self.epoch == assignment_epoch
    }
}
