//! Who may commit, fetch and delete a consumer group's offsets, and when they expire.

use klamm_groups::GroupFilter;
use klamm_wire::ErrorCode;
use klamm_wire::messages::list_groups::ListGroupsRequest;
use klamm_wire::messages::offset_delete::{
    OffsetDeleteRequest, OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};
use klamm_wire::messages::offset_fetch::OffsetFetchRequestGroup;

use super::readers::Reader;
use crate::node::{CHECK_INTERVAL, Node, RETENTION};
use crate::requests::{Consumer, GROUP, SESSION};

#[test]
fn an_old_epoch_commits_only_for_partitions_that_the_member_has_held_since() {
    let mut node = Node::new();
    let [old, bob] = node.settle([Reader::new("ada"), Reader::new("bob")]);
    node.quit(&bob, -1);
    let [ada] = node.settle([old.clone()]);
    let mut future = ada.clone();
    future.request.member_epoch += 1;
    node.restart();

    let mut commit = |reader: &Reader, at| node.send_commit(9, &reader.commit_request(at))[0];
    assert_eq!(commit(&old, 0), ErrorCode::NONE);
    assert_eq!(commit(&old, 2), ErrorCode::STALE_MEMBER_EPOCH);
    assert_eq!(commit(&future, 1), ErrorCode::STALE_MEMBER_EPOCH);
    assert_eq!(commit(&bob, 2), ErrorCode::UNKNOWN_MEMBER_ID);
    assert_eq!(node.send_commit(8, &ada.commit_request(1)), [ErrorCode::UNSUPPORTED_VERSION]);
    assert_eq!(node.commit(&Consumer::new(), "orders", 1), ErrorCode::UNKNOWN_MEMBER_ID);
    assert_eq!(node.offsets(), ["orders-0=7"]);
}

#[test]
fn a_member_that_names_itself_fetches_only_at_its_epoch() {
    let mut node = Node::new();
    node.settle([Reader::new("ada")]);
    let mut fetch = |member: Option<&str>, member_epoch| {
        let (group_id, member_id) = (GROUP.into(), member.map(Into::into));
        let request = OffsetFetchRequestGroup { group_id, member_id, member_epoch, topics: None };
        node.run(|groups, _, image| groups.fetch_offsets(image, 9, &request, false)).err()
    };
    assert_eq!([fetch(None, -1), fetch(Some("ada"), 2)], [None; 2]);
    assert_eq!(fetch(Some("ada"), 1), Some(ErrorCode::STALE_MEMBER_EPOCH));
    assert_eq!(fetch(Some("bob"), 2), Some(ErrorCode::UNKNOWN_MEMBER_ID));
}

/// A member that reads `orders` by a pattern, with an offset there and one in `refunds`.
fn with_offsets(node: &mut Node) -> Reader {
    node.commit(&Consumer::new(), "orders", 1);
    node.commit(&Consumer::new(), "refunds", 2);
    let [ada] = node.settle([Reader::new("ada").matching("ord.*")]);
    ada
}

#[test]
fn only_the_offsets_of_a_topic_that_nobody_reads_can_be_deleted() {
    let mut node = Node::new();
    with_offsets(&mut node);
    node.restart();
    let topics = ["orders", "refunds"].map(|name| OffsetDeleteRequestTopic {
        name: name.into(),
        partitions: vec![OffsetDeleteRequestPartition { partition_index: 0 }],
    });
    let request = OffsetDeleteRequest { group_id: GROUP.into(), topics: topics.into() };
    let topics = node.run(|groups, step, image| groups.delete_offsets(step, image, &request));
    let codes: Vec<_> = topics.unwrap().iter().map(|it| it.partitions[0].error_code).collect();
    assert_eq!(codes, [ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC, ErrorCode::NONE]);
    assert_eq!(node.offsets(), ["orders-0=1"]);
}

#[test]
fn offsets_last_while_they_are_read_and_for_the_retention_after_the_last_member() {
    let mut node = Node::new();
    let mut ada = with_offsets(&mut node);
    for _ in 0..(RETENTION + CHECK_INTERVAL).div_duration_f64(SESSION / 2) as usize {
        node.wait(SESSION / 2);
        node.beat(&mut ada);
    }
    assert_eq!(node.offsets(), ["orders-0=1"]);
    node.quit(&ada, -1);
    node.restart();
    node.wait(RETENTION - CHECK_INTERVAL);
    assert_eq!((node.standing(), node.offsets().len()), ("Empty 0 at 3".into(), 1));
    node.wait(CHECK_INTERVAL);
    node.log.compact(usize::MAX, false);
    assert_eq!((node.standing(), node.log.records()), ("None".into(), vec![]));
}

#[test]
fn a_group_is_listed_by_type_and_state_and_deleted_only_when_empty() {
    let mut node = Node::new();
    let ada = with_offsets(&mut node);
    let mut listed = |group_type: &str, state: &str| {
        let (types_filter, states_filter) = (vec![group_type.into()], vec![state.into()]);
        let filter = GroupFilter::new(&ListGroupsRequest { types_filter, states_filter });
        node.run(|groups, _, _| groups.list(&filter)).len()
    };
    assert_eq!(listed("Consumer", "stable"), 1);
    assert_eq!([listed("classic", "stable"), listed("consumer", "empty")], [0, 0]);

    let delete = |node: &mut Node| node.run(|groups, step, _| groups.delete_group(step, GROUP));
    assert_eq!(delete(&mut node), Err(ErrorCode::NON_EMPTY_GROUP));
    node.quit(&ada, -1);
    assert_eq!(delete(&mut node), Ok(()));
    node.restart();
    assert_eq!(delete(&mut node), Err(ErrorCode::GROUP_ID_NOT_FOUND));
    node.log.compact(usize::MAX, false);
    assert_eq!(node.log.records(), []);
}
