//! Creating, growing and deleting topics, and the other administrative APIs.

use klamm_wire::messages::add_raft_voter::AddRaftVoterRequest;
use klamm_wire::messages::alter_partition_reassignments::AlterPartitionReassignmentsRequest;
use klamm_wire::messages::create_acls::{AclCreation, CreateAclsRequest};
use klamm_wire::messages::create_partitions::*;
use klamm_wire::messages::create_topics::*;
use klamm_wire::messages::delete_acls::{DeleteAclsFilter, DeleteAclsRequest};
use klamm_wire::messages::delete_topics::*;
use klamm_wire::messages::describe_acls::DescribeAclsRequest;
use klamm_wire::messages::describe_log_dirs::*;
use klamm_wire::messages::list_partition_reassignments::ListPartitionReassignmentsRequest;
use klamm_wire::messages::remove_raft_voter::RemoveRaftVoterRequest;

use crate::support::*;

fn grow_request(topic: &Topic, count: i32) -> CreatePartitionsRequest {
    let topics = vec![CreatePartitionsTopic { name: topic.name.clone(), count, assignments: None }];
    CreatePartitionsRequest { topics, timeout_ms: 60_000, validate_only: false }
}

#[test]
fn topics_are_created_and_deleted_at_every_version() {
    let broker = Broker::any();
    let mut client = broker.connect();
    for (create, delete) in CreateTopicsRequest::VERSIONS.zip(DeleteTopicsRequest::VERSIONS) {
        let name = unique_name();
        let created = only(client.ask_at(create, &create_request(&name, -1, &[])).topics);
        assert_eq!((created.error_code, &created.name), (ErrorCode::NONE, &name));
        if create >= 5 {
            assert_eq!((created.num_partitions, created.replication_factor), (1, 1));
        }
        wait_until("the topic", || client.metadata(&name).partitions.len() == 1);

        let request = DeleteTopicsRequest {
            topics: vec![DeleteTopicState { name: Some(name.clone()), ..default() }],
            topic_names: vec![name],
            timeout_ms: 60_000,
        };
        for code in [ErrorCode::NONE, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION] {
            assert_eq!(only(client.ask_at(delete, &request).responses).error_code, code);
        }
    }
}

#[test]
fn each_bad_topic_gets_kafkas_code() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let taken = client.create_topic(&format!("{}.x", unique_name()), 1, &[]).name;
    let sound = || only(create_request(&unique_name(), 1, &[]).topics);
    let with = |name, value| only(create_request(&unique_name(), 1, &[(name, value)]).topics);
    let on_broker_99 =
        vec![CreatableReplicaAssignment { partition_index: 0, broker_ids: vec![99] }];
    let colliding = taken.replace('.', "_").into();
    for (topic, code) in [
        (CreatableTopic { name: taken, ..sound() }, ErrorCode::TOPIC_ALREADY_EXISTS),
        (CreatableTopic { name: colliding, ..sound() }, ErrorCode::INVALID_TOPIC_EXCEPTION),
        (CreatableTopic { num_partitions: 0, ..sound() }, ErrorCode::INVALID_PARTITIONS),
        (CreatableTopic { num_partitions: i32::MAX, ..sound() }, ErrorCode::POLICY_VIOLATION),
        (
            CreatableTopic { replication_factor: 0, ..sound() },
            ErrorCode::INVALID_REPLICATION_FACTOR,
        ),
        (
            CreatableTopic { replication_factor: 2, ..sound() },
            ErrorCode::INVALID_REPLICATION_FACTOR,
        ),
        (
            CreatableTopic { num_partitions: -1, assignments: on_broker_99, ..sound() },
            ErrorCode::INVALID_REPLICA_ASSIGNMENT,
        ),
        (with("no.such.setting", "1"), ErrorCode::INVALID_CONFIG),
        (with("retention.ms", "soon"), ErrorCode::INVALID_CONFIG),
        (with("cleanup.policy", "shred"), ErrorCode::INVALID_CONFIG),
    ] {
        let request = CreateTopicsRequest { topics: vec![topic], ..default() };
        let refused = only(client.ask(&request).topics);
        assert_eq!(refused.error_code, code, "{request:?}");
        assert!(refused.error_message.is_some_and(|message| !message.is_empty()));
    }
}

#[test]
fn validate_only_creates_nothing() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let name = unique_name();
    let request = CreateTopicsRequest { validate_only: true, ..create_request(&name, 3, &[]) };
    let checked = only(client.ask(&request).topics);
    assert_eq!((checked.error_code, checked.num_partitions), (ErrorCode::NONE, 3));
    client.create_topic(&name, 1, &[]);
}

/// Kafka answers before the partitions are ready, so a prompt client meets errors.
#[test]
fn new_partitions_work_as_soon_as_their_creation_is_answered() {
    let node = Node::start(&["num.partitions=4"]);
    let (mut admin, mut producer) = (node.connect(), node.connect());
    for _ in 0..20 {
        let created = only(admin.ask(&create_request(&unique_name(), -1, &[])).topics);
        let topic = Topic { name: created.name, id: created.topic_id };
        producer.append_to(&topic, 3, &batch(&["x"]));
        admin.ask(&grow_request(&topic, 5));
        producer.append_to(&topic, 4, &batch(&["x"]));
    }
}

#[test]
fn a_topic_grows_at_every_version_and_never_shrinks() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    for (count, version) in (2..).zip(CreatePartitionsRequest::VERSIONS) {
        for code in [ErrorCode::NONE, ErrorCode::INVALID_PARTITIONS] {
            let response = client.ask_at(version, &grow_request(&topic, count));
            assert_eq!(only(response.results).error_code, code);
        }
        wait_until("growth", || client.metadata(&topic.name).partitions.len() == count as usize);
    }
    let missing = only(client.ask(&grow_request(&Topic::unknown(), 2)).results);
    assert_eq!(missing.error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
}

#[test]
fn log_dirs_give_each_partitions_size() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (topic, batch) = (client.topic(&[]), batch(&["x"]));
    client.append(&topic, &batch);
    let named = vec![DescribableLogDirTopic { topic: topic.name.clone(), partitions: vec![0] }];
    for version in DescribeLogDirsRequest::VERSIONS {
        for topics in [None, Some(named.clone())] {
            let directory =
                only(client.ask_at(version, &DescribeLogDirsRequest { topics }).results);
            assert!(directory.log_dir.starts_with('/'));
            assert_eq!(directory.usable_bytes > 0, version >= 4);
            let described = directory.topics.into_iter().find(|t| t.name == topic.name).unwrap();
            assert_eq!(only(described.partitions).partition_size, batch.len() as i64);
        }
    }
}

#[test]
fn acl_calls_say_that_there_is_no_authorizer() {
    const ANY: i8 = 1;
    let broker = Broker::any();
    let mut client = broker.connect();
    let creation = AclCreation {
        resource_type: TOPIC_RESOURCE,
        resource_name: unique_name(),
        principal: "User:test".into(),
        host: "*".into(),
        operation: 3,
        permission_type: 3,
        ..default()
    };
    let filter = DeleteAclsFilter {
        resource_type_filter: ANY,
        operation: ANY,
        permission_type: ANY,
        ..default()
    };
    let describe = DescribeAclsRequest {
        resource_type_filter: ANY,
        operation: ANY,
        permission_type: ANY,
        ..default()
    };
    let create = CreateAclsRequest { creations: vec![creation] };
    let delete = DeleteAclsRequest { filters: vec![filter] };
    for version in DescribeAclsRequest::VERSIONS {
        let codes = [
            client.ask_at(version, &describe).error_code,
            only(client.ask_at(version, &create).results).error_code,
            only(client.ask_at(version, &delete).filter_results).error_code,
        ];
        assert_eq!(codes, [ErrorCode::SECURITY_DISABLED; 3]);
    }
}

#[test]
fn no_reassignment_is_under_way() {
    let response = Broker::any().connect().ask(&ListPartitionReassignmentsRequest::default());
    assert_eq!((response.error_code, response.topics), (ErrorCode::NONE, vec![]));
}

#[test]
fn a_voter_must_be_named_in_full() {
    let broker = Broker::any();
    let mut client = broker.connect();
    for (voter_id, voter_directory_id) in [(-1, Uuid(5)), (7, Uuid::ZERO)] {
        let request = RemoveRaftVoterRequest { cluster_id: None, voter_id, voter_directory_id };
        assert_eq!(client.ask(&request).error_code, ErrorCode::INVALID_REQUEST);
        let request = AddRaftVoterRequest {
            cluster_id: None,
            timeout_ms: 60_000,
            voter_id,
            voter_directory_id,
            ..default()
        };
        assert_eq!(client.ask(&request).error_code, ErrorCode::INVALID_REQUEST);
    }
}

#[test]
fn an_empty_reassignment_gets_an_empty_answer() {
    let request =
        AlterPartitionReassignmentsRequest { allow_replication_factor_change: false, ..default() };
    let response = Broker::any().connect().ask(&request);
    assert_eq!((response.error_code, response.responses), (ErrorCode::NONE, vec![]));
    assert!(response.allow_replication_factor_change);
}
