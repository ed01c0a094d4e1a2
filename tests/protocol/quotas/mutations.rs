//! The quota on creating and deleting partitions.

use klamm_wire::messages::create_partitions::*;
use klamm_wire::messages::create_topics::CreateTopicsRequest;
use klamm_wire::messages::delete_topics::DeleteTopicsRequest;

use super::*;

const EXCEEDED: ErrorCode = ErrorCode::THROTTLING_QUOTA_EXCEEDED;

/// A node on which this client may make 1.1 partitions at once, and then one every 1000 s.
fn rationed() -> Node {
    let node = Node::start(&["controller.quota.window.size.seconds=100"]);
    node.connect().create_topic("old", 2, &[]);
    set(&mut node.connect(), THIS_CLIENT, "controller_mutation_rate", 0.001);
    node
}

fn create(topics: &[(&str, i32)]) -> CreateTopicsRequest {
    let topics = topics.iter().flat_map(|&(name, count)| create_request(name, count, &[]).topics);
    CreateTopicsRequest { topics: topics.collect(), ..default() }
}

/// The wait that is told of, and each topic's code.
fn outcome(node: &Node, version: i16, request: &CreateTopicsRequest) -> (i32, Vec<ErrorCode>) {
    let response = node.connect().ask_at(version, request);
    (response.throttle_time_ms, response.topics.iter().map(|topic| topic.error_code).collect())
}

#[test]
fn topics_are_let_in_until_there_is_a_debt_on_every_path() {
    use ErrorCode as Code;
    let node = rationed();
    let request = create(&[("a", 1), ("b", 5), ("c", 1), ("old", 1)]);
    let codes = vec![Code::NONE, Code::NONE, EXCEEDED, Code::TOPIC_ALREADY_EXISTS];
    assert_eq!(outcome(&node, 7, &request), (HOLD_MAX_MS, codes));

    let topics = vec![CreatePartitionsTopic { name: "old".into(), count: 3, assignments: None }];
    let grown = node.connect().ask(&CreatePartitionsRequest { topics, ..default() });
    assert_eq!((grown.throttle_time_ms, only(grown.results).error_code), (HOLD_MAX_MS, EXCEEDED));
    let delete = DeleteTopicsRequest { topic_names: vec!["old".into()], ..default() };
    assert_eq!(only(node.connect().ask_at(5, &delete).responses).error_code, EXCEEDED);
    let mut client = node.connect();
    assert_eq!(client.ask(&metadata_request("automatic", true)).throttle_time_ms, 0);
    assert_eq!(client.metadata("automatic").error_code, Code::UNKNOWN_TOPIC_OR_PARTITION);

    let created = ask_as(&mut client, "another", &create(&[("c", 1)]));
    assert_eq!(only(created.topics).error_code, Code::NONE);
}

#[test]
fn what_fails_or_is_only_validated_costs_nothing() {
    let node = rationed();
    let validate = CreateTopicsRequest { validate_only: true, ..create(&[("a", 100)]) };
    assert_eq!(outcome(&node, 7, &validate), (0, vec![ErrorCode::NONE]));
    let bad = create(&[("bad name", 100)]);
    assert_eq!(outcome(&node, 7, &bad), (0, vec![ErrorCode::INVALID_TOPIC_EXCEPTION]));
    assert_eq!(outcome(&node, 7, &create(&[("a", 100)])), (0, vec![ErrorCode::NONE]));
}

#[test]
fn a_client_too_old_to_be_refused_is_held_back_instead() {
    let request = create(&[("a", 5), ("b", 5)]);
    assert_eq!(outcome(&rationed(), 5, &request), (HOLD_MAX_MS, vec![ErrorCode::NONE; 2]));
}
