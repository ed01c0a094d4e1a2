//! Deleted topics: their grace period, their return and their end.

use klamm_wire::messages::delete_topics::{DeleteTopicState, DeleteTopicsRequest};
use klamm_wire::messages::describe_log_dirs::DescribeLogDirsRequest;
use klamm_wire::messages::fetch::FetchRequest;
use klamm_wire::messages::klamm_admin::*;
use klamm_wire::messages::offset_commit::OffsetCommitRequest;

use crate::support::*;

impl Client {
    fn restorable(&mut self) -> Vec<Uuid> {
        self.ask(&ListDeletedTopicsRequest {}).topics.iter().map(|it| it.topic_id).collect()
    }

    fn try_restore(&mut self, topic: &Topic, name: &str) -> Result<Topic, ErrorCode> {
        let response = self.ask(&RestoreTopicRequest { topic_id: topic.id, name: name.into() });
        response.error_code.into_result().map(|()| Topic { name: name.into(), id: topic.id })
    }

    /// Writes one record in `who`'s transaction, by the protocol that needs no AddPartitionsToTxn.
    #[track_caller]
    fn write_in_transaction(&mut self, who: &Transactor, topic: &Topic, value: &str) {
        let request = who.produce_request(topic, &[(0, who.batch(0, value))]);
        crate::transactions::lasting(|| produced(self.ask(&request)).error_code.into_result())
            .unwrap();
    }

    /// The last stable offset, and the first offset of each aborted transaction.
    fn stability(&mut self, topic: &Topic) -> (i64, Vec<i64>) {
        let request = FetchRequest { isolation_level: 1, ..fetch_request(topic, &[(0, 0)]) };
        let partition = fetched(self.ask(&request));
        let aborted = partition.aborted_transactions.iter().flatten().map(|it| it.first_offset);
        (partition.last_stable_offset, aborted.collect())
    }
}

fn has_files(node: &Node, topic: &Topic) -> bool {
    node.data().join(format!("{}-0", topic.name)).exists()
}

/// A node that has stopped once, so that a topic's one record is in a file.
fn node_with_stored_topic(settings: &[&str]) -> (Node, Topic) {
    let mut node = Node::start(settings);
    let mut client = node.connect();
    let topic = client.topic(&[]);
    client.append(&topic, &batch(&["a"]));
    node.stop();
    node.resume();
    assert!(has_files(&node, &topic));
    (node, topic)
}

#[test]
fn a_restored_topic_has_its_id_records_settings_and_offsets_even_after_a_crash() {
    let mut node = Node::start(&[]);
    let mut client = node.connect();
    let (topic, reader) =
        (client.topic(&[("retention.ms", "600000")]), Member::of(&client.group()));
    client.append(&topic, &batch(&["a", "b"]));
    assert_eq!(client.commit(&reader, &topic, 1), ErrorCode::NONE);
    let epoch = client.leader_epoch(&topic);

    client.delete_topic(&topic);
    assert_eq!(client.try_append(&topic, &batch(&["c"])), Err(ErrorCode::UNKNOWN_TOPIC_ID));
    assert_eq!(client.committed(&reader.group, &topic).committed_offset, -1);
    let mut client = node.crash_and_resume();
    assert!(!node.log().contains("WARN"), "{}", node.log());
    assert_eq!(client.restorable(), [topic.id]);

    client.try_restore(&topic, &topic.name).unwrap();
    assert_eq!((client.restorable(), client.metadata(&topic.name).topic_id), (vec![], topic.id));
    assert!(client.leader_epoch(&topic) > epoch);
    assert_eq!(client.append(&topic, &batch(&["c"])), 2);
    assert_eq!(client.values(&topic), ["a", "b", "c"]);
    assert_eq!(client.committed(&reader.group, &topic).committed_offset, 1);
    let retention = client.setting((TOPIC_RESOURCE, &topic.name), "retention.ms");
    assert_eq!(retention.value.unwrap(), "600000");
}

#[test]
fn a_topic_whose_name_was_retaken_returns_under_another_with_its_own_offsets() {
    let mut node = Node::start(&[]);
    let mut client = node.connect();
    let (old, reader) = (client.create_topic("orders", 1, &[]), Member::of(&client.group()));
    // An offset with a retention of its own is stored without its topic's id.
    let antique = Member::of(&client.group());
    client.append(&old, &batch(&["old"]));
    client.commit(&reader, &old, 7);
    let request =
        OffsetCommitRequest { retention_time_ms: 600_000, ..antique.commit_request(&old, 8) };
    assert_eq!(commit_outcome(client.ask_at(2, &request)), ErrorCode::NONE);
    client.delete_topic(&old);

    let new = client.create_topic("orders", 1, &[]);
    assert_eq!(client.committed(&antique.group, &new).committed_offset, -1);
    assert_eq!(client.append(&new, &batch(&["new"])), 0);
    client.commit(&reader, &new, 1);
    assert_eq!(client.try_restore(&old, "orders").unwrap_err(), ErrorCode::TOPIC_ALREADY_EXISTS);
    assert!(client.try_restore(&old, "__transaction_state").is_err());
    let old = client.try_restore(&old, "earlier").unwrap();

    for _ in 0..2 {
        assert_eq!([&old, &new].map(|topic| client.values(topic)), [["old"], ["new"]]);
        let offsets = [(&reader, &old), (&antique, &old), (&reader, &new)];
        let offsets =
            offsets.map(|(by, topic)| client.committed(&by.group, topic).committed_offset);
        assert_eq!(offsets, [7, 8, 1]);
        let on_disk = only(client.ask(&DescribeLogDirsRequest { topics: None }).results).topics;
        let names = on_disk.iter().map(|it| &*it.name).filter(|name| !name.starts_with("__"));
        assert_eq!(Vec::from_iter(names), ["earlier", "orders"]);
        client = node.crash_and_resume();
    }
    let who = client.transactor();
    client.write_in_transaction(&who, &old, "later");
    client.end(5, &who, true).unwrap();
    wait_until("the marker", || client.stability(&old) == (3, vec![]));
}

#[test]
fn restoring_aborts_and_reports_the_transactions_that_were_open() {
    let mut node = Node::start(&[]);
    let mut client = node.connect();
    let (topic, other) = (client.topic(&[]), client.topic(&[]));
    let (ended, open) = (client.transactor(), client.transactor());
    client.write_in_transaction(&ended, &topic, "committed while the topic was gone");
    client.write_in_transaction(&open, &topic, "still open");
    client.write_in_transaction(&open, &other, "its other half");
    client.delete_topic(&topic);
    let (id, epoch) = client.end(5, &ended, true).unwrap();

    client.try_restore(&topic, &topic.name).unwrap();
    let aborted = client.ask(&DescribeRestorationRequest { topic_id: topic.id }).aborted;
    let aborted = Vec::from_iter(aborted.iter().map(|it| (it.producer_id, it.first_offset)));
    assert_eq!(aborted, [(ended.producer.id, 0), (open.producer.id, 1)]);
    assert_eq!(client.end(5, &open, true), Err(ErrorCode::PRODUCER_FENCED));
    wait_until("the other half's abort", || client.stability(&other) == (2, vec![0]));

    // One that begins afterwards is no later leader's business.
    let next = ended.with(id, epoch);
    client.write_in_transaction(&next, &topic, "new");
    let (first, aborted) = client.stability(&topic);
    assert_eq!(aborted, [0, 1]);
    let mut client = node.crash_and_resume();
    assert_eq!(client.stability(&topic), (first, vec![0, 1]));
    client.end(5, &next, true).unwrap();
    wait_until("the commit", || client.stability(&topic) == (first + 2, vec![0, 1]));
}

#[test]
fn a_purge_erases_only_a_deleted_topic() {
    let (node, topic) = node_with_stored_topic(&[]);
    let mut client = node.connect();
    let purge = PurgeTopicRequest { topic_id: topic.id };
    assert_eq!(client.ask(&purge).error_code, ErrorCode::INVALID_REQUEST);
    client.delete_topic(&topic);
    assert!(has_files(&node, &topic));
    assert_eq!(client.ask(&purge).error_code, ErrorCode::NONE);
    wait_until("the files to go", || !has_files(&node, &topic));
    assert_eq!(client.try_restore(&topic, "back").unwrap_err(), ErrorCode::UNKNOWN_TOPIC_ID);
}

#[test]
fn the_grace_period_ends_by_itself() {
    for grace in ["klamm.deleted.topic.retention.ms=0", "klamm.deleted.topic.retention.ms=1"] {
        let (node, topic) = node_with_stored_topic(&[grace]);
        let mut client = node.connect();
        client.delete_topic(&topic);
        wait_until("the files to go", || !has_files(&node, &topic));
        assert_eq!(client.restorable(), []);
    }
}

#[test]
fn a_disk_that_runs_short_ends_it_early_for_topics_that_take_space() {
    let (mut node, topic) = node_with_stored_topic(&[]);
    let mut client = node.connect();
    let empty = client.topic(&[]);
    [&topic, &empty].into_iter().for_each(|topic| client.delete_topic(topic));
    node.settings.push(format!("klamm.disk.reserve.bytes={}", 1_u64 << 60));
    let mut client = node.crash_and_resume();
    wait_until("the files to go", || !has_files(&node, &topic));
    assert_eq!(client.restorable(), [empty.id]);
}

#[test]
fn a_protected_topic_is_not_deleted() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    let topic = client.topic(&[("klamm.delete.protection", " TRUE")]);
    let topics = vec![DeleteTopicState { name: None, topic_id: topic.id }];
    let refused = only(client.ask(&DeleteTopicsRequest { topics, ..default() }).responses);
    assert_eq!(refused.error_code, ErrorCode::POLICY_VIOLATION);
    assert!(refused.error_message.unwrap().contains("klamm.delete.protection=false"));
    client.set(&topic, "klamm.delete.protection", "false");
    client.delete_topic(&topic);
}
