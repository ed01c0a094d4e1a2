//! What consumers in a classic group tell each other through the coordinator.
//!
//! Each message starts with its version. Later versions only add fields, so reading any of them as
//! version 0 gives all that range assignment needs.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use klamm_wire::Message;
use klamm_wire::messages::consumer_protocol::{
    self as wire, ConsumerProtocolAssignment, ConsumerProtocolSubscription,
};

use crate::metadata::by_topic;
use crate::{Topic, TopicPartition};

/// The protocol type of consumers, as against Connect's workers, say.
pub(crate) const TYPE: &str = "consumer";
/// The assignor that every client library has.
pub(crate) const RANGE: &str = "range";
const VERSION: i16 = 0;

fn encode(message: &impl Message) -> Bytes {
    [&VERSION.to_be_bytes()[..], &message.to_bytes(VERSION)].concat().into()
}

fn decode<M: Message>(bytes: &Bytes) -> Option<M> {
    let body = bytes.get(size_of::<i16>()..)?;
    M::from_bytes(bytes.slice_ref(body), VERSION).ok()
}

pub(crate) fn encode_subscription(topics: &[String]) -> Bytes {
    let topics = topics.iter().map(|topic| topic.as_str().into()).collect();
    encode(&ConsumerProtocolSubscription { topics, ..Default::default() })
}

pub(crate) fn decode_subscription(bytes: &Bytes) -> Option<BTreeSet<String>> {
    let subscription: ConsumerProtocolSubscription = decode(bytes)?;
    Some(subscription.topics.iter().map(|topic| topic.to_string()).collect())
}

pub(crate) fn encode_assignment(partitions: &[TopicPartition]) -> Bytes {
    let topics = by_topic(partitions.iter().map(|partition| (partition, partition.index)));
    let topics = topics.map(|(topic, partitions)| wire::TopicPartition { topic, partitions });
    encode(&ConsumerProtocolAssignment { assigned_partitions: topics.collect(), user_data: None })
}

pub(crate) fn decode_assignment(bytes: &Bytes) -> Option<Vec<TopicPartition>> {
    // The coordinator sends no bytes at all to a member that the leader left out.
    if bytes.is_empty() {
        return Some(Vec::new());
    }
    let assignment: ConsumerProtocolAssignment = decode(bytes)?;
    let partitions = assignment.assigned_partitions.iter().flat_map(|topic| {
        topic.partitions.iter().map(|index| TopicPartition::new(&topic.topic, *index))
    });
    Some(partitions.collect())
}

/// A member, as its leader sees it.
#[derive(Clone, Debug)]
pub(crate) struct Subscriber {
    pub(crate) member_id: String,
    pub(crate) instance_id: Option<String>,
    pub(crate) topics: BTreeSet<String>,
}

/// Gives each subscriber of a topic a run of its partitions, the first ones one more than the rest.
///
/// Members are in the order that Java gives them, so nothing moves when the lead passes between
/// libraries: static members by instance id, then the others by member id.
pub(crate) fn assign_ranges<'a>(
    members: &'a [Subscriber],
    topics: &[Topic],
) -> BTreeMap<&'a str, Vec<TopicPartition>> {
    let mut members: Vec<_> = members.iter().map(|member| (member, Vec::new())).collect();
    members.sort_by_key(|&(it, _)| (it.instance_id.is_none(), &it.instance_id, &it.member_id));
    for topic in topics {
        let mut takers: Vec<_> =
            members.iter_mut().filter(|(member, _)| member.topics.contains(&topic.name)).collect();
        let (total, among) = (topic.partitions.len(), takers.len());
        let mut partitions = topic.partition_names();
        for (rank, (_, share)) in takers.iter_mut().enumerate() {
            let count = total / among + usize::from(rank < total % among);
            share.extend(partitions.by_ref().take(count));
        }
    }
    members.into_iter().map(|(member, share)| (member.member_id.as_str(), share)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Partition;

    fn topic(name: &str, count: i32) -> Topic {
        let partition = |index| Partition {
            index,
            leader: None,
            leader_epoch: None,
            replicas: Vec::new(),
            in_sync: Vec::new(),
            offline: Vec::new(),
        };
        let partitions = (0..count).map(partition).collect();
        Topic { name: name.into(), id: None, internal: false, partitions }
    }

    fn member(id: &str, instance_id: Option<&str>, topics: &[&str]) -> Subscriber {
        Subscriber {
            member_id: id.into(),
            instance_id: instance_id.map(Into::into),
            topics: topics.iter().map(|topic| topic.to_string()).collect(),
        }
    }

    #[test]
    fn ranges_go_to_subscribers_with_static_members_first() {
        let members = [
            member("b", None, &["x", "y"]),
            member("a", None, &["x"]),
            member("z", Some("one"), &["x", "y"]),
            member("idle", None, &["missing"]),
        ];
        let shares = assign_ranges(&members, &[topic("x", 5), topic("y", 1), topic("unread", 2)]);
        let share = |id| -> Vec<_> {
            shares[id].iter().map(|it| format!("{}{}", it.topic, it.index)).collect()
        };
        assert_eq!(share("z"), ["x0", "x1", "y0"]);
        assert_eq!(share("a"), ["x2", "x3"]);
        assert_eq!(share("b"), ["x4"]);
        assert_eq!(share("idle"), [""; 0]);
    }

    #[test]
    fn a_subscription_of_an_unknown_version_is_read_as_far_as_it_is_known() {
        let future = b"\0\x63\0\0\0\x01\0\x01x\xff\xff\xff\xffand more";
        assert_eq!(decode_subscription(&Bytes::from_static(future)), Some(["x".into()].into()));
        assert_eq!(decode_subscription(&Bytes::from_static(b"\0")), None);
    }
}
