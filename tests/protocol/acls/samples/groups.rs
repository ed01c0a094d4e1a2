//! Groups and their offsets.

use Action::*;
use Thing::{Group, Topic};
use klamm_wire::messages as m;
use m::offset_delete::*;

use super::*;

/// Its id is the same in every request, and no group has it.
fn member(world: &World) -> Member {
    Member { id: "stranger".into(), ..Member::of(&world.group) }
}

pub(super) fn all() -> Vec<Sample> {
    vec![
        sample(&[(Describe, Group)], |it| find_coordinator_request(&it.group)),
        sample(&[(Read, Group)], |it| member(it).join_request()),
        sample(&[(Read, Group)], |it| member(it).sync_request(&[])),
        sample(&[(Read, Group)], |it| member(it).heartbeat_request()),
        sample(&[(Read, Group)], |it| member(it).leave_request()),
        sample(&[(Read, Group), (Describe, Topic)], |it| {
            Reader::of(&it.group, &it.topic).full_request()
        }),
        sample(&[(Describe, Group)], |it| m::describe_groups::DescribeGroupsRequest {
            groups: vec![it.group.clone()],
            ..default()
        }),
        sample(&[(Describe, Group)], |it| {
            m::consumer_group_describe::ConsumerGroupDescribeRequest {
                group_ids: vec![it.group.clone()],
                ..default()
            }
        }),
        sample(&[(Describe, Group)], |_| m::list_groups::ListGroupsRequest::default()).listing(),
        sample(&[(Delete, Group)], |it| m::delete_groups::DeleteGroupsRequest {
            groups_names: vec![it.group.clone()],
        }),
        sample(&[(Read, Group), (Read, Topic)], |it| {
            Member::of(&it.group).commit_request(&it.topic, 1)
        }),
        sample(&[(Describe, Group), (Describe, Topic)], |it| {
            offset_fetch_request(&it.group, &it.topic)
        }),
        sample(&[(Describe, Group), (Describe, Topic)], |it| m::offset_fetch::OffsetFetchRequest {
            group_id: it.group.clone(),
            topics: None,
            ..default()
        })
        .at(2..8)
        .listing(),
        sample(&[(Delete, Group), (Read, Topic)], |it| OffsetDeleteRequest {
            group_id: it.group.clone(),
            topics: vec![OffsetDeleteRequestTopic {
                name: it.topic.name.clone(),
                partitions: vec![default()],
            }],
        }),
    ]
}
