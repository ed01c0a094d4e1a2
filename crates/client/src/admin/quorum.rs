//! The metadata quorum and its voters.

use std::time::Duration;

use klamm_wire::messages::add_raft_voter::{AddRaftVoterRequest, Listener};
use klamm_wire::messages::describe_quorum::{
    DescribeQuorumRequest, DescribeQuorumResponse, PartitionData, ReplicaState, TopicData,
};
use klamm_wire::messages::remove_raft_voter::RemoveRaftVoterRequest;
use klamm_wire::{ErrorCode, NodeId, Offset, Uuid};

use super::only;
use crate::config::wire_millis;
use crate::{Address, Client, Error, Refusal, Route};

const METADATA_TOPIC: &str = "__cluster_metadata";

/// The quorum as its leader sees it. With no leader, Klamm still names the voters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Quorum {
    /// The active controller.
    pub leader: Option<NodeId>,
    /// The leader's term.
    pub epoch: i32,
    /// Those of which a majority must agree, in order of id.
    pub voters: Vec<QuorumMember>,
    /// Those that only follow, in order of id.
    pub observers: Vec<QuorumMember>,
}

/// One copy of the metadata log.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QuorumMember {
    /// Its `node.id`.
    pub id: NodeId,
    /// The directory that holds the copy, which tells a wiped node from what it was.
    pub directory: Uuid,
    /// The name and address of its controller listener, if that is known.
    pub listener: Option<(String, Address)>,
    /// Where its log ends.
    pub log_end: Option<Offset>,
    /// When the leader last heard from it, in milliseconds on the leader's clock.
    pub heard_at: Option<i64>,
    /// When it last had the whole log, on the same clock.
    pub caught_up_at: Option<i64>,
}

impl Quorum {
    /// The leader's own entry. Its times are those at which it gave this description.
    pub fn leading_member(&self) -> Option<&QuorumMember> {
        // A leader that has removed itself from the voters leads until that is committed.
        self.voters.iter().chain(&self.observers).find(|it| Some(it.id) == self.leader)
    }

    /// Whether `node` votes.
    pub fn has_voter(&self, node: NodeId) -> bool {
        self.voters.iter().any(|voter| voter.id == node)
    }
}

impl Client {
    /// Describes the quorum. It is tried once, on a connection of its own, since a broker that
    /// finds no leader may hold the request.
    pub async fn quorum(&self) -> Result<Quorum, Error> {
        let partitions = vec![PartitionData { partition_index: 0 }];
        let topics = vec![TopicData { topic_name: METADATA_TOPIC.into(), partitions }];
        let (client, request) = (self.with_own_connections(), DescribeQuorumRequest { topics });
        client.try_call(Route::Any, &request, Duration::ZERO, read_quorum).await
    }

    /// Describes the quorum once it has a leader.
    pub async fn led_quorum(&self) -> Result<Quorum, Error> {
        self.retrying(|| async {
            let message = Some("the metadata quorum has no leader".into());
            let leaderless = Refusal { code: ErrorCode::NOT_LEADER_OR_FOLLOWER, message };
            Some(self.quorum().await?).filter(|it| it.leader.is_some()).ok_or(leaderless.into())
        })
        .await
    }

    /// Gives a vote to `member`, which must be following the quorum already.
    pub async fn add_voter(&self, member: &QuorumMember) -> Result<(), Error> {
        let listeners = member.listener.iter().map(|(name, address)| Listener {
            name: name.as_str().into(),
            host: address.host.as_str().into(),
            port: address.port,
        });
        let request = AddRaftVoterRequest {
            cluster_id: self.cluster_id().map(Into::into),
            timeout_ms: wire_millis(self.config().request_timeout),
            voter_id: member.id.0,
            voter_directory_id: member.directory,
            listeners: listeners.collect(),
            ack_when_committed: true,
        };
        self.call(Route::Any, &request, |response| match response.error_code {
            // An attempt whose reply was lost has done it.
            ErrorCode::DUPLICATE_VOTER => Ok(()),
            code => Ok(Refusal::check(code, response.error_message.as_ref())?),
        })
        .await
    }

    /// Takes the vote from `member`.
    pub async fn remove_voter(&self, member: &QuorumMember) -> Result<(), Error> {
        let request = RemoveRaftVoterRequest {
            cluster_id: self.cluster_id().map(Into::into),
            voter_id: member.id.0,
            voter_directory_id: member.directory,
        };
        self.call(Route::Any, &request, |response| match response.error_code {
            ErrorCode::VOTER_NOT_FOUND => Ok(()),
            code => Ok(Refusal::check(code, response.error_message.as_ref())?),
        })
        .await
    }
}

fn read_quorum(response: DescribeQuorumResponse) -> Result<Quorum, Error> {
    Refusal::check(response.error_code, response.error_message.as_ref())?;
    let log = only(only(response.topics)?.partitions)?;
    let is_led = log.error_code != ErrorCode::NOT_LEADER_OR_FOLLOWER;
    if is_led {
        Refusal::check(log.error_code, log.error_message.as_ref())?;
    }
    let member = |state: &ReplicaState| {
        let node = response.nodes.iter().find(|node| node.node_id == state.replica_id);
        let listener = node.and_then(|node| node.listeners.first());
        let time = |millis: i64| (millis >= 0).then_some(millis);
        QuorumMember {
            id: NodeId(state.replica_id),
            directory: state.replica_directory_id,
            listener: listener.map(|it| {
                (it.name.to_string(), Address { host: it.host.to_string(), port: it.port })
            }),
            log_end: Offset::from_wire(state.log_end_offset),
            heard_at: time(state.last_fetch_timestamp),
            caught_up_at: time(state.last_caught_up_timestamp),
        }
    };
    let members = |states: &[ReplicaState]| {
        let mut members = Vec::from_iter(states.iter().map(member));
        members.sort_by_key(|it| (it.id, it.heard_at));
        members
    };
    Ok(Quorum {
        leader: NodeId::from_wire(log.leader_id).filter(|_| is_led),
        epoch: log.leader_epoch,
        voters: members(&log.current_voters),
        observers: members(&log.observers),
    })
}
