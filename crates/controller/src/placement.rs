//! Where new partitions go.

use std::collections::BTreeMap;

use klamm_metadata::{Broker, Image, Partition, PartitionStates, Record, Topic};
use klamm_wire::NodeId;

use crate::draft::repeated;
use crate::in_sync::min_in_sync;
use crate::refusal::refuse;
use crate::{Draft, Refusal};

/// Chooses the replicas of `count` new partitions.
///
/// Live brokers take turns to lead. The turns carry on from one topic to the next, so that small
/// topics spread too. Each follower comes from the rack that the partition uses least; within that,
/// live brokers come first, then those that follow least in this topic.
pub(crate) fn place(
    image: &Image,
    count: usize,
    replication: usize,
) -> Result<Vec<Vec<NodeId>>, Refusal> {
    let ring = alternating_racks(image);
    let live: Vec<_> = (0..ring.len()).filter(|&seat| !ring[seat].fenced).collect();
    if replication > ring.len() {
        refuse!(
            INVALID_REPLICATION_FACTOR,
            "a replication factor of {replication} needs that many brokers, and the cluster has \
             {}: lower it or add brokers",
            ring.len()
        );
    }
    if live.is_empty() {
        refuse!(INVALID_REPLICATION_FACTOR, "no broker is live to lead new partitions");
    }
    let mut following = vec![0_usize; ring.len()];
    let first_turn = image.partition_count();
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
            let best = free.min_by_key(|&seat| (in_rack(seat), ring[seat].fenced, following[seat]));
            let best = best.expect("there are no more replicas than brokers");
            following[best] += 1;
            seats.push(best);
        }
        seats.into_iter().map(|seat| ring[seat].id).collect()
    });
    Ok(partitions.collect())
}

/// The first broker of each rack, then the second of each, and so on.
fn alternating_racks(image: &Image) -> Vec<&Broker> {
    let mut seen_in_rack = BTreeMap::new();
    let mut ranked = BTreeMap::new();
    for broker in image.brokers() {
        let rank = seen_in_rack.entry(&broker.rack).and_modify(|rank| *rank += 1).or_insert(0);
        ranked.insert((*rank, &broker.rack), &**broker);
    }
    ranked.into_values().collect()
}

/// Checks the replicas that a client chose for one partition of a topic with `replication` of them.
pub(crate) fn check_assignment(
    image: &Image,
    replicas: &[NodeId],
    replication: usize,
) -> Result<(), Refusal> {
    if replicas.is_empty() {
        refuse!(INVALID_REPLICA_ASSIGNMENT, "a partition is assigned to no broker");
    }
    if let Some(id) = replicas.iter().find(|&&id| image.broker(id).is_none()) {
        refuse!(
            INVALID_REPLICA_ASSIGNMENT,
            "a partition is assigned to broker {id}, which is not registered"
        );
    }
    if let Some(id) = repeated(replicas).first() {
        refuse!(
            INVALID_REPLICA_ASSIGNMENT,
            "a partition is assigned to broker {id} more than once"
        );
    }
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
        let (image, configured) = (&self.image, self.configured_min_in_sync(&topic.overrides));
        // Each broker's directories take turns, from a random start.
        let first_turn = usize::from(self.controller.random.u16(..));
        let mut turns = BTreeMap::new();
        let mut next_directory = |&id: &NodeId| {
            let directories = &image.broker(id).expect("replicas are registered").directories;
            let turn = turns.entry(id).and_modify(|turn| *turn += 1).or_insert(first_turn);
            directories[*turn % directories.len()]
        };
        self.new_partitions += assignments.len();
        let mut states = PartitionStates::default();
        for (index, replicas) in (topic.partition_count()..).zip(assignments) {
            let in_sync: Vec<_> =
                replicas.iter().copied().filter(|&id| image.is_live(id)).collect();
            let state = Partition {
                leader: in_sync.first().copied(),
                directories: replicas.iter().map(&mut next_directory).collect(),
                min_in_sync: min_in_sync(configured, replicas.len()),
                replicas,
                in_sync,
                ..Partition::default()
            };
            states.insert(index, &state);
        }
        self.record(Record::Partitions { topic: topic.id, states });
    }
}
