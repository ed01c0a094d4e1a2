//! The metadata quorum, as DescribeQuorum shows it.

use klamm_wire::messages::describe_quorum::{self, *};

use super::*;

/// The node ids of voters or observers, in rising order.
pub(crate) fn ids_of(members: &[ReplicaState]) -> Vec<i32> {
    sorted(&Vec::from_iter(members.iter().map(|member| member.replica_id)))
}

impl Cluster {
    /// Waits until a serving node leads a quorum of which `holds` is true.
    #[track_caller]
    pub(crate) fn await_quorum(
        &self,
        what: &str,
        holds: impl Fn(&PartitionQuorum) -> bool,
    ) -> PartitionQuorum {
        let partitions = vec![describe_quorum::PartitionData { partition_index: 0 }];
        let topics = vec![TopicData { topic_name: "__cluster_metadata".into(), partitions }];
        let request = DescribeQuorumRequest { topics };
        retry(what, || {
            let response = self.any().ask(&request);
            let quorum = response.topics.first().map(|topic| &topic.partitions[0]);
            let is_led =
                |it: &&PartitionQuorum| it.leader_id > 0 && self[it.leader_id].is_serving();
            quorum.filter(is_led).filter(|it| holds(it)).cloned().ok_or(response)
        })
    }

    #[track_caller]
    pub(crate) fn await_voters(&self, ids: &[i32]) -> PartitionQuorum {
        self.await_quorum(&format!("the voters {ids:?}"), |it| ids_of(&it.current_voters) == ids)
    }

    #[track_caller]
    pub(crate) fn quorum_leader(&self) -> i32 {
        self.await_quorum("the quorum to have a leader", |_| true).leader_id
    }
}
