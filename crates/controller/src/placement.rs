//! Which brokers may hold a replica, and where new partitions go.

use std::collections::BTreeMap;

use klamm_metadata::{Broker, Drain, Image, Overrides, Partition, PartitionStates, Record, Topic};
use klamm_wire::{ErrorCode, NodeId};

use crate::draft::repeated;
use crate::partition::Revision;
use crate::refusal::refuse;
use crate::{Draft, Refusal};

/// The tag that a topic with these overrides is pinned to.
pub(crate) fn tag_of(overrides: &Overrides) -> Option<&str> {
    overrides.get("klamm.placement").map(String::as_str).filter(|tag| !tag.is_empty())
}

pub(crate) fn has_tag(broker: &Broker, tag: Option<&str>) -> bool {
    tag.is_none_or(|tag| broker.tags.iter().any(|own| own == tag))
}

/// Whether `broker` may be given a new replica of a topic that is pinned to `tag`.
pub(crate) fn accepts(broker: &Broker, tag: Option<&str>) -> bool {
    broker.drain == Drain::None && !broker.directories.is_empty() && has_tag(broker, tag)
}

/// Whether `broker` is serving, and means to go on.
pub(crate) fn is_ready(broker: &Broker) -> bool {
    !broker.fenced && !broker.stopping
}

/// Says why there is no room for `replication` replicas.
pub(crate) fn too_few_brokers(image: &Image, tag: Option<&str>, replication: usize) -> Refusal {
    let tagged = || image.brokers().filter(|broker| has_tag(broker, tag));
    let mut cause = format!("the cluster has {}", tagged().count());
    let mut remedy = String::from("lower it or add brokers");
    if let Some(tag) = tag {
        cause += &format!(" with the tag {tag:?} that klamm.placement names");
        remedy += " with that in their klamm.tags";
    }
    if let barred @ 1.. = tagged().filter(|broker| !accepts(broker, tag)).count() {
        cause += &format!(", {barred} of them drained or without a working directory");
        remedy += ", or undo a drain";
    }
    Refusal::new(
        ErrorCode::INVALID_REPLICATION_FACTOR,
        format!(
            "a replication factor of {replication} needs that many brokers, and {cause}: {remedy}"
        ),
    )
}

/// Chooses the replicas of `count` new partitions.
///
/// Live brokers take turns to lead. The turns carry on from one topic to the next, so that small
/// topics spread too. Each follower comes from the rack that the partition uses least; within that,
/// live brokers come first, then those that follow least in this topic.
pub(crate) fn place(
    image: &Image,
    tag: Option<&str>,
    count: usize,
    replication: usize,
) -> Result<Vec<Vec<NodeId>>, Refusal> {
    let ring = alternating_racks(image, tag);
    if replication > ring.len() {
        return Err(too_few_brokers(image, tag, replication));
    }
    let seats_of = |is_fit: fn(&Broker) -> bool| -> Vec<_> {
        (0..ring.len()).filter(|&seat| is_fit(ring[seat])).collect()
    };
    let ready = seats_of(is_ready);
    let live = if ready.is_empty() { seats_of(|broker| !broker.fenced) } else { ready };
    if live.is_empty() {
        refuse!(INVALID_REPLICATION_FACTOR, "no broker is live to lead new partitions");
    }
    let mut following = vec![0_usize; ring.len()];
    let first_turn = match tag {
        None => image.partition_count(),
        Some(_) => {
            let alike = image.topics().filter(|topic| tag_of(&topic.overrides) == tag);
            alike.map(|topic| topic.partition_count() as usize).sum()
        }
    };
    let partitions = (first_turn..first_turn + count).map(|turn| {
        let (leader, lap) = (live[turn % live.len()], turn / live.len());
        // Ties start further round the ring on each lap. A broker's partitions then have different
        // followers, and its load is shared out when it fails.
        let others = ring.len() - 1;
        let candidates = (0..others).map(|step| (leader + 1 + (lap + step) % others) % ring.len());
        let mut seats = vec![leader];
        while seats.len() < replication {
            let in_rack =
                |seat: usize| seats.iter().filter(|&&s| ring[s].rack == ring[seat].rack).count();
            let free = candidates.clone().filter(|seat| !seats.contains(seat));
            let best =
                free.min_by_key(|&seat| (in_rack(seat), !is_ready(ring[seat]), following[seat]));
            let best = best.expect("there are no more replicas than brokers");
            following[best] += 1;
            seats.push(best);
        }
        seats.into_iter().map(|seat| ring[seat].id).collect()
    });
    Ok(partitions.collect())
}

/// The first broker of each rack, then the second of each, and so on.
fn alternating_racks<'a>(image: &'a Image, tag: Option<&str>) -> Vec<&'a Broker> {
    let mut seen_in_rack = BTreeMap::new();
    let mut ranked = BTreeMap::new();
    for broker in image.brokers().filter(|broker| accepts(broker, tag)) {
        let rank = seen_in_rack.entry(&broker.rack).and_modify(|rank| *rank += 1).or_insert(0);
        ranked.insert((*rank, &broker.rack), &**broker);
    }
    ranked.into_values().collect()
}

/// Checks the replicas that a client chose for a partition that has `existing` so far.
pub(crate) fn check_replicas(
    image: &Image,
    tag: Option<&str>,
    replicas: &[NodeId],
    existing: &[NodeId],
) -> Result<(), Refusal> {
    if replicas.is_empty() {
        refuse!(INVALID_REPLICA_ASSIGNMENT, "a partition is assigned to no broker");
    }
    if let Some(id) = repeated(replicas).first() {
        refuse!(
            INVALID_REPLICA_ASSIGNMENT,
            "a partition is assigned to broker {id} more than once"
        );
    }
    for id in replicas {
        let fault = match image.broker(*id) {
            None => "is not registered",
            Some(it) if !has_tag(it, tag) => "lacks the tag that the topic's klamm.placement names",
            Some(_) if existing.contains(id) => continue,
            Some(it) if it.drain != Drain::None => "is drained: undo that, or choose another",
            Some(it) if it.directories.is_empty() => "has no working data directory",
            Some(_) => continue,
        };
        refuse!(
            INVALID_REPLICA_ASSIGNMENT,
            "a partition is assigned to broker {id}, which {fault}"
        );
    }
    Ok(())
}

/// Checks the replicas that a client chose for a new partition of a topic with `replication` of them.
pub(crate) fn check_assignment(
    image: &Image,
    tag: Option<&str>,
    replicas: &[NodeId],
    replication: usize,
) -> Result<(), Refusal> {
    check_replicas(image, tag, replicas, &[])?;
    if replicas.len() != replication {
        refuse!(
            INVALID_REPLICA_ASSIGNMENT,
            "a partition is assigned {} replicas, but the topic's other partitions have {replication}",
            replicas.len()
        );
    }
    if !replicas.iter().any(|&id| image.is_live(id)) {
        refuse!(
            INVALID_REPLICA_ASSIGNMENT,
            "a partition is assigned only to brokers that are down"
        );
    }
    Ok(())
}

impl Draft<'_> {
    /// Adds a partition to `topic` for each list of replicas, which is placed or checked already.
    pub(crate) fn add_partitions(&mut self, topic: &Topic, assignments: Vec<Vec<NodeId>>) {
        let (image, policy) = (&self.image, self.controller.policy.for_topic(&self.image, topic));
        self.new_partitions += assignments.len();
        let mut states = PartitionStates::default();
        for (index, replicas) in (topic.partition_count()..).zip(assignments) {
            let directories = replicas.iter().map(|&id| self.turns.next(image, id));
            let state = Partition {
                directories: directories.collect::<Option<_>>().expect("each has a directory"),
                in_sync: replicas.iter().copied().filter(|&id| image.is_live(id)).collect(),
                replicas,
                ..Partition::default()
            };
            let mut revision = Revision::new(state, image, policy, &mut self.turns);
            revision.settle();
            states.insert(index, &revision.state);
        }
        self.record(Record::Partitions { topic: topic.id, states });
    }
}
