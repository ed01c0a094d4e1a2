//! Moving one member towards its target.
//!
//! ```text
//!              new target takes partitions away              it reports them gone
//!   Stable ------------------------------------> Revoking -------------------------+
//!    ^  |                                                                          |
//!    |  +---- new target takes nothing away ----> (the member's epoch rises) <-----+
//!    |                                               |                  |
//!    +------------- all of its target is free -------+                  v
//!    +------------- the rest is released --------------------------- Waiting
//! ```

use klamm_wire::PartitionId;

use super::member::{Held, Holding, Member, Progress};
use super::{ConsumerGroup, Context, Partitions};
use crate::{Name, Step};

/// What a request says of the member's partitions.
#[derive(Clone, Copy)]
pub(super) struct Report<'a> {
    /// Those that it is reading, or `None` if it does not say.
    pub(super) owned: Option<&'a Partitions>,
    /// Whether it has just changed its subscription.
    pub(super) resubscribed: bool,
}

impl Report<'_> {
    fn may_own_any(&self, held: &Held) -> bool {
        held.keys().any(|partition| self.owned.is_none_or(|owned| owned.contains(partition)))
    }
}

impl ConsumerGroup {
    /// Takes the member one step on, if it can go. Says whether its assigned partitions changed.
    pub(super) fn reconcile(
        &mut self,
        step: &Step,
        context: Context<'_>,
        id: &Name,
        report: Report<'_>,
    ) -> bool {
        let member = &self.members[id];
        let Some(next) = self.next_holding(context, member, report) else { return false };
        let reassigned = !next.assigned.keys().eq(member.holding.assigned.keys());
        let is_revoking = next.progress == Progress::Revoking;
        if self.members.set_holding(id, next) {
            match is_revoking {
                true => self.start_rebalance_timeout(step, id),
                false => _ = self.rebalance_deadlines.cancel(id),
            }
        }
        reassigned
    }

    fn next_holding(
        &self,
        context: Context<'_>,
        member: &Member,
        report: Report<'_>,
    ) -> Option<Holding> {
        let holding = &member.holding;
        // A member gives up a topic that it has left at once, though its target may lag behind.
        let reads = |partition: &PartitionId| {
            context.image().topic(partition.topic).is_some_and(|topic| {
                self.members.subscriptions.covers(&member.profile.subscription, &topic.name)
            })
        };
        let is_held_up = report.may_own_any(&holding.revoking);
        if (is_held_up || holding.has_reached(self.assignment_epoch))
            && (!report.resubscribed || holding.assigned.keys().all(reads))
        {
            return None;
        }

        let keeps = |it: &PartitionId| reads(it) && (is_held_up || member.target.contains(it));
        let (mut assigned, mut revoking): (Held, Held) =
            holding.assigned.iter().partition(|(partition, _)| keeps(partition));
        if is_held_up {
            revoking.extend(&holding.revoking);
        }
        let previous_epoch = holding.epoch;
        if report.may_own_any(&revoking) {
            let (epoch, progress) = (holding.epoch, Progress::Revoking);
            return Some(Holding { epoch, previous_epoch, progress, assigned, revoking });
        }

        let (epoch, mut progress) = (self.assignment_epoch, Progress::Stable);
        for partition in member.target.iter().filter(|partition| reads(partition)) {
            if self.members.is_available(partition, holding) {
                assigned.entry(*partition).or_insert(epoch);
            } else {
                progress = Progress::Waiting;
            }
        }
        Some(Holding { epoch, previous_epoch, progress, assigned, revoking: Held::new() })
    }
}
