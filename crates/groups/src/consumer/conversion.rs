//! A classic group's members as those of a consumer group, and the other way round.

use std::mem;

use klamm_wire::PartitionId;
use klamm_wire::messages::consumer_protocol::ConsumerProtocolAssignment;

use super::member::{Held, Holding, Member, Profile, Progress};
use super::{ConsumerGroup, Context, FIRST_EPOCH, Partitions};
use crate::classic::{self, ClassicGroup};
use crate::embedded;

/// librdkafka's leader sends each member's own data back to it under this assignor, and no client
/// reads what comes back. Any other assignor's data may matter, and the broker would drop it.
const ECHOING_ASSIGNOR: &str = "cooperative-sticky";

const MALFORMED: &str = "the embedded consumer protocol is malformed.";
const CUSTOM_ASSIGNOR: &str = "an unsupported custom assignor is in use. Please refer to the \
    documentation or switch to a default assignor before re-attempting the upgrade.";

impl ConsumerGroup {
    /// The members keep their ids and partitions, and their generation becomes every epoch. The
    /// error says why they cannot.
    pub(crate) fn from_classic(
        classic: &ClassicGroup,
        context: Context<'_>,
    ) -> Result<ConsumerGroup, &'static str> {
        let epoch = classic.generation().max(FIRST_EPOCH);
        let mut group = ConsumerGroup::new(classic.id().clone());
        (group.epoch, group.assignment_epoch) = (epoch, epoch);
        for member in classic.members() {
            let converted = convert(member, classic.protocol(), context, epoch)?;
            group.members.insert(member.id.clone(), converted);
        }
        // Without the hash, the group's first heartbeat has the targets worked out again.
        if classic.is_stable() && group.targets_cover_topics(context) {
            group.topics_hash = group.members.subscriptions.hash(context.image());
        }
        Ok(group)
    }

    /// They do not between the two rounds of a cooperative rebalance, or if a topic has grown and
    /// the leader has yet to notice.
    fn targets_cover_topics(&self, context: Context<'_>) -> bool {
        let targets: Partitions =
            self.members.iter().flat_map(|(_, it)| &it.target).copied().collect();
        let mut topics = self.members.subscriptions.existing(context.image());
        topics.all(|topic| {
            let partition = |index| PartitionId { topic: topic.id, index };
            (0..topic.partition_count()).all(|index| targets.contains(&partition(index)))
        })
    }

    /// Whether a change has just left it with members, all of them classic.
    pub(crate) fn poll_all_classic(&mut self) -> bool {
        mem::take(&mut self.may_be_all_classic)
            && !self.is_empty()
            && self.members.are_all_classic()
    }

    /// The assignment epoch becomes the generation, since no member has seen a later one. So those
    /// that are up to date can still commit before they join again.
    pub(crate) fn to_classic(&self, context: Context<'_>) -> Option<ClassicGroup> {
        let members = self.members.iter().filter_map(|(id, Member { profile, holding, .. })| {
            let subscription = &profile.protocol()?.metadata;
            let assigned = holding.assigned.keys();
            Some(classic::Member {
                id: id.clone(),
                instance: profile.instance.clone(),
                client_id: (*profile.client_id).into(),
                client_host: (*profile.client_host).into(),
                terms: profile.classic.clone()?,
                assignment: embedded::assignment(context.image(), subscription, assigned),
                is_new: false,
            })
        });
        let is_stable = self.assignment_epoch == self.epoch && self.is_reconciled();
        ClassicGroup::of_consumers(self.id.clone(), self.assignment_epoch, members, is_stable)
    }
}

fn convert(
    member: &classic::Member,
    assignor: Option<&str>,
    context: Context<'_>,
    epoch: i32,
) -> Result<Member, &'static str> {
    let mut profile = Profile {
        instance: member.instance.clone(),
        client_id: (*member.client_id).into(),
        client_host: (*member.client_host).into(),
        ..Profile::default()
    };
    let owned = profile.set_classic(context, member.terms.clone()).ok_or(MALFORMED)?;
    let mut target = Partitions::new();
    if !member.assignment.is_empty() {
        let assignment: ConsumerProtocolAssignment =
            embedded::read(&member.assignment).ok_or(MALFORMED)?;
        let has_data = assignment.user_data.is_some_and(|data| !data.is_empty());
        if has_data && assignor != Some(ECHOING_ASSIGNOR) {
            return Err(CUSTOM_ASSIGNOR);
        }
        target = embedded::partitions(context.image(), &assignment.assigned_partitions);
    }
    // A cooperative member reads what its leader took away until it has joined again.
    let revoking: Held = owned.difference(&target).map(|partition| (*partition, epoch)).collect();
    let holding = Holding {
        epoch,
        previous_epoch: epoch,
        progress: if revoking.is_empty() { Progress::Stable } else { Progress::Revoking },
        assigned: target.iter().map(|partition| (*partition, epoch)).collect(),
        revoking,
    };
    Ok(Member { profile, target, holding })
}
