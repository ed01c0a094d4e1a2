//! Changes to a partition's in-sync set, which only its leader asks for (KIP-497).

use klamm_metadata::{ConfigScope, Overrides, Partition, PartitionStates, Record, Topic};
use klamm_wire::{BrokerEpoch, LeaderEpoch, NodeId, PartitionEpoch, PartitionId};

use crate::draft::repeated;
use crate::refusal::refuse;
use crate::{Draft, Refusal};

pub(crate) const MIN_IN_SYNC: &str = "min.insync.replicas";

/// A leader's wish for a new in-sync set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InSyncChange {
    /// The partition.
    pub partition: PartitionId,
    /// The leader epoch of the state that the leader is changing.
    pub leader_epoch: LeaderEpoch,
    /// The partition epoch of that state.
    pub partition_epoch: PartitionEpoch,
    /// The whole new set, each with the broker epoch in which the leader saw it catch up. A broker
    /// that has restarted since may have lost those records, and is not admitted (KIP-903).
    pub in_sync: Vec<(NodeId, BrokerEpoch)>,
}

impl Draft<'_> {
    /// Changes an in-sync set for `leader`, and returns the partition's new state.
    pub fn alter_in_sync(
        &mut self,
        leader: NodeId,
        leader_broker_epoch: BrokerEpoch,
        change: &InSyncChange,
    ) -> Result<Partition, Refusal> {
        self.check_broker_epoch(leader, leader_broker_epoch)?;
        let PartitionId { topic: topic_id, index } = change.partition;
        let Some(topic) = self.image.topic(topic_id) else {
            refuse!(UNKNOWN_TOPIC_ID, "no topic has the id {topic_id}");
        };
        let Some(current) = topic.partition(index) else {
            refuse!(UNKNOWN_TOPIC_OR_PARTITION, "topic {} has no partition {index}", topic.name);
        };
        check_is_current(current, leader, change)?;

        let in_sync: Vec<_> = change.in_sync.iter().map(|&(id, _)| id).collect();
        let are_replicas = in_sync.iter().all(|id| current.replicas.contains(id));
        if !are_replicas || !in_sync.contains(&leader) || !repeated(&in_sync).is_empty() {
            refuse!(
                INVALID_REQUEST,
                "an in-sync set holds the leader and other replicas, once each"
            );
        }
        for &(id, epoch) in &change.in_sync {
            if !self.image.is_live(id) || self.check_broker_epoch(id, epoch).is_err() {
                refuse!(
                    INELIGIBLE_REPLICA,
                    "broker {id} is fenced, or is no longer in epoch {epoch}"
                );
            }
        }

        // Below the minimum the high watermark stands still, so whoever leaves then keeps every
        // committed record (KIP-966).
        let is_below_minimum = in_sync.len() < current.min_in_sync;
        let complete = current.eligible.iter().chain(&current.in_sync).copied();
        let eligible = complete.filter(|id| is_below_minimum && !in_sync.contains(id)).collect();
        let partition_epoch = PartitionEpoch(current.partition_epoch.0 + 1);
        let state = Partition { in_sync, eligible, partition_epoch, ..Partition::clone(current) };
        let mut states = PartitionStates::default();
        states.insert(index, &state);
        self.record(Record::Partitions { topic: topic_id, states });
        Ok(state)
    }

    /// Lets `revise` change each partition of `topic`, brings its minimum in-sync count up to date
    /// with the settings, and records those that then differ.
    pub(crate) fn revise_partitions(&mut self, topic: &Topic, revise: impl Fn(&mut Partition)) {
        let configured = self.configured_min_in_sync(&topic.overrides);
        let mut states = PartitionStates::default();
        for (index, current) in topic.partitions() {
            let mut state = Partition::clone(current);
            revise(&mut state);
            state.min_in_sync = min_in_sync(configured, state.replicas.len());
            if state.min_in_sync != current.min_in_sync {
                // They were eligible because of where the old minimum stopped the high watermark.
                state.eligible.clear();
            }
            if state != **current {
                state.partition_epoch.0 += 1;
                states.insert(index, &state);
            }
        }
        if !states.is_empty() {
            self.record(Record::Partitions { topic: topic.id, states });
        }
    }

    /// `min.insync.replicas` for a topic with these overrides, if it is set anywhere.
    pub(crate) fn configured_min_in_sync(&self, topic: &Overrides) -> Option<usize> {
        let live =
            topic.get(MIN_IN_SYNC).or(self.image.overrides(ConfigScope::Cluster).get(MIN_IN_SYNC));
        let live = live.map(|count| count.parse().expect("overrides are validated"));
        live.or(self.controller.startup_min_in_sync)
    }
}

/// The `min.insync.replicas` in force. Unless it is set, an acknowledged record has two copies
/// wherever that still lets one broker stop. As in Kafka, it never exceeds the number of replicas.
pub(crate) fn min_in_sync(configured: Option<usize>, replicas: usize) -> usize {
    configured.unwrap_or(if replicas >= 3 { 2 } else { 1 }).min(replicas)
}

fn check_is_current(
    current: &Partition,
    leader: NodeId,
    change: &InSyncChange,
) -> Result<(), Refusal> {
    let Partition { leader_epoch, partition_epoch, .. } = *current;
    if change.leader_epoch > leader_epoch || change.partition_epoch > partition_epoch {
        refuse!(NOT_CONTROLLER, "the leader knows of a later state than this controller does");
    }
    if change.leader_epoch < leader_epoch {
        refuse!(FENCED_LEADER_EPOCH, "the leader epoch is now {leader_epoch}");
    }
    if current.leader != Some(leader) {
        refuse!(INVALID_REQUEST, "broker {leader} does not lead the partition");
    }
    if change.partition_epoch < partition_epoch {
        refuse!(INVALID_UPDATE_VERSION, "the partition epoch is now {partition_epoch}");
    }
    Ok(())
}
