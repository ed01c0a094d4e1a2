//! DescribeQuorum. v1: when each member was last heard from. v2: directory ids and addresses.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use klamm_controller::{METADATA_TOPIC, Refusal};
use klamm_metadata::Action;
use klamm_metadata::settings::Address;
use klamm_quorum::{Description, Progress};
use klamm_wire::messages::describe_quorum::{
    DescribeQuorumRequest, DescribeQuorumResponse, Listener, Node, PartitionQuorum, ReplicaState,
    TopicQuorum,
};
use klamm_wire::{ErrorCode, NodeId};
use tokio::time::timeout;

use super::Route;
use crate::api::{Api, Caller};
use crate::cluster::{ForController, Seat};

/// Enough for an election. An operator asks this most urgently when the quorum is down, and is
/// then told at least who the voters are.
const PATIENCE: Duration = Duration::from_millis(1500);

pub(super) struct DescribeQuorum(pub(super) Route);

impl Api for DescribeQuorum {
    type Request = DescribeQuorumRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: Self::Request,
    ) -> DescribeQuorumResponse {
        if let Err(Refusal { code, message }) = self.0.check(caller, Action::Describe) {
            let error_message = Some(message.into());
            return DescribeQuorumResponse {
                error_code: code,
                error_message,
                ..Default::default()
            };
        }
        match timeout(PATIENCE, self.0.ask(request.clone())).await {
            Ok(Some(response)) => response,
            _ => request.answer(self.0.link.seat()).await,
        }
    }
}

impl ForController for DescribeQuorumRequest {
    async fn answer(self, seat: &Seat) -> DescribeQuorumResponse {
        let description = seat.quorum().describe();
        let is_about_metadata = matches!(&self.topics[..], [topic]
            if topic.topic_name == METADATA_TOPIC
                && matches!(&topic.partitions[..], [partition] if partition.partition_index == 0));
        let topics = self.topics.into_iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|partition| match is_about_metadata {
                true => describe(&description, seat.quorum().member().node),
                false => PartitionQuorum {
                    partition_index: partition.partition_index,
                    error_code: ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
                    error_message: Some("ask about partition 0 of __cluster_metadata alone".into()),
                    ..PartitionQuorum::default()
                },
            });
            TopicQuorum { partitions: partitions.collect(), topic_name: topic.topic_name }
        });
        let nodes = description.voters.iter().filter(|_| is_about_metadata).map(|voter| {
            let address = voter.address.as_ref().and_then(|address| address.parse().ok());
            let listeners = address.map(|Address { host, port }| Listener {
                name: seat.listener_name().into(),
                host: host.into(),
                port,
            });
            Node { node_id: voter.node.0, listeners: listeners.into_iter().collect() }
        });
        DescribeQuorumResponse {
            topics: topics.collect(),
            nodes: nodes.collect(),
            ..DescribeQuorumResponse::default()
        }
    }

    fn is_misdirected(response: &DescribeQuorumResponse) -> bool {
        let mut partitions = response.topics.iter().flat_map(|topic| &topic.partitions);
        partitions.any(|partition| partition.error_code == ErrorCode::NOT_LEADER_OR_FOLLOWER)
    }
}

fn describe(description: &Description, own: NodeId) -> PartitionQuorum {
    let (error_code, error_message) = match description.leader {
        Some(leader) if leader == own => (ErrorCode::NONE, ""),
        Some(_) => (ErrorCode::NOT_LEADER_OR_FOLLOWER, "another node leads the quorum"),
        None => (ErrorCode::NOT_LEADER_OR_FOLLOWER, "this node is in touch with no leader"),
    };
    PartitionQuorum {
        partition_index: 0,
        error_code,
        error_message: Some(error_message.into()),
        leader_id: NodeId::to_wire(description.leader),
        leader_epoch: description.term as i32,
        high_watermark: description.committed as i64,
        current_voters: description.voters.iter().map(replica_state).collect(),
        observers: description.observers.iter().map(replica_state).collect(),
    }
}

fn replica_state(progress: &Progress) -> ReplicaState {
    let millis = |time: Option<SystemTime>| {
        let since_epoch = time.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        since_epoch.map_or(-1, |since_epoch| since_epoch.as_millis() as i64)
    };
    ReplicaState {
        replica_id: progress.node.0,
        replica_directory_id: progress.directory,
        log_end_offset: progress.log_end.map_or(-1, |end| end as i64),
        last_fetch_timestamp: millis(progress.last_contact),
        last_caught_up_timestamp: millis(progress.last_caught_up),
    }
}
