//! Joining groups and committing offsets.

use klamm_wire::messages::consumer_protocol::ConsumerProtocolSubscription;
use klamm_wire::messages::delete_groups::DeleteGroupsRequest;
use klamm_wire::messages::describe_groups::*;
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::heartbeat::HeartbeatRequest;
use klamm_wire::messages::join_group::*;
use klamm_wire::messages::leave_group::*;
use klamm_wire::messages::offset_commit::*;
use klamm_wire::messages::offset_fetch::*;
use klamm_wire::messages::sync_group::*;

use super::*;

/// A consumer's standing in its group, from which its requests are made.
#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub(crate) group: Str,
    pub(crate) id: Str,
    pub(crate) instance: Option<Str>,
    pub(crate) generation: i32,
    pub(crate) protocols: Vec<&'static str>,
    pub(crate) topics: Vec<Str>,
    pub(crate) session_timeout_ms: i32,
    pub(crate) rebalance_timeout_ms: i32,
}

impl Member {
    /// One that has not joined, which is also how a consumer with no subscription commits.
    pub(crate) fn of(group: &Str) -> Member {
        Member {
            group: group.clone(),
            id: default(),
            instance: None,
            generation: -1,
            protocols: vec!["range"],
            topics: Vec::new(),
            session_timeout_ms: FOREVER_MS,
            rebalance_timeout_ms: FOREVER_MS,
        }
    }

    pub(crate) fn join_request(&self) -> JoinGroupRequest {
        let subscription =
            ConsumerProtocolSubscription { topics: self.topics.clone(), ..default() };
        let version = 0_i16;
        let metadata =
            Bytes::from([&version.to_be_bytes(), &subscription.to_bytes(version)[..]].concat());
        let protocol = |&name: &&str| JoinGroupRequestProtocol {
            name: name.into(),
            metadata: metadata.clone(),
        };
        JoinGroupRequest {
            group_id: self.group.clone(),
            session_timeout_ms: self.session_timeout_ms,
            rebalance_timeout_ms: self.rebalance_timeout_ms,
            member_id: self.id.clone(),
            group_instance_id: self.instance.clone(),
            protocol_type: "consumer".into(),
            protocols: self.protocols.iter().map(protocol).collect(),
            reason: None,
        }
    }

    /// Takes the id and the generation from a successful JoinGroup.
    #[track_caller]
    pub(crate) fn joined(&mut self, response: JoinGroupResponse) -> JoinGroupResponse {
        assert_eq!(response.error_code, ErrorCode::NONE);
        (self.id, self.generation) = (response.member_id.clone(), response.generation_id);
        response
    }

    pub(crate) fn sync_request(&self, assignments: &[(&Member, &'static str)]) -> SyncGroupRequest {
        let assignment = |&(member, share): &(&Member, &'static str)| SyncGroupRequestAssignment {
            member_id: member.id.clone(),
            assignment: share.into(),
        };
        SyncGroupRequest {
            group_id: self.group.clone(),
            generation_id: self.generation,
            member_id: self.id.clone(),
            group_instance_id: self.instance.clone(),
            protocol_type: Some("consumer".into()),
            protocol_name: Some("range".into()),
            assignments: assignments.iter().map(assignment).collect(),
        }
    }

    pub(crate) fn heartbeat_request(&self) -> HeartbeatRequest {
        HeartbeatRequest {
            group_id: self.group.clone(),
            generation_id: self.generation,
            member_id: self.id.clone(),
            group_instance_id: self.instance.clone(),
        }
    }

    pub(crate) fn leave_request(&self) -> LeaveGroupRequest {
        let (member_id, group_instance_id) = (self.id.clone(), self.instance.clone());
        LeaveGroupRequest {
            group_id: self.group.clone(),
            member_id: member_id.clone(),
            members: vec![MemberIdentity { member_id, group_instance_id, reason: None }],
        }
    }

    pub(crate) fn commit_request(&self, topic: &Topic, offset: i64) -> OffsetCommitRequest {
        let partitions = vec![OffsetCommitRequestPartition {
            partition_index: 0,
            committed_offset: offset,
            committed_leader_epoch: 7,
            committed_metadata: Some("note".into()),
        }];
        let (name, topic_id) = (topic.name.clone(), topic.id);
        OffsetCommitRequest {
            group_id: self.group.clone(),
            generation_id_or_member_epoch: self.generation,
            member_id: self.id.clone(),
            group_instance_id: self.instance.clone(),
            retention_time_ms: -1,
            topics: vec![OffsetCommitRequestTopic { name, topic_id, partitions }],
        }
    }
}

pub(crate) fn commit_outcome(response: OffsetCommitResponse) -> ErrorCode {
    only(only(response.topics).partitions).error_code
}

/// An OffsetFetch of partition 0, filled in for every version.
pub(crate) fn offset_fetch_request(group: &Str, topic: &Topic) -> OffsetFetchRequest {
    let (name, topic_id) = (topic.name.clone(), topic.id);
    let old = OffsetFetchRequestTopic { name: name.clone(), partition_indexes: vec![0] };
    let topics =
        Some(vec![OffsetFetchRequestTopics { name, topic_id, partition_indexes: vec![0] }]);
    OffsetFetchRequest {
        group_id: group.clone(),
        topics: Some(vec![old]),
        groups: vec![OffsetFetchRequestGroup { group_id: group.clone(), topics, ..default() }],
        require_stable: false,
    }
}

pub(crate) fn find_coordinator_request(group: &Str) -> FindCoordinatorRequest {
    FindCoordinatorRequest {
        key: group.clone(),
        key_type: 0,
        coordinator_keys: vec![group.clone()],
    }
}

impl Client {
    /// The name of a new group, once its coordinator is ready.
    pub(crate) fn group(&mut self) -> Str {
        let group = unique_name();
        wait_until("a coordinator", || {
            let found = only(self.ask(&find_coordinator_request(&group)).coordinators);
            found.error_code == ErrorCode::NONE
        });
        self.describe_group(&group);
        group
    }

    /// Waits until the coordinator has loaded the group.
    pub(crate) fn describe_group(&mut self, group: &Str) -> DescribedGroup {
        let request = DescribeGroupsRequest { groups: vec![group.clone()], ..default() };
        wait_for("the coordinator to load", || {
            Some(only(self.ask(&request).groups)).filter(|group| !group.error_code.is_retriable())
        })
    }

    /// Gets a dynamic member its id, with which it must then join.
    pub(crate) fn introduce(&mut self, member: &mut Member) {
        let response = self.ask(&member.join_request());
        assert_eq!(response.error_code, ErrorCode::MEMBER_ID_REQUIRED);
        member.id = response.member_id;
    }

    /// Makes `member` the only one of a stable group, with the assignment "all".
    pub(crate) fn join_alone(&mut self, mut member: Member) -> Member {
        if member.instance.is_none() {
            self.introduce(&mut member);
        }
        let response = self.ask(&member.join_request());
        member.joined(response);
        assert_eq!(self.ask(&member.sync_request(&[(&member, "all")])).assignment, "all");
        member
    }

    pub(crate) fn heartbeat(&mut self, member: &Member) -> ErrorCode {
        self.ask(&member.heartbeat_request()).error_code
    }

    pub(crate) fn leave(&mut self, member: &Member) {
        assert_eq!(only(self.ask(&member.leave_request()).members).error_code, ErrorCode::NONE);
    }

    pub(crate) fn commit(&mut self, member: &Member, topic: &Topic, offset: i64) -> ErrorCode {
        commit_outcome(self.ask(&member.commit_request(topic, offset)))
    }

    /// Asks by topic name, and again for as long as the coordinator says that it is not ready.
    pub(crate) fn committed(
        &mut self,
        group: &Str,
        topic: &Topic,
    ) -> OffsetFetchResponsePartitions {
        let group = wait_for("the coordinator to load", || {
            let group = only(self.ask_at(9, &offset_fetch_request(group, topic)).groups);
            Some(group).filter(|group| !group.error_code.is_retriable())
        });
        let partition = only(only(group.topics).partitions);
        assert_eq!((group.error_code, partition.error_code), (ErrorCode::NONE, ErrorCode::NONE));
        partition
    }

    pub(crate) fn delete_group(&mut self, group: &Str) -> ErrorCode {
        let request = DeleteGroupsRequest { groups_names: vec![group.clone()] };
        only(self.ask(&request).results).error_code
    }
}
