//! Committing, fetching and deleting offsets.

use klamm_wire::messages::offset_commit::OffsetCommitRequestPartition;
use klamm_wire::messages::offset_delete::{
    OffsetDeleteRequest, OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};
use klamm_wire::messages::offset_fetch::{OffsetFetchRequestGroup, OffsetFetchRequestTopics};
use klamm_wire::{ErrorCode, TopicId, Uuid};

use crate::node::{Node, PARTITIONS};
use crate::requests::{Consumer, GROUP, MOMENT, SESSION};

/// Offset, leader epoch, metadata and error.
type Fetched = (i64, i32, String, ErrorCode);

fn nothing(code: ErrorCode) -> Fetched {
    (-1, -1, String::new(), code)
}

impl Node {
    fn fetch(&mut self, version: i16, name: &str, id: TopicId, partitions: &[i32]) -> Vec<Fetched> {
        let topic = OffsetFetchRequestTopics {
            name: name.into(),
            topic_id: id.0,
            partition_indexes: partitions.into(),
        };
        let request = OffsetFetchRequestGroup {
            group_id: GROUP.into(),
            topics: Some(vec![topic]),
            ..Default::default()
        };
        let topics = self
            .run(|groups, _, image| groups.fetch_offsets(image, version, &request, false))
            .unwrap();
        let partitions = topics[0].partitions.iter().map(|it| {
            let metadata = it.metadata.as_ref().expect("never null").to_string();
            (it.committed_offset, it.committed_leader_epoch, metadata, it.error_code)
        });
        partitions.collect()
    }

    fn delete_offset(&mut self, topic: &str) -> Result<ErrorCode, ErrorCode> {
        let partitions = vec![OffsetDeleteRequestPartition { partition_index: 0 }];
        let topics = vec![OffsetDeleteRequestTopic { name: topic.into(), partitions }];
        let request = OffsetDeleteRequest { group_id: GROUP.into(), topics };
        let topics =
            self.run(|groups, step, image| groups.delete_offsets(step, image, &request))?;
        Ok(topics[0].partitions[0].error_code)
    }
}

#[test]
fn metadata_and_leader_epoch_survive_a_failover() {
    let mut node = Node::new();
    let id = node.create_topic("events");
    let mut request = Consumer::new().commit_request("", 7);
    request.topics[0].topic_id = id.0;
    request.topics[0].partitions[0].committed_leader_epoch = 3;
    request.topics[0].partitions[0].committed_metadata = Some("note".into());
    assert_eq!(node.send_commit(10, &request), [ErrorCode::NONE]);

    node.restart();
    let expected = [(7, 3, "note".into(), ErrorCode::NONE), nothing(ErrorCode::NONE)];
    assert_eq!(node.fetch(10, "", id, &[0, 1]), expected);
    assert_eq!(node.fetch(9, "events", TopicId::default(), &[0, 0, 1]), expected);
}

#[test]
fn an_unknown_topic_is_an_error_in_a_fetch_only_if_named_by_id() {
    let (mut node, id) = (Node::new(), TopicId(Uuid(99)));
    assert_eq!(node.fetch(9, "nope", id, &[0]), [nothing(ErrorCode::NONE)]);
    assert_eq!(node.fetch(10, "", id, &[0]), [nothing(ErrorCode::UNKNOWN_TOPIC_ID)]);
}

#[test]
fn partitions_fail_separately_and_the_rest_are_one_batch() {
    let mut node = Node::new();
    let partition = |partition_index, metadata: Option<String>| OffsetCommitRequestPartition {
        partition_index,
        committed_offset: 7,
        committed_metadata: metadata.map(Into::into),
        ..Default::default()
    };
    let mut request = Consumer::new().commit_request("orders", 7);
    request.topics[0].partitions = vec![
        partition(0, None),
        partition(1, Some("é".repeat(100))),
        partition(2, Some("x".repeat(101))),
        partition(PARTITIONS, None),
    ];
    let expected = [
        ErrorCode::NONE,
        ErrorCode::NONE,
        ErrorCode::OFFSET_METADATA_TOO_LARGE,
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
    ];
    assert_eq!(node.send_commit(9, &request), expected);
    assert_eq!(node.offsets(), ["orders-0=7", "orders-1=7"]);
    assert_eq!(node.log.batches.len(), 1);
}

#[test]
fn a_commit_that_is_refused_makes_no_group() {
    let (mut node, mut outsider) = (Node::new(), Consumer::new());
    let mut request = outsider.commit_request("nope", 1);
    assert_eq!(node.send_commit(9, &request), [ErrorCode::UNKNOWN_TOPIC_OR_PARTITION]);
    assert_eq!(node.send_commit(10, &request), [ErrorCode::UNKNOWN_TOPIC_ID]);

    request = outsider.commit_request("orders", 1);
    request.topics = vec![request.topics[0].clone(); 500];
    assert_eq!(node.send_commit(9, &request), [ErrorCode::UNKNOWN_SERVER_ERROR; 500]);

    outsider.generation = 1;
    request = outsider.commit_request("orders", 1);
    assert_eq!(node.send_commit(8, &request), [ErrorCode::ILLEGAL_GENERATION]);
    assert_eq!(node.send_commit(9, &request), [ErrorCode::GROUP_ID_NOT_FOUND]);
    assert_eq!((node.state(), node.log.batches.len()), ("Dead".into(), 0));
}

#[test]
fn a_live_group_takes_commits_only_from_members_that_know_their_partitions() {
    let mut node = Node::new();
    let [ada] = node.gather([Consumer::new()]);
    assert_eq!(node.commit(&ada, "orders", 1), ErrorCode::REBALANCE_IN_PROGRESS);
    node.sync(&ada);
    assert_eq!(node.commit(&Consumer::new(), "orders", 2), ErrorCode::UNKNOWN_MEMBER_ID);
    let stale = Consumer { generation: 0, ..ada.clone() };
    assert_eq!(node.commit(&stale, "orders", 3), ErrorCode::ILLEGAL_GENERATION);
    assert_eq!(node.offsets(), [""; 0]);

    node.send_join(&Consumer::new());
    assert_eq!(node.commit(&ada, "orders", 4), ErrorCode::NONE, "before giving partitions up");
    assert_eq!(node.offsets(), ["orders-0=4"]);
}

#[test]
fn a_commit_counts_as_a_heartbeat() {
    let mut node = Node::new();
    let [ada] = node.form([Consumer::new()]);
    for offset in 0..3 {
        node.wait(SESSION - MOMENT);
        assert_eq!(node.commit(&ada, "orders", offset), ErrorCode::NONE);
    }
}

#[test]
fn offsets_in_use_cannot_be_deleted() {
    let mut node = Node::new();
    assert_eq!(node.delete_offset("orders"), Err(ErrorCode::GROUP_ID_NOT_FOUND));
    let [ada] = node.form([Consumer::new()]);
    node.commit(&ada, "orders", 1);
    node.commit(&ada, "refunds", 2);
    node.restart();
    assert_eq!(node.delete_offset("orders"), Ok(ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC));
    assert_eq!(node.delete_offset("nope"), Ok(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION));
    assert_eq!(node.delete_offset("refunds"), Ok(ErrorCode::NONE));
    node.restart();
    assert_eq!(node.offsets(), ["orders-0=1"]);

    node.leave(&[ada.identity()]);
    assert_eq!(node.delete_offset("orders"), Ok(ErrorCode::NONE));
    assert_eq!((node.offsets().len(), node.state()), (0, "Empty 0".into()));
}

#[test]
fn offsets_cannot_be_deleted_if_it_is_unknown_which_are_in_use() {
    let mut node = Node::new();
    node.form([Consumer::new().with_metadata("?".into())]);
    assert_eq!(node.delete_offset("refunds"), Ok(ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC));

    let (mut node, mut worker) = (Node::new(), Consumer::new());
    worker.join.protocol_type = "connect".into();
    node.form([worker]);
    assert_eq!(node.delete_offset("refunds"), Err(ErrorCode::NON_EMPTY_GROUP));
}

#[test]
fn offsets_go_with_their_topic_even_if_the_node_dies_and_the_name_returns() {
    let mut node = Node::new();
    node.commit(&Consumer::new(), "orders", 1);
    node.commit(&Consumer::new(), "refunds", 2);
    let before = node.image.clone();
    node.delete_topic("orders");
    let id = node.create_topic("orders");
    assert_eq!(node.offsets(), ["refunds-0=2"]);
    assert_eq!(node.fetch(9, "orders", id, &[0]), [nothing(ErrorCode::NONE)]);

    node.restart();
    node.image = before;
    assert_eq!(node.successor().offsets(), ["refunds-0=2"], "deleted, and not merely hidden");
}
