//! What classic consumers embed in JoinGroup and SyncGroup: subscriptions and assignments.

use bytes::Bytes;
use klamm_metadata::Image;
use klamm_wire::messages::consumer_protocol::{ConsumerProtocolAssignment, TopicPartition};
use klamm_wire::{Message, PartitionId};

use crate::consumer::{Partitions, by_topic};
use crate::text;

/// The one protocol type whose metadata the coordinator understands.
pub(crate) const CONSUMER: &str = "consumer";

/// Every version begins as the one before does, so one from the future is read as the latest.
fn version<M: Message>(embedded: &[u8]) -> Option<i16> {
    let version = i16::from_be_bytes(*embedded.first_chunk()?);
    (version >= 0).then(|| version.min(*M::VERSIONS.end()))
}

/// `None` if it is malformed. The result shares the memory of `embedded`.
pub(crate) fn read<M: Message>(embedded: &Bytes) -> Option<M> {
    let version = version::<M>(embedded)?;
    M::from_bytes(embedded.slice(size_of::<i16>()..), version).ok()
}

/// Those of the `listed` partitions that exist.
pub(crate) fn partitions(image: &Image, listed: &[TopicPartition]) -> Partitions {
    let topics = listed.iter().filter_map(|it| Some((image.topic_named(&it.topic)?, it)));
    let partitions = topics.flat_map(|(topic, listed)| {
        let indexes = listed.partitions.iter().filter(|index| topic.partition(**index).is_some());
        indexes.map(|&index| PartitionId { topic: topic.id, index })
    });
    partitions.collect()
}

/// An assignment of `partitions`, in the version of the member's `subscription`.
pub(crate) fn assignment<'a>(
    image: &Image,
    subscription: &[u8],
    partitions: impl IntoIterator<Item = &'a PartitionId>,
) -> Bytes {
    let topics = by_topic(partitions).into_iter().filter_map(|(id, partitions)| {
        Some(TopicPartition { topic: text(&image.topic(id)?.name), partitions })
    });
    let assignment =
        ConsumerProtocolAssignment { assigned_partitions: topics.collect(), user_data: None };
    let version = version::<ConsumerProtocolAssignment>(subscription).unwrap_or(0);
    [&version.to_be_bytes()[..], &assignment.to_bytes(version)].concat().into()
}
