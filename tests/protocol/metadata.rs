//! What a client learns about the cluster and its topics.

use klamm_wire::messages::describe_cluster::DescribeClusterRequest;
use klamm_wire::messages::describe_topic_partitions::*;
use klamm_wire::messages::metadata::{MetadataRequest, MetadataRequestTopic};

use crate::support::*;

#[test]
fn every_version_names_a_reachable_broker_that_leads_and_controls() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.create_topic(&unique_name(), 2, &[]);
    let port = client.socket.peer_addr().unwrap().port();
    for version in MetadataRequest::VERSIONS {
        let response = client.ask_at(version, &metadata_request(&topic.name, false));
        let node = only(response.brokers);
        assert_eq!((&*node.host, node.port), ("127.0.0.1", port.into()));
        assert_eq!(response.controller_id, if version >= 1 { node.node_id } else { -1 });
        assert_eq!(response.cluster_id.is_some(), version >= 2);

        let described = only(response.topics);
        assert_eq!(described.topic_id, if version >= 10 { topic.id } else { Uuid::ZERO });
        assert_eq!(described.partitions.len(), 2);
        for partition in described.partitions {
            assert_eq!((partition.error_code, partition.leader_id), (default(), node.node_id));
            assert_eq!([partition.replica_nodes, partition.isr_nodes], [[node.node_id]; 2]);
            assert_eq!(partition.leader_epoch >= 0, version >= 7);
        }
    }
}

#[test]
fn null_means_all_topics_and_empty_means_none_except_at_version_0() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let name = Some(client.topic(&[]).name);
    for (version, topics, listed) in
        [(0, Some(vec![]), true), (1, Some(vec![]), false), (1, None, true), (13, None, true)]
    {
        let response = client.ask_at(version, &MetadataRequest { topics, ..default() });
        assert_eq!(response.topics.iter().any(|topic| topic.name == name), listed);
    }
}

#[test]
fn a_deleted_topics_id_stays_unknown_when_its_name_is_back() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let old = client.topic(&[]);
    client.append(&old, &batch(&["old"]));
    client.delete_topic(&old);
    let new = client.create_topic(&old.name, 1, &[]);
    assert_ne!(new.id, old.id);

    let mut by_id = |topic_id| {
        let topics = Some(vec![MetadataRequestTopic { topic_id, name: None }]);
        let topic = only(client.ask(&MetadataRequest { topics, ..default() }).topics);
        (topic.error_code, topic.topic_id, topic.name)
    };
    assert_eq!(by_id(old.id), (ErrorCode::UNKNOWN_TOPIC_ID, old.id, None));
    assert_eq!(by_id(new.id), (ErrorCode::NONE, new.id, Some(new.name.clone())));
    assert_eq!(client.fetch(&old, 0).error_code, ErrorCode::UNKNOWN_TOPIC_ID);
    assert_eq!(client.try_append(&old, &batch(&["x"])), Err(ErrorCode::UNKNOWN_TOPIC_ID));
    assert_eq!(client.append(&new, &batch(&["new"])), 0);
    assert_eq!(client.values(&new), ["new"]);
}

#[test]
fn a_topic_is_created_on_first_mention_if_the_request_allows() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (allowed, forbidden) = (unique_name(), unique_name());
    assert_eq!(client.metadata(&forbidden).error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    let first = only(client.ask(&metadata_request(&allowed, true)).topics);
    assert_eq!(
        (first.error_code, first.partitions.len()),
        (ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, 0)
    );
    let created = wait_for("the topic", || {
        let topic = only(client.ask(&metadata_request(&allowed, true)).topics);
        assert!([0, 3, 5].contains(&topic.error_code.0), "{}", topic.error_code);
        (topic.error_code == ErrorCode::NONE).then_some(topic)
    });
    assert_eq!(created.partitions.len(), 1);
    assert_eq!(client.metadata(&forbidden).error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
}

#[test]
fn a_topic_is_not_created_on_mention_if_the_broker_forbids() {
    let node = Node::start(&["auto.create.topics.enable=false"]);
    let mut client = node.connect();
    let mentioned = only(client.ask(&metadata_request("mentioned", true)).topics);
    assert_eq!(mentioned.error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    client.create_topic("mentioned", 1, &[]);
}

#[test]
fn a_bad_name_is_invalid_wherever_it_is_used() {
    let broker = Broker::any();
    let mut client = broker.connect();
    for name in ["", ".", "..", "a/b", "../up", "a b", "é", "line\nbreak", &"x".repeat(250)] {
        let mentioned = only(client.ask(&metadata_request(name, true)).topics).error_code;
        let created = only(client.ask(&create_request(name, 1, &[])).topics).error_code;
        assert_eq!([mentioned, created], [ErrorCode::INVALID_TOPIC_EXCEPTION; 2], "{name:?}");
    }
    let longest = client.create_topic(&format!("{:x<249}", &*unique_name()), 1, &[]);
    client.append(&longest, &batch(&[&"x".repeat(100_000)]));
    client.delete_topic(&longest);
}

#[test]
fn describe_cluster_agrees_with_metadata() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let metadata = client.ask(&MetadataRequest::default());
    for version in DescribeClusterRequest::VERSIONS {
        let cluster = client.ask_at(version, &DescribeClusterRequest::default());
        assert_eq!(Some(cluster.cluster_id), metadata.cluster_id);
        assert_eq!(cluster.controller_id, metadata.controller_id);
        assert_eq!(only(cluster.brokers).port, metadata.brokers[0].port);
    }
    let of_controllers = client.ask(&DescribeClusterRequest { endpoint_type: 2, ..default() });
    assert_eq!(of_controllers.error_code, ErrorCode::MISMATCHED_ENDPOINT_TYPE);
}

#[test]
fn describe_topic_partitions_pages_through_topics_in_order_of_name() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let mut names = [unique_name(), unique_name()];
    names.sort();
    client.create_topic(&names[0], 3, &[]);
    client.create_topic(&names[1], 2, &[]);
    let mut request = DescribeTopicPartitionsRequest {
        topics: names.iter().rev().map(|name| TopicRequest { name: name.clone() }).collect(),
        response_partition_limit: 2,
        cursor: None,
    };
    let mut pages = Vec::new();
    while pages.is_empty() || request.cursor.is_some() {
        let response = client.ask(&request);
        let partitions = response.topics.iter().flat_map(|topic| {
            let index = names.iter().position(|name| Some(name) == topic.name.as_ref()).unwrap();
            topic.partitions.iter().map(move |partition| (index, partition.partition_index))
        });
        pages.push(partitions.collect::<Vec<_>>());
        request.cursor = response.next_cursor;
    }
    assert_eq!(pages, [vec![(0, 0), (0, 1)], vec![(0, 2), (1, 0)], vec![(1, 1)]]);
}

#[test]
fn each_listener_advertises_its_own_address() {
    let mut node = Node::start(&[
        "listeners=INSIDE://127.0.0.1:0,OUTSIDE://127.0.0.1:0",
        "advertised.listeners=OUTSIDE://outside.example:0",
        "listener.security.protocol.map=INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT",
    ]);
    for (listener, host) in ["127.0.0.1", "outside.example"].into_iter().enumerate() {
        let announced = node.announced_address(listener);
        let port = announced.strip_prefix(&format!("{host}:")).unwrap();
        let mut client = Client::connect(&format!("127.0.0.1:{port}"));
        let address = (host, port.parse().unwrap());
        let broker = only(client.ask(&MetadataRequest::default()).brokers);
        assert_eq!((&*broker.host, broker.port), address);
        let broker = only(client.ask(&DescribeClusterRequest::default()).brokers);
        assert_eq!((&*broker.host, broker.port), address);
        let request = find_coordinator_request(&client.group());
        let coordinator = only(client.ask(&request).coordinators);
        assert_eq!((&*coordinator.host, coordinator.port), address);
    }
}

#[test]
fn an_address_that_no_client_can_reach_is_not_advertised() {
    let node = Node::new(&[
        "listeners=PLAINTEXT://127.0.0.1:0",
        "advertised.listeners=PLAINTEXT://0.0.0.0:9092",
    ]);
    let complaint = node.fail_to_start();
    assert!(
        complaint.contains("advertised.listeners") && complaint.contains("0.0.0.0"),
        "{complaint}"
    );
}
