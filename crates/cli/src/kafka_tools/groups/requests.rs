//! What a coordinator tells of a group, in its own order and words, which the tool prints as they
//! are and the client's own calls tidy up.

use std::collections::BTreeMap;

use bytes::Bytes;
use klamm_client::{Client, Error, Route, TopicPartition};
use klamm_wire::messages::consumer_group_describe::{
    self, Assignment, ConsumerGroupDescribeRequest,
};
use klamm_wire::messages::consumer_protocol::ConsumerProtocolAssignment;
use klamm_wire::messages::describe_groups::{self, DescribeGroupsRequest};
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::offset_fetch::OffsetFetchRequest;
use klamm_wire::{ErrorCode, LeaderEpoch, Message, Offset, Str};

use crate::kafka_tools::exception::{Exception, check};

/// The first call that describing a group makes.
pub(super) const DESCRIBE_CALL: &str = "describeConsumerGroups(api=FIND_COORDINATOR)";

pub(super) struct Group {
    pub(super) name: String,
    pub(super) state: String,
    pub(super) assignor: String,
    /// Epochs and targets are known only under the consumer protocol.
    pub(super) epoch: Option<i32>,
    pub(super) target_epoch: Option<i32>,
    pub(super) members: Vec<Member>,
}

pub(super) struct Member {
    pub(super) id: String,
    pub(super) instance_id: Option<String>,
    pub(super) client_id: String,
    pub(super) host: String,
    pub(super) epoch: Option<i32>,
    /// In order, as is the target.
    pub(super) partitions: Vec<TopicPartition>,
    pub(super) target: Vec<TopicPartition>,
    /// Whether it uses the consumer protocol, if its group does and the broker tells.
    pub(super) is_upgraded: Option<bool>,
}

/// A committed offset, and the epoch of the record before it if the member told.
pub(super) type Commit = (Offset, Option<LeaderEpoch>);

/// A group that only stores offsets has no protocol type.
pub(super) fn is_of_consumers(protocol_type: &str) -> bool {
    matches!(protocol_type, "" | "consumer")
}

/// Describes a group on either protocol.
pub(super) async fn describe(client: &Client, name: &str) -> Result<Group, Exception> {
    let route = Route::Coordinator(name);
    let request =
        ConsumerGroupDescribeRequest { group_ids: vec![name.into()], ..Default::default() };
    let described = client.call(route, &request, |mut response| {
        let group = response.groups.pop().ok_or(Error::Incomplete("group"))?;
        let message = group.error_message.as_ref();
        check(
            group.error_code,
            message.filter(|_| group.error_code != ErrorCode::INVALID_GROUP_ID),
        )?;
        Ok(consumer_group(group))
    });
    let may_be_classic = |error: &Error| {
        let codes = [ErrorCode::GROUP_ID_NOT_FOUND, ErrorCode::UNSUPPORTED_VERSION];
        error.is_unsupported() || error.code().is_some_and(|code| codes.contains(&code))
    };
    match described.await {
        Err(error) if may_be_classic(&error) => {}
        other => return other.map_err(|error| Exception::of(DESCRIBE_CALL, error)),
    }

    let request = DescribeGroupsRequest { groups: vec![name.into()], ..Default::default() };
    let described = client.call(route, &request, |mut response| {
        let group = response.groups.pop().ok_or(Error::Incomplete("group"))?;
        check(group.error_code, group.error_message.as_ref()).map(|()| group)
    });
    let group = described.await.map_err(|error| Exception::of(DESCRIBE_CALL, error))?;
    if !is_of_consumers(&group.protocol_type) {
        let message = format!("GroupId {name} is not a consumer group ({}).", group.protocol_type);
        return Err(Exception::new("java.lang.IllegalArgumentException", message));
    }
    Ok(classic_group(group))
}

fn consumer_group(group: consumer_group_describe::DescribedGroup) -> Group {
    let partitions = |assignment: &Assignment| {
        sorted(assignment.topic_partitions.iter().map(|it| (&it.topic_name, &it.partitions)))
    };
    let members = group.members.iter().map(|member| Member {
        id: member.member_id.to_string(),
        instance_id: member.instance_id.as_ref().map(Str::to_string),
        client_id: member.client_id.to_string(),
        host: member.client_host.to_string(),
        epoch: Some(member.member_epoch),
        partitions: partitions(&member.assignment),
        target: partitions(&member.target_assignment),
        is_upgraded: (member.member_type >= 0).then_some(member.member_type == 1),
    });
    Group {
        name: group.group_id.to_string(),
        state: group.group_state.to_string(),
        assignor: group.assignor_name.to_string(),
        epoch: Some(group.group_epoch),
        target_epoch: Some(group.assignment_epoch),
        members: members.collect(),
    }
}

fn classic_group(group: describe_groups::DescribedGroup) -> Group {
    let members = group.members.iter().map(|member| Member {
        id: member.member_id.to_string(),
        instance_id: member.group_instance_id.as_ref().map(Str::to_string),
        client_id: member.client_id.to_string(),
        host: member.client_host.to_string(),
        epoch: None,
        partitions: assigned(&member.member_assignment).unwrap_or_default(),
        target: Vec::new(),
        is_upgraded: None,
    });
    Group {
        name: group.group_id.to_string(),
        state: group.group_state.to_string(),
        assignor: group.protocol_data.to_string(),
        epoch: None,
        target_epoch: None,
        members: members.collect(),
    }
}

/// Reads what a classic group's leader assigned. It starts with a version, and later versions only
/// add fields.
fn assigned(bytes: &Bytes) -> Option<Vec<TopicPartition>> {
    let body = bytes.slice_ref(bytes.get(size_of::<i16>()..)?);
    let assignment = ConsumerProtocolAssignment::from_bytes(body, 0).ok()?;
    Some(sorted(assignment.assigned_partitions.iter().map(|it| (&it.topic, &it.partitions))))
}

fn sorted<'a>(topics: impl Iterator<Item = (&'a Str, &'a Vec<i32>)>) -> Vec<TopicPartition> {
    let partitions = topics.flat_map(|(topic, indexes)| {
        indexes.iter().map(move |index| TopicPartition::new(topic, *index))
    });
    let mut partitions = Vec::from_iter(partitions);
    partitions.sort();
    partitions
}

/// Where a group's coordinator is, and its id.
pub(super) async fn coordinator(client: &Client, group: &str) -> Result<String, Exception> {
    let request = FindCoordinatorRequest { key: group.into(), ..Default::default() };
    let found = client.call(Route::Any, &request, |it| {
        check(it.error_code, it.error_message.as_ref())?;
        Ok(format!("{}:{}  ({})", it.host, it.port, it.node_id))
    });
    found.await.map_err(|error| Exception::of(DESCRIBE_CALL, error).awaited())
}

/// Everything that `group` has committed.
pub(super) async fn commits(
    client: &Client,
    group: &str,
) -> Result<BTreeMap<TopicPartition, Commit>, Exception> {
    let request = OffsetFetchRequest { group_id: group.into(), topics: None, ..Default::default() };
    let fetched = client.call(Route::Coordinator(group), &request, |response| {
        response.error_code.into_result()?;
        let commits = response.topics.iter().flat_map(|topic| {
            topic.partitions.iter().filter_map(|it| {
                let offset = Offset::from_wire(it.committed_offset)?;
                let partition = TopicPartition::new(&topic.name, it.partition_index);
                Some((partition, (offset, LeaderEpoch::from_wire(it.committed_leader_epoch))))
            })
        });
        Ok(commits.collect())
    });
    let call = "offsetFetch(api=FIND_COORDINATOR)";
    fetched.await.map_err(|error| Exception::of(call, error).awaited().rethrown())
}
