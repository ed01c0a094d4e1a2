//! Requests as clients send them, all for one group.

use std::time::Duration;

use bytes::Bytes;
use klamm_groups::{Client, Reply};
use klamm_wire::messages::consumer_protocol::ConsumerProtocolSubscription;
use klamm_wire::messages::describe_groups::DescribedGroup;
use klamm_wire::messages::heartbeat::HeartbeatRequest;
use klamm_wire::messages::join_group::{
    JoinGroupRequest, JoinGroupRequestProtocol, JoinGroupResponse,
};
use klamm_wire::messages::leave_group::MemberIdentity;
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_wire::messages::offset_fetch::OffsetFetchRequestGroup;
use klamm_wire::messages::sync_group::{
    SyncGroupRequest, SyncGroupRequestAssignment, SyncGroupResponse,
};
use klamm_wire::{ErrorCode, Message, Str};

use crate::node::{Call, Node};

pub(crate) const GROUP: &str = "billing";
pub(crate) const SESSION: Duration = Duration::from_secs(10);
pub(crate) const REBALANCE: Duration = Duration::from_secs(60);
pub(crate) const MOMENT: Duration = Duration::from_millis(1);

/// What a consumer knows of itself.
#[derive(Clone, Debug)]
pub(crate) struct Consumer {
    pub(crate) join: JoinGroupRequest,
    pub(crate) version: i16,
    pub(crate) generation: i32,
    /// Whom it must assign work to, if it leads.
    pub(crate) members: Vec<Str>,
}

impl Consumer {
    /// Reads `orders`, and joins with the last version that needs no member id beforehand.
    pub(crate) fn new() -> Consumer {
        let join = JoinGroupRequest {
            group_id: GROUP.into(),
            session_timeout_ms: SESSION.as_millis() as i32,
            rebalance_timeout_ms: REBALANCE.as_millis() as i32,
            protocol_type: "consumer".into(),
            ..Default::default()
        };
        Consumer { join, version: 3, generation: -1, members: Vec::new() }.using(&["range"])
    }

    pub(crate) fn named(instance: &str) -> Consumer {
        let mut consumer = Consumer::new().version(9);
        consumer.join.group_instance_id = Some(instance.into());
        consumer
    }

    pub(crate) fn version(self, version: i16) -> Consumer {
        Consumer { version, ..self }
    }

    pub(crate) fn using(mut self, assignors: &[&str]) -> Consumer {
        let protocol = |&name: &&str| JoinGroupRequestProtocol {
            name: name.into(),
            metadata: subscription("orders"),
        };
        self.join.protocols = assignors.iter().map(protocol).collect();
        self
    }

    pub(crate) fn with_metadata(mut self, metadata: Bytes) -> Consumer {
        self.join.protocols.iter_mut().for_each(|protocol| protocol.metadata = metadata.clone());
        self
    }

    pub(crate) fn id(&self) -> Str {
        self.join.member_id.clone()
    }

    pub(crate) fn learn(&mut self, response: &JoinGroupResponse) {
        if matches!(response.error_code, ErrorCode::NONE | ErrorCode::MEMBER_ID_REQUIRED) {
            self.join.member_id = response.member_id.clone();
            self.generation = response.generation_id;
            self.members = response.members.iter().map(|it| it.member_id.clone()).collect();
        }
    }

    /// A leader assigns each member the text of its id.
    pub(crate) fn sync_request(&self) -> SyncGroupRequest {
        let assignments = self.members.iter().map(|id| SyncGroupRequestAssignment {
            member_id: id.clone(),
            assignment: id.as_bytes().clone(),
        });
        SyncGroupRequest {
            group_id: GROUP.into(),
            generation_id: self.generation,
            member_id: self.id(),
            group_instance_id: self.join.group_instance_id.clone(),
            assignments: assignments.collect(),
            ..Default::default()
        }
    }

    pub(crate) fn heartbeat_request(&self) -> HeartbeatRequest {
        HeartbeatRequest {
            group_id: GROUP.into(),
            generation_id: self.generation,
            member_id: self.id(),
            group_instance_id: self.join.group_instance_id.clone(),
        }
    }

    pub(crate) fn identity(&self) -> MemberIdentity {
        let group_instance_id = self.join.group_instance_id.clone();
        MemberIdentity { member_id: self.id(), group_instance_id, reason: None }
    }

    /// Commits for partition 0. A consumer that has never joined commits from outside the group.
    pub(crate) fn commit_request(&self, topic: &str, offset: i64) -> OffsetCommitRequest {
        let partition =
            OffsetCommitRequestPartition { committed_offset: offset, ..Default::default() };
        OffsetCommitRequest {
            group_id: GROUP.into(),
            generation_id_or_member_epoch: self.generation,
            member_id: self.id(),
            group_instance_id: self.join.group_instance_id.clone(),
            topics: vec![OffsetCommitRequestTopic {
                name: topic.into(),
                partitions: vec![partition],
                ..Default::default()
            }],
            ..Default::default()
        }
    }
}

/// In a version from the future, which the coordinator must read all the same.
pub(crate) fn subscription(topic: &str) -> Bytes {
    let body = ConsumerProtocolSubscription { topics: vec![topic.into()], ..Default::default() };
    [&[0, 99][..], &body.to_bytes(3), b"new fields"].concat().into()
}

impl Node {
    pub(crate) fn send_join(&mut self, consumer: &Consumer) -> Call {
        let client = Client { id: "app", host: "/10.0.0.1" };
        self.submit(|groups, step, ticket| {
            groups.join(step, ticket, client, consumer.version, &consumer.join);
        })
    }

    #[track_caller]
    pub(crate) fn joined(&self, call: Call, consumer: &mut Consumer) -> JoinGroupResponse {
        let Some(Ok(Reply::Join(response))) = self.answers.get(&call) else {
            panic!("the JoinGroup has the outcome {:?}", self.answers.get(&call));
        };
        consumer.learn(response);
        response.clone()
    }

    /// A JoinGroup that must be answered at once.
    #[track_caller]
    pub(crate) fn join(&mut self, consumer: &mut Consumer) -> JoinGroupResponse {
        let call = self.send_join(consumer);
        self.joined(call, consumer)
    }

    pub(crate) fn send_sync(&mut self, request: &SyncGroupRequest) -> Call {
        self.submit(|groups, step, ticket| groups.sync(step, ticket, request))
    }

    #[track_caller]
    pub(crate) fn synced(&self, call: Call) -> SyncGroupResponse {
        match self.answers.get(&call) {
            Some(Ok(Reply::Sync(response))) => response.clone(),
            outcome => panic!("the SyncGroup has the outcome {outcome:?}"),
        }
    }

    /// A SyncGroup that must be answered at once.
    #[track_caller]
    pub(crate) fn sync(&mut self, consumer: &Consumer) -> SyncGroupResponse {
        let call = self.send_sync(&consumer.sync_request());
        self.synced(call)
    }

    /// Brings `consumers` into a group that is empty, and ends the join phase. The first leads.
    pub(crate) fn gather<const N: usize>(&mut self, mut consumers: [Consumer; N]) -> [Consumer; N] {
        self.join(&mut consumers[0]);
        if N > 1 {
            let calls: Vec<_> = consumers.iter().rev().map(|it| self.send_join(it)).collect();
            for (call, consumer) in calls.into_iter().zip(consumers.iter_mut().rev()) {
                assert_eq!(self.joined(call, consumer).error_code, ErrorCode::NONE);
            }
        }
        consumers
    }

    /// Makes a stable group of `consumers`, led by the first.
    pub(crate) fn form<const N: usize>(&mut self, consumers: [Consumer; N]) -> [Consumer; N] {
        let consumers = self.gather(consumers);
        for consumer in &consumers {
            assert_eq!(self.sync(consumer).error_code, ErrorCode::NONE);
        }
        consumers
    }

    pub(crate) fn heartbeat(&mut self, consumer: &Consumer) -> Result<(), ErrorCode> {
        self.run(|groups, step, _| groups.heartbeat(step, &consumer.heartbeat_request()))
    }

    /// Lets time pass while `consumers` send heartbeats.
    pub(crate) fn wait_alive(&mut self, mut time: Duration, consumers: &[&Consumer]) {
        while !time.is_zero() {
            consumers.iter().for_each(|consumer| _ = self.heartbeat(consumer));
            self.wait(time.min(SESSION / 2));
            time = time.saturating_sub(SESSION / 2);
        }
    }

    pub(crate) fn leave(&mut self, leaving: &[MemberIdentity]) -> Vec<ErrorCode> {
        let members = self.run(|groups, step, _| groups.leave(step, GROUP, leaving)).unwrap();
        members.iter().map(|member| member.error_code).collect()
    }

    pub(crate) fn send_commit(
        &mut self,
        version: i16,
        request: &OffsetCommitRequest,
    ) -> Vec<ErrorCode> {
        let response =
            self.run(|groups, step, image| groups.commit_offsets(step, image, version, request));
        response.topics.iter().flat_map(|topic| &topic.partitions).map(|it| it.error_code).collect()
    }

    pub(crate) fn commit(&mut self, consumer: &Consumer, topic: &str, offset: i64) -> ErrorCode {
        self.send_commit(9, &consumer.commit_request(topic, offset))[0]
    }

    /// All of the group's offsets, such as `orders-0=7`.
    pub(crate) fn offsets(&mut self) -> Vec<String> {
        let all =
            OffsetFetchRequestGroup { group_id: GROUP.into(), topics: None, ..Default::default() };
        let topics =
            self.run(|groups, _, image| groups.fetch_offsets(image, 9, &all, false)).unwrap();
        let offsets = topics.iter().flat_map(|topic| {
            let partitions = topic.partitions.iter();
            partitions
                .map(|it| format!("{}-{}={}", topic.name, it.partition_index, it.committed_offset))
        });
        offsets.collect()
    }

    pub(crate) fn describe(&mut self) -> Option<DescribedGroup> {
        self.run(|groups, _, _| groups.describe(GROUP)).ok()
    }

    /// The group's state and size, such as `Stable 2`.
    pub(crate) fn state(&mut self) -> String {
        let describe =
            |group: DescribedGroup| format!("{} {}", group.group_state, group.members.len());
        self.describe().map_or("Dead".into(), describe)
    }
}
