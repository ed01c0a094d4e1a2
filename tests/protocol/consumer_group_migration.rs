//! Live groups that move between the classic and the consumer protocol.

use klamm_wire::messages::consumer_protocol::{ConsumerProtocolAssignment, TopicPartition};

use crate::support::*;

fn broker() -> Broker {
    Broker::hastened_by(&[
        "group.consumer.assignment.interval.ms=0",
        "group.initial.rebalance.delay.ms=0",
    ])
}

fn classic(group: &Str, topic: &Topic) -> Member {
    Member { topics: vec![topic.name.clone()], ..Member::of(group) }
}

/// Makes `leader` the only member of a stable classic group, with partitions 0 and 1.
fn lead(client: &mut Client, mut leader: Member, user_data: Option<Bytes>) -> Member {
    if leader.instance.is_none() {
        client.introduce(&mut leader);
    }
    leader.joined(client.ask(&leader.join_request()));
    let assigned_partitions =
        vec![TopicPartition { topic: leader.topics[0].clone(), partitions: vec![0, 1] }];
    let assignment = ConsumerProtocolAssignment { assigned_partitions, user_data };
    let mut sync = leader.sync_request(&[(&leader, "")]);
    sync.assignments[0].assignment = [&[0, 0], &assignment.to_bytes(0)[..]].concat().into();
    assert_eq!(client.ask(&sync).error_code, ErrorCode::NONE);
    leader
}

/// Joins without leading, and says how many partitions the member then gets.
fn follow(client: &mut Client, member: &mut Member) -> usize {
    let joined = member.joined(client.ask(&member.join_request()));
    assert_eq!((&*joined.leader, joined.protocol_name.as_deref()), ("", Some("range")));
    let synced = client.ask(&member.sync_request(&[]));
    assert_eq!((synced.error_code, &synced.assignment[..2]), (ErrorCode::NONE, &[0, 0][..]));
    let assignment = ConsumerProtocolAssignment::from_bytes(synced.assignment.slice(2..), 0);
    assignment.unwrap().assigned_partitions.iter().map(|topic| topic.partitions.len()).sum()
}

#[test]
fn a_classic_member_stays_while_a_member_of_the_consumer_protocol_comes_and_goes() {
    let broker = broker();
    let mut client = broker.connect();
    let (group, topic) = (client.group(), client.create_topic(&unique_name(), 2, &[]));
    let mut ada = lead(&mut client, classic(&group, &topic), None);
    assert_eq!(client.consumer_group(&group).error_code, ErrorCode::GROUP_ID_NOT_FOUND);
    let mut bob = Reader::of(&group, &topic);
    assert_eq!((client.beat(&mut bob).member_epoch, bob.indexes()), (2, vec![]));

    assert_eq!(client.heartbeat(&ada), ErrorCode::REBALANCE_IN_PROGRESS);
    assert_eq!(client.ask(&ada.sync_request(&[])).error_code, ErrorCode::REBALANCE_IN_PROGRESS);
    assert_eq!(client.commit(&ada, &topic, 1), ErrorCode::NONE);
    assert_eq!((follow(&mut client, &mut ada), ada.generation), (1, 2));
    client.await_partitions(&mut bob, 1);
    assert_eq!(client.heartbeat(&ada), ErrorCode::NONE);
    assert_eq!(client.heartbeat(&bob.committer()), ErrorCode::UNKNOWN_MEMBER_ID);
    let stale = Member { generation: 1, ..ada.clone() };
    assert_eq!(client.heartbeat(&stale), ErrorCode::ILLEGAL_GENERATION);
    let misfit = Member { protocols: vec!["sticky"], ..classic(&group, &topic) };
    assert_eq!(
        client.ask(&misfit.join_request()).error_code,
        ErrorCode::INCONSISTENT_GROUP_PROTOCOL
    );
    let described = client.consumer_group(&group);
    let mut types: Vec<_> = described.members.iter().map(|member| member.member_type).collect();
    types.sort();
    assert_eq!((&*described.group_state, types), ("Stable", vec![0, 1]));

    client.ask(&bob.bare_request(-1));
    assert_eq!(client.describe_group(&group).group_state, "PreparingRebalance");
    assert_eq!(client.heartbeat(&ada), ErrorCode::REBALANCE_IN_PROGRESS);
    let joined = ada.joined(client.ask(&ada.join_request()));
    assert_eq!((joined.generation_id, joined.leader), (3, ada.id));
    assert_eq!(client.committed(&group, &topic).committed_offset, 1);
}

#[test]
fn a_static_member_changes_protocol_both_ways_and_keeps_its_partitions() {
    let broker = broker();
    let mut client = broker.connect();
    let (group, topic) = (client.group(), client.create_topic(&unique_name(), 2, &[]));
    let mut restarted = Member { instance: Some("ada".into()), ..classic(&group, &topic) };
    let first = lead(&mut client, restarted.clone(), None);
    let mut second = Reader::of(&group, &topic).instance("ada");
    assert_eq!((client.beat(&mut second).member_epoch, second.indexes()), (1, vec![0, 1]));
    assert_eq!(client.heartbeat(&first), ErrorCode::FENCED_INSTANCE_ID);

    client.ask(&second.bare_request(-2));
    assert_eq!((follow(&mut client, &mut restarted), restarted.generation), (2, 1));
    assert_eq!(client.describe_group(&group).group_state, "Stable");
}

#[test]
fn a_group_with_a_custom_assignors_data_is_upgraded_only_once_it_is_empty() {
    let broker = broker();
    let mut client = broker.connect();
    let (group, topic) = (client.group(), client.create_topic(&unique_name(), 2, &[]));
    let ada = lead(&mut client, classic(&group, &topic), Some("tasks".into()));
    let mut bob = Reader::of(&group, &topic);
    let refused = client.ask(&bob.full_request());
    assert_eq!(refused.error_code, ErrorCode::GROUP_ID_NOT_FOUND);
    assert!(refused.error_message.unwrap().contains("an unsupported custom assignor is in use"));
    assert_eq!(client.commit(&ada, &topic, 1), ErrorCode::NONE);

    client.leave(&ada);
    client.await_partitions(&mut bob, 2);
    client.ask(&bob.bare_request(-1));
    assert_eq!(lead(&mut client, classic(&group, &topic), None).generation, 1);
    assert_eq!(client.committed(&group, &topic).committed_offset, 1);
}
