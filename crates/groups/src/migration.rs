//! Turning a classic group into a consumer group, and back.
//!
//! A group with a member of the consumer protocol is a consumer group, which serves its classic
//! members too. So it is upgraded for the first such member, and downgraded after the last. A group
//! without members takes the kind of whoever joins. The offsets and the history stay throughout.

use std::mem;

use klamm_wire::ErrorCode;

use crate::classic::ClassicGroup;
use crate::consumer::{ConsumerGroup, Context};
use crate::history::Cause;
use crate::membership::Membership;
use crate::refusal::quote;
use crate::{GroupSettings, Refusal, Step};

impl GroupSettings {
    fn may_upgrade(&self) -> bool {
        matches!(&*self.broker.group_consumer_migration_policy, "bidirectional" | "upgrade")
    }

    fn may_downgrade(&self) -> bool {
        matches!(&*self.broker.group_consumer_migration_policy, "bidirectional" | "downgrade")
    }

    /// Whether a classic member may join a consumer group.
    pub(crate) fn may_mix(&self) -> bool {
        self.may_upgrade() || self.may_downgrade()
    }
}

/// The consumer group that `classic` would become. Nothing changes until [`upgrade`].
pub(crate) fn plan_upgrade(
    classic: &ClassicGroup,
    context: Context<'_>,
) -> Result<ConsumerGroup, Refusal> {
    let planned = if classic.is_empty() {
        Ok(ConsumerGroup::new(classic.id().clone()))
    } else if !context.settings.may_upgrade() {
        Err("online upgrade is disabled.")
    } else if !classic.is_of_consumers() {
        Err("the group does not use the consumer embedded protocol.")
    } else if classic.members().len() > context.settings.broker.group_consumer_max_size {
        Err("the group size exceeds the consumer group maximum size.")
    } else {
        ConsumerGroup::from_classic(classic, context)
    };
    planned.map_err(|reason| {
        let group = quote(classic.id());
        let message =
            format!("Cannot upgrade classic group {group} to consumer group because {reason}");
        Refusal::new(ErrorCode::GROUP_ID_NOT_FOUND, message)
    })
}

/// Puts the `planned` group in the place of the classic one.
pub(crate) fn upgrade(
    membership: &mut Membership,
    step: &mut Step,
    context: Context<'_>,
    mut planned: ConsumerGroup,
) {
    planned.renew_all_sessions(step, context);
    planned.save_new(step, context);
    if let Membership::Classic(classic) = membership {
        classic.send_back_requests(step);
        if !classic.is_unused() {
            classic.erase(step);
            tracing::info!(group = ?classic.id(), "the group now uses the consumer protocol");
        }
    }
    replace(membership, Membership::Consumer(Box::new(planned)));
}

/// Makes a consumer group classic if it has just been left with only classic members.
pub(crate) fn downgrade_if_due(membership: &mut Membership, step: &mut Step, context: Context<'_>) {
    let Membership::Consumer(group) = membership else { return };
    if !group.poll_all_classic() || !context.settings.may_downgrade() {
        return;
    }
    let Some(mut classic) = group.to_classic(context) else { return };
    if classic.members().len() > context.settings.members_max {
        return tracing::info!(group = ?group.id(), "the group is too large to become classic");
    }
    if let Err(error) = step.write([classic.record(step.now().wall)]) {
        return tracing::warn!(group = ?group.id(), "the group cannot become classic: {error}");
    }
    group.erase(step);
    tracing::info!(group = ?group.id(), "the group now uses the classic protocol");
    classic.history = mem::take(&mut group.history);
    classic.take_over(step, Cause::event("the group went back to the classic protocol", None));
    *membership = Membership::Classic(Box::new(classic));
}

/// Makes way for a classic member in a consumer group that has no members.
pub(crate) fn vacate(membership: &mut Membership, step: &mut Step) {
    membership.erase(step);
    replace(membership, Membership::unused(&membership.id().clone()));
}

fn replace(membership: &mut Membership, mut new: Membership) {
    mem::swap(new.history_mut(), membership.history_mut());
    *membership = new;
}
