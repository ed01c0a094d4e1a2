//! What one node answers to reassignments and elections. The cluster tests carry them out.

use klamm_wire::messages::alter_partition_reassignments::*;
use klamm_wire::messages::elect_leaders::*;
use klamm_wire::messages::klamm_admin::*;
use klamm_wire::messages::list_partition_reassignments::*;
use klamm_wire::messages::unregister_broker::UnregisterBrokerRequest;

use crate::support::*;

const ABSENT_NODE: i32 = 77;

fn reassignment(name: &Str, targets: &[(i32, Option<&[i32]>)]) -> ReassignableTopic {
    let partitions = targets.iter().map(|&(partition_index, replicas)| ReassignablePartition {
        partition_index,
        replicas: replicas.map(Vec::from),
    });
    ReassignableTopic { name: name.clone(), partitions: partitions.collect() }
}

fn election(election_type: i8, topics: &[(&Str, &[i32])]) -> ElectLeadersRequest {
    let topics = topics.iter().map(|&(topic, partitions)| TopicPartitions {
        topic: topic.clone(),
        partitions: partitions.into(),
    });
    ElectLeadersRequest { election_type, topic_partitions: Some(topics.collect()), ..default() }
}

fn election_codes(response: &ElectLeadersResponse) -> Vec<ErrorCode> {
    let results = response.replica_election_results.iter().flat_map(|it| &it.partition_result);
    results.map(|it| it.error_code).collect()
}

#[test]
fn each_partition_of_a_reassignment_fails_on_its_own() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    let node = client.metadata(&topic.name).partitions[0].leader_id;
    let cases: [(_, Option<&[i32]>, _); 7] = [
        (0, Some(&[node]), ErrorCode::NONE),
        (0, None, ErrorCode::NO_REASSIGNMENT_IN_PROGRESS),
        (0, Some(&[]), ErrorCode::INVALID_REPLICA_ASSIGNMENT),
        (0, Some(&[node, node]), ErrorCode::INVALID_REPLICA_ASSIGNMENT),
        (0, Some(&[ABSENT_NODE]), ErrorCode::INVALID_REPLICA_ASSIGNMENT),
        (1, Some(&[node]), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (-1, None, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
    ];
    let topics = vec![
        reassignment(&topic.name, &cases.map(|(index, target, _)| (index, target))),
        reassignment(&unique_name(), &[(0, Some(&[node]))]),
    ];
    let request = AlterPartitionReassignmentsRequest {
        topics,
        allow_replication_factor_change: false,
        ..default()
    };
    for version in AlterPartitionReassignmentsRequest::VERSIONS {
        let response = client.ask_at(version, &request);
        assert_eq!((response.error_code, response.error_message), (ErrorCode::NONE, None));
        assert_eq!(response.allow_replication_factor_change, version == 0);
        let results = Vec::from_iter(response.responses.iter().flat_map(|it| &it.partitions));
        let expected =
            cases.iter().map(|case| case.2).chain([ErrorCode::UNKNOWN_TOPIC_OR_PARTITION]);
        assert_eq!(
            Vec::from_iter(results.iter().map(|it| it.error_code)),
            Vec::from_iter(expected)
        );
        assert!(results[0].error_message.is_none() && results[4].error_message.is_some());
    }
}

#[test]
fn listing_passes_over_what_does_not_exist() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topics = [client.topic(&[]).name, unique_name()]
        .map(|name| ListPartitionReassignmentsTopics { name, partition_indexes: vec![0, 5, -1] });
    let response =
        client.ask(&ListPartitionReassignmentsRequest { topics: Some(topics.into()), ..default() });
    assert_eq!((response.error_code, response.topics), (ErrorCode::NONE, Vec::new()));
}

#[test]
fn an_election_that_is_not_needed_is_an_error_only_where_the_partition_was_named() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (topic, absent) = (client.topic(&[]), unique_name());
    let unknown = ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;
    for (version, kind) in [(0, 0), (1, 0), (1, 1), (2, 0), (2, 1)] {
        let response =
            client.ask_at(version, &election(kind, &[(&topic.name, &[0, 1]), (&absent, &[0])]));
        assert_eq!(response.error_code, ErrorCode::NONE);
        assert_eq!(election_codes(&response), [ErrorCode::ELECTION_NOT_NEEDED, unknown, unknown]);
    }

    let all = client.ask(&ElectLeadersRequest { topic_partitions: None, ..default() });
    assert!(all.replica_election_results.iter().any(|it| it.topic == topic.name));
    assert_eq!(election_codes(&all), []);
    let strange = client.ask(&election(2, &[(&topic.name, &[0])]));
    assert_eq!(strange.error_code, ErrorCode::INVALID_REQUEST);
    assert_eq!(election_codes(&strange), [ErrorCode::INVALID_REQUEST]);
}

#[test]
fn a_broker_that_is_not_registered_cannot_be_unregistered() {
    let response = Broker::any().connect().ask(&UnregisterBrokerRequest { broker_id: ABSENT_NODE });
    assert_eq!(response.error_code, ErrorCode::BROKER_ID_NOT_REGISTERED);
}

#[test]
fn a_request_may_name_only_so_many_partitions() {
    let node = Node::start(&[]);
    let (mut client, name) = (node.connect(), Str::from("x".repeat(30_000)));
    let topics = vec![reassignment(&name, &vec![(0, None); 100_001])];
    let response = client.ask(&AlterPartitionReassignmentsRequest { topics, ..default() });
    assert_eq!(response.error_code, ErrorCode::POLICY_VIOLATION);
    let response = client.ask(&election(0, &[(&name, &vec![0; 100_001])]));
    assert_eq!(response.error_code, ErrorCode::POLICY_VIOLATION);
}

#[test]
fn a_drain_that_is_only_validated_or_of_no_known_kind_changes_nothing() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    let before = only(client.ask(&DescribeBrokersRequest {}).brokers);
    let request = |drain, validate_only| DrainBrokerRequest {
        broker_id: before.broker_id,
        drain,
        validate_only,
    };
    assert_eq!(client.ask(&request(1, true)).error_code, ErrorCode::NONE);
    assert_eq!(client.ask(&request(3, false)).error_code, ErrorCode::INVALID_REQUEST);
    assert_eq!(only(client.ask(&DescribeBrokersRequest {}).brokers), before);
    assert_eq!(client.ask(&request(1, false)).error_code, ErrorCode::NONE);
    assert_eq!(only(client.ask(&DescribeBrokersRequest {}).brokers).drain, 1);
}
