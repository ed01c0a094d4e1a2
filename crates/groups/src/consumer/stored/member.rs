//! The three parts of a member as the values of records, and back.

use std::sync::Arc;

use bytes::Bytes;
use klamm_wire::messages::consumer_group_records::{
    ClassicMemberMetadata, ClassicProtocol, TopicPartition, TopicPartitions,
};

use super::record::{HoldingValue, ProfileValue, TargetValue};
use crate::classic::{Protocol, Terms};
use crate::consumer::assign::Assignor;
use crate::consumer::member::{Held, Holding, Profile, Progress};
use crate::consumer::subscriptions::Subscription;
use crate::consumer::{Partitions, by_topic, of_topic};
use crate::{name, text};

pub(super) fn store_profile(profile: &Profile) -> ProfileValue {
    let classic = profile.classic.as_ref().map(|terms| {
        let protocols = terms.protocols.iter().map(|protocol| ClassicProtocol {
            name: text(&protocol.name),
            metadata: protocol.metadata.clone(),
        });
        let session_timeout_ms = terms.session_timeout_ms;
        ClassicMemberMetadata { session_timeout_ms, supported_protocols: protocols.collect() }
    });
    let pattern = profile.subscription.pattern.as_ref();
    ProfileValue {
        instance_id: profile.instance.as_ref().map(text),
        rack_id: profile.rack.as_ref().map(text),
        client_id: text(&profile.client_id),
        client_host: text(&profile.client_host),
        subscribed_topic_names: profile.subscription.names.iter().map(text).collect(),
        subscribed_topic_regex: Some(pattern.map(text).unwrap_or_default()),
        rebalance_timeout_ms: profile.rebalance_timeout_ms,
        server_assignor: profile.assignor.map(|assignor| assignor.name().into()),
        classic_member_metadata: classic,
    }
}

pub(super) fn restore_profile(stored: &ProfileValue) -> Profile {
    let rebalance_timeout_ms = stored.rebalance_timeout_ms;
    let classic = stored.classic_member_metadata.as_ref().map(|classic| {
        let protocols = classic.supported_protocols.iter().map(|protocol| Protocol {
            name: name(&protocol.name),
            metadata: Bytes::copy_from_slice(&protocol.metadata),
        });
        let session_timeout_ms = classic.session_timeout_ms;
        Terms { session_timeout_ms, rebalance_timeout_ms, protocols: protocols.collect() }
    });
    let subscription = Subscription {
        names: stored.subscribed_topic_names.iter().map(name).collect(),
        pattern: stored.subscribed_topic_regex.as_ref().filter(|it| !it.is_empty()).map(name),
    };
    Profile {
        instance: stored.instance_id.as_ref().map(name),
        rack: stored.rack_id.as_ref().map(name),
        client_id: name(&stored.client_id),
        client_host: name(&stored.client_host),
        subscription: Arc::new(subscription),
        rebalance_timeout_ms,
        assignor: stored.server_assignor.as_deref().and_then(Assignor::named),
        classic: classic.filter(|terms| !terms.protocols.is_empty()),
    }
}

pub(super) fn store_target(target: &Partitions) -> TargetValue {
    let topics = by_topic(target).into_iter();
    let topics = topics.map(|(topic, partitions)| TopicPartition { topic_id: topic.0, partitions });
    TargetValue { topic_partitions: topics.collect() }
}

pub(super) fn restore_target(stored: TargetValue) -> Partitions {
    stored.topic_partitions.iter().flat_map(|it| of_topic(it.topic_id, &it.partitions)).collect()
}

pub(super) fn store_holding(holding: &Holding) -> HoldingValue {
    let store = |held: &Held| {
        let mut epochs = held.values().copied();
        let topics = by_topic(held.keys()).into_iter().map(|(topic, partitions)| TopicPartitions {
            topic_id: topic.0,
            assignment_epochs: Some(epochs.by_ref().take(partitions.len()).collect()),
            partitions,
        });
        topics.collect()
    };
    HoldingValue {
        member_epoch: holding.epoch,
        previous_member_epoch: holding.previous_epoch,
        state: holding.progress as i8,
        assigned_partitions: store(&holding.assigned),
        partitions_pending_revocation: store(&holding.revoking),
    }
}

pub(super) fn restore_holding(stored: HoldingValue) -> Holding {
    let restore = |topics: &[TopicPartitions]| {
        let held = topics.iter().flat_map(|topic| {
            let epochs = topic.assignment_epochs.iter().flatten().copied();
            let epochs = epochs.chain(std::iter::repeat(stored.member_epoch));
            of_topic(topic.topic_id, &topic.partitions).zip(epochs)
        });
        held.collect()
    };
    // A member that waits is looked at afresh, which is right for a state that is not known too.
    let mut known = [Progress::Stable, Progress::Revoking].into_iter();
    Holding {
        epoch: stored.member_epoch,
        previous_epoch: stored.previous_member_epoch,
        progress: known.find(|it| *it as i8 == stored.state).unwrap_or(Progress::Waiting),
        assigned: restore(&stored.assigned_partitions),
        revoking: restore(&stored.partitions_pending_revocation),
    }
}
