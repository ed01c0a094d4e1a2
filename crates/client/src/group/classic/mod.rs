//! Membership of a classic consumer group, with eager rebalancing.

mod heartbeat;

use std::collections::BTreeSet;
use std::time::Duration;

use klamm_wire::messages::join_group::{
    JoinGroupRequest, JoinGroupRequestProtocol, JoinGroupResponse, JoinGroupResponseMember,
};
use klamm_wire::messages::leave_group::{LeaveGroupRequest, MemberIdentity};
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupRequestAssignment};
use klamm_wire::{ErrorCode, Str};
use tokio::task::JoinSet;

use self::heartbeat::Heartbeats;
use super::MemberConfig;
use super::protocol::{self, Subscriber};
use crate::config::wire_millis;
use crate::{Client, Error, Offsets, Route, Topic, TopicPartition};

#[derive(Debug)]
pub(super) struct ClassicMember {
    client: Client,
    pub(super) config: MemberConfig,
    /// Empty until the coordinator has given one.
    id: String,
    generation: i32,
    /// The task that keeps this generation alive, until a rebalance ends it.
    heartbeats: JoinSet<Result<(), Error>>,
}

impl ClassicMember {
    pub(super) fn new(client: &Client, config: MemberConfig) -> ClassicMember {
        ClassicMember {
            client: client.with_own_connections(),
            config,
            id: String::new(),
            generation: -1,
            heartbeats: JoinSet::new(),
        }
    }

    pub(super) async fn join(&mut self) -> Result<Vec<TopicPartition>, Error> {
        self.heartbeats = JoinSet::new();
        let mut retry = self.client.retry_for(self.client.config().retry_timeout);
        loop {
            match self.try_join().await {
                Ok(share) => return Ok(share),
                Err(error) if ends_generation(&error) => {
                    if error.code() == Some(ErrorCode::UNKNOWN_MEMBER_ID) {
                        self.id.clear();
                    }
                    retry.succeeded();
                    tokio::time::sleep(REJOIN_PAUSE).await;
                }
                Err(error) => tokio::time::sleep(retry.failed(error)?).await,
            }
        }
    }

    pub(super) async fn rebalancing(&mut self) -> Result<(), Error> {
        match self.heartbeats.join_next().await {
            Some(ended) => ended.expect("the heartbeat task neither panics nor is aborted"),
            None => Ok(()),
        }
    }

    pub(super) async fn commit(&self, offsets: &Offsets) -> Result<bool, Error> {
        match self.client.commit(&self.config.group, self.generation, &self.id, offsets).await {
            Ok(()) => Ok(true),
            Err(error) if ends_generation(&error) => Ok(false),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn leave(self) -> Result<(), Error> {
        drop(self.heartbeats);
        if self.id.is_empty() {
            return Ok(());
        }
        let member_id = Str::from(self.id);
        let request = LeaveGroupRequest {
            group_id: self.config.group.as_str().into(),
            members: vec![MemberIdentity { member_id: member_id.clone(), ..Default::default() }],
            member_id,
        };
        // A cancelled join may still be holding up the usual connection.
        let client = self.client.with_own_connections();
        let route = Route::Coordinator(&self.config.group);
        let left = client.try_call(route, &request, Duration::ZERO, |response| {
            Ok(response.error_code.into_result()?)
        });
        left.await.or_else(|error| if ends_generation(&error) { Ok(()) } else { Err(error) })
    }

    async fn try_join(&mut self) -> Result<Vec<TopicPartition>, Error> {
        let joined = self.send_join().await?;
        self.generation = joined.generation_id;
        let plan = if joined.leader == joined.member_id {
            Plan::make(&self.client, &joined.members).await?
        } else {
            Plan::default()
        };

        let request = SyncGroupRequest {
            group_id: self.config.group.as_str().into(),
            generation_id: self.generation,
            member_id: joined.member_id,
            group_instance_id: None,
            protocol_type: Some(protocol::TYPE.into()),
            protocol_name: Some(protocol::RANGE.into()),
            assignments: plan.assignments,
        };
        let route = Route::Coordinator(&self.config.group);
        let synced =
            self.client.try_call(route, &request, self.config.rebalance_timeout, |reply| {
                reply.error_code.into_result()?;
                protocol::decode_assignment(&reply.assignment)
                    .ok_or(Error::Incomplete("assignment"))
            });
        let share = synced.await?;

        let heartbeats = Heartbeats {
            client: self.client.clone(),
            config: self.config.clone(),
            member_id: self.id.clone(),
            generation: self.generation,
        };
        self.heartbeats.spawn(heartbeats.run(plan.basis));
        Ok(share)
    }

    async fn send_join(&mut self) -> Result<JoinGroupResponse, Error> {
        let request = JoinGroupRequest {
            group_id: self.config.group.as_str().into(),
            session_timeout_ms: wire_millis(self.config.session_timeout),
            rebalance_timeout_ms: wire_millis(self.config.rebalance_timeout),
            member_id: self.id.as_str().into(),
            protocol_type: protocol::TYPE.into(),
            protocols: vec![JoinGroupRequestProtocol {
                name: protocol::RANGE.into(),
                metadata: protocol::encode_subscription(&self.config.topics),
            }],
            ..Default::default()
        };
        let route = Route::Coordinator(&self.config.group);
        let joined =
            self.client.try_call(route, &request, self.config.rebalance_timeout, |reply| {
                if matches!(reply.error_code, ErrorCode::NONE | ErrorCode::MEMBER_ID_REQUIRED) {
                    self.id = reply.member_id.to_string();
                }
                reply.error_code.into_result()?;
                Ok(reply)
            });
        joined.await
    }
}

/// Keeps a coordinator that refuses every join from being asked without rest.
const REJOIN_PAUSE: Duration = Duration::from_millis(10);

/// Whether `error` is the coordinator's way to say "join again".
fn ends_generation(error: &Error) -> bool {
    matches!(
        error.code(),
        Some(
            ErrorCode::MEMBER_ID_REQUIRED
                | ErrorCode::UNKNOWN_MEMBER_ID
                | ErrorCode::ILLEGAL_GENERATION
                | ErrorCode::REBALANCE_IN_PROGRESS
        )
    )
}

/// The leader's decision. Other members have an empty one.
#[derive(Debug, Default)]
struct Plan {
    assignments: Vec<SyncGroupRequestAssignment>,
    basis: Basis,
}

/// What a plan was made from. Only the leader can notice that it has changed.
#[derive(Debug, Default, PartialEq, Eq)]
struct Basis {
    subscribed: BTreeSet<String>,
    partition_counts: BTreeSet<(String, usize)>,
}

impl Basis {
    async fn read(client: &Client, names: BTreeSet<String>) -> Result<(Basis, Vec<Topic>), Error> {
        let wanted: Vec<_> = names.iter().map(String::as_str).collect();
        let topics = client.try_topics_among(&wanted).await?;
        let counts = topics.iter().map(|topic| (topic.name.clone(), topic.partitions.len()));
        Ok((Basis { subscribed: names, partition_counts: counts.collect() }, topics))
    }
}

impl Plan {
    async fn make(client: &Client, members: &[JoinGroupResponseMember]) -> Result<Plan, Error> {
        // One member's unreadable subscription must not stop the whole group: it gets nothing.
        let members = members.iter().map(|member| Subscriber {
            member_id: member.member_id.to_string(),
            instance_id: member.group_instance_id.as_ref().map(Str::to_string),
            topics: protocol::decode_subscription(&member.metadata).unwrap_or_default(),
        });
        let members: Vec<_> = members.collect();
        let subscribed = members.iter().flat_map(|member| member.topics.clone()).collect();
        let (basis, topics) = Basis::read(client, subscribed).await?;
        let shares = protocol::assign_ranges(&members, &topics).into_iter();
        let assignments = shares.map(|(member_id, share)| SyncGroupRequestAssignment {
            member_id: member_id.into(),
            assignment: protocol::encode_assignment(&share),
        });
        Ok(Plan { assignments: assignments.collect(), basis })
    }
}
