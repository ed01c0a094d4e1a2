//! How a consumer group appears in ConsumerGroupDescribe and ListGroups.

use std::collections::BTreeSet;

use klamm_metadata::Image;
use klamm_wire::messages::consumer_group_describe::{
    self as described, Assignment, DescribedGroup, TopicPartitions,
};
use klamm_wire::messages::list_groups::ListedGroup;
use klamm_wire::{PartitionId, Str};

use super::member::Member;
use super::{ConsumerGroup, Context, by_topic};
use crate::embedded::CONSUMER;
use crate::{Name, text};

pub(crate) const GROUP_TYPE: &str = "consumer";
pub(crate) const STATE_NAMES: [&str; 4] = ["Empty", "Assigning", "Reconciling", "Stable"];

const CLASSIC_MEMBER: i8 = 0;
const CONSUMER_MEMBER: i8 = 1;

impl ConsumerGroup {
    pub(crate) fn state_name(&self) -> &'static str {
        let [empty, assigning, reconciling, stable] = STATE_NAMES;
        if self.is_empty() {
            empty
        } else if self.assignment_epoch != self.epoch {
            assigning
        } else if self.is_reconciled() {
            stable
        } else {
            reconciling
        }
    }

    /// Whether every member has its target.
    pub(super) fn is_reconciled(&self) -> bool {
        self.members.iter().all(|(_, member)| member.holding.has_reached(self.assignment_epoch))
    }

    pub(crate) fn describe(&self, context: Context<'_>) -> DescribedGroup {
        let members = self.members.iter().map(|(id, it)| describe_member(context.image(), id, it));
        DescribedGroup {
            group_id: text(&self.id),
            group_state: Str::from_static(self.state_name()),
            group_epoch: self.epoch,
            assignment_epoch: self.assignment_epoch,
            assignor_name: Str::from_static(self.assignor(context).name()),
            members: members.collect(),
            ..Default::default()
        }
    }

    pub(crate) fn summarise(&self) -> ListedGroup {
        ListedGroup {
            group_id: text(&self.id),
            protocol_type: Str::from_static(CONSUMER),
            group_state: Str::from_static(self.state_name()),
            group_type: Str::from_static(GROUP_TYPE),
        }
    }
}

fn describe_member(image: &Image, id: &Name, member: &Member) -> described::Member {
    let Member { profile, target, holding } = member;
    let pattern = profile.subscription.pattern.as_ref();
    described::Member {
        member_id: text(id),
        instance_id: profile.instance.as_ref().map(text),
        rack_id: profile.rack.as_ref().map(text),
        member_epoch: holding.epoch,
        client_id: text(&profile.client_id),
        client_host: text(&profile.client_host),
        subscribed_topic_names: profile.subscription.names.iter().map(text).collect(),
        subscribed_topic_regex: Some(pattern.map(text).unwrap_or_default()),
        assignment: describe_partitions(image, holding.partitions().collect::<BTreeSet<_>>()),
        target_assignment: describe_partitions(image, target),
        member_type: if profile.classic.is_some() { CLASSIC_MEMBER } else { CONSUMER_MEMBER },
    }
}

/// Those of a deleted topic are left out.
fn describe_partitions<'a>(
    image: &Image,
    partitions: impl IntoIterator<Item = &'a PartitionId>,
) -> Assignment {
    let topics = by_topic(partitions).into_iter().filter_map(|(id, partitions)| {
        let topic_name = text(&image.topic(id)?.name);
        Some(TopicPartitions { topic_id: id.0, topic_name, partitions })
    });
    Assignment { topic_partitions: topics.collect() }
}
