//! Starting, listing and cancelling changes of replicas.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_wire::messages::alter_partition_reassignments::{
    AlterPartitionReassignmentsRequest, ReassignablePartition, ReassignableTopic,
};
use klamm_wire::messages::elect_leaders::{ElectLeadersRequest, TopicPartitions};
use klamm_wire::messages::klamm_admin::SetReplicationRequest;
use klamm_wire::messages::list_partition_reassignments::ListPartitionReassignmentsRequest;
use klamm_wire::{ErrorCode, NodeId};

use super::check_topic;
use crate::config::wire_millis;
use crate::metadata::{by_topic, nodes};
use crate::{Client, Error, Refusal, Route, TopicPartition};

/// Each change of leader makes clients look it up again, so changes come this many at a time.
const PARTITIONS_PER_REQUEST: usize = 2000;

/// A change of one partition's replicas that is under way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reassignment {
    /// The replicas that it had, in no particular order.
    pub from: Vec<NodeId>,
    /// The replicas that it will have.
    pub to: Vec<NodeId>,
}

/// Who is to lead a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Election {
    /// Its first replica, if that is in sync.
    Preferred = 0,
    /// If it has no leader, the best replica that is left, whatever that lacks.
    Unclean = 1,
}

impl Client {
    /// Every reassignment that is under way. It is tried once, since Apache Kafka holds the request
    /// while it has no controller.
    pub async fn reassignments(&self) -> Result<BTreeMap<TopicPartition, Reassignment>, Error> {
        let timeout_ms = wire_millis(self.config().request_timeout);
        let request = ListPartitionReassignmentsRequest { timeout_ms, topics: None };
        self.try_call(Route::Any, &request, Duration::ZERO, |response| {
            Refusal::check(response.error_code, response.error_message.as_ref())?;
            let mut reassignments = BTreeMap::new();
            for topic in response.topics {
                for it in topic.partitions {
                    let without = |others: &[i32]| {
                        let mut replicas = nodes(&it.replicas);
                        replicas.retain(|node| !others.contains(&node.0));
                        replicas
                    };
                    let (from, to) = (without(&it.adding_replicas), without(&it.removing_replicas));
                    let name = TopicPartition::new(&topic.name, it.partition_index);
                    reassignments.insert(name, Reassignment { from, to });
                }
            }
            Ok(reassignments)
        })
        .await
    }

    /// Returns `partitions` to the replicas that they had, and says which of them refused and why.
    /// One whose reassignment has ended meanwhile is left as it is.
    pub async fn cancel_reassignments(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<Vec<(TopicPartition, Refusal)>, Error> {
        self.alter_reassignments(partitions.iter().map(|it| (it, None)).collect()).await
    }

    /// Starts to give each partition these replicas, and says which of them refused and why.
    pub async fn reassign(
        &self,
        targets: &[(TopicPartition, Vec<NodeId>)],
    ) -> Result<Vec<(TopicPartition, Refusal)>, Error> {
        let ids = |nodes: &[NodeId]| Vec::from_iter(nodes.iter().map(|node| node.0));
        let mut refused = Vec::new();
        for some in targets.chunks(PARTITIONS_PER_REQUEST) {
            let some = Vec::from_iter(some.iter().map(|(it, nodes)| (it, Some(ids(nodes)))));
            refused.extend(self.alter_reassignments(some).await?);
        }
        Ok(refused)
    }

    /// Holds an election in each partition that needs one, and says which refused and why.
    pub async fn elect_leaders(
        &self,
        election: Election,
        partitions: &[TopicPartition],
    ) -> Result<Vec<(TopicPartition, Refusal)>, Error> {
        let mut refused = Vec::new();
        for some in partitions.chunks(PARTITIONS_PER_REQUEST) {
            refused.extend(self.elect_at_once(election, some).await?);
        }
        Ok(refused)
    }

    async fn elect_at_once(
        &self,
        election: Election,
        partitions: &[TopicPartition],
    ) -> Result<Vec<(TopicPartition, Refusal)>, Error> {
        let topics = by_topic(partitions.iter().map(|it| (it, it.index)));
        let topics = topics.map(|(topic, partitions)| TopicPartitions { topic, partitions });
        let request = ElectLeadersRequest {
            topic_partitions: Some(topics.collect()),
            timeout_ms: wire_millis(self.config().request_timeout),
            election_type: election as i8,
        };
        self.call(Route::Any, &request, |response| {
            response.error_code.into_result()?;
            let mut refused = Vec::new();
            for topic in response.replica_election_results {
                for it in topic.partition_result {
                    if it.error_code != ErrorCode::ELECTION_NOT_NEEDED
                        && let Err(refusal) =
                            Refusal::check(it.error_code, it.error_message.as_ref())
                    {
                        refused.push((TopicPartition::new(&topic.topic, it.partition_id), refusal));
                    }
                }
            }
            Ok(refused)
        })
        .await
    }

    async fn alter_reassignments(
        &self,
        targets: Vec<(&TopicPartition, Option<Vec<i32>>)>,
    ) -> Result<Vec<(TopicPartition, Refusal)>, Error> {
        let topics = by_topic(targets.into_iter().map(|(it, replicas)| {
            (it, ReassignablePartition { partition_index: it.index, replicas })
        }));
        let request = AlterPartitionReassignmentsRequest {
            timeout_ms: wire_millis(self.config().request_timeout),
            topics: topics
                .map(|(name, partitions)| ReassignableTopic { name, partitions })
                .collect(),
            ..Default::default()
        };
        self.call(Route::Any, &request, |response| {
            Refusal::check(response.error_code, response.error_message.as_ref())?;
            let mut refused = Vec::new();
            for topic in response.responses {
                for it in topic.partitions {
                    if it.error_code != ErrorCode::NO_REASSIGNMENT_IN_PROGRESS
                        && let Err(refusal) =
                            Refusal::check(it.error_code, it.error_message.as_ref())
                    {
                        refused
                            .push((TopicPartition::new(&topic.name, it.partition_index), refusal));
                    }
                }
            }
            Ok(refused)
        })
        .await
    }

    /// Starts the reassignments that give each partition of `topic` this many replicas. Only Klamm
    /// can.
    pub async fn set_replication(&self, topic: &str, replicas: i16) -> Result<(), Error> {
        let request = SetReplicationRequest {
            topic: topic.into(),
            replication_factor: replicas,
            validate_only: false,
        };
        self.call(Route::Any, &request, |response| {
            check_topic(topic, response.error_code, response.error_message.as_ref())
        })
        .await
    }
}
