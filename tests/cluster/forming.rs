//! How nodes become a cluster.

use std::collections::BTreeSet;

use klamm_wire::messages::create_partitions::{CreatePartitionsRequest, CreatePartitionsTopic};
use klamm_wire::messages::metadata::MetadataRequest;

use crate::harness::Role::{Broker, Combined, Controller};
use crate::harness::*;

#[test]
fn one_node_with_a_clusters_settings_is_a_cluster() {
    let mut cluster = Cluster::start(1, &[]);
    let topic = cluster.create("orders", 2, -1, &[]);
    cluster.produce(&topic, 1, &["a", "b"]);

    cluster[1].kill();
    cluster[1].start();
    assert_eq!(cluster.produce(&topic, 1, &["c"]), 2);
    assert_eq!(cluster.values(&topic, 1), ["a", "b", "c"]);
    cluster[1].stop();
}

#[test]
fn voters_wait_for_each_other_and_then_any_takes_admin_requests() {
    let mut cluster = Cluster::plan(&[Combined; 3], &[]);
    for id in [3, 1] {
        cluster[id].launch();
        assert_eq!(cluster[id].http("/readyz"), Some(503));
    }
    // One that is still waiting stops cleanly too.
    cluster[3].stop();
    cluster[3].launch();
    cluster[2].spawn();
    cluster.await_ready();
    cluster.await_voters(&[1, 2, 3]);
    assert_one_cluster(&cluster, &[1, 2, 3]);

    for round in 0..9 {
        administer(&cluster, &format!("topic-{round}"), [0, 1, 2].map(|n| (round + n) % 3 + 1));
    }
    let producers = cluster.brokers().map(|node| node.connect().producer().id);
    assert_eq!(BTreeSet::from_iter(producers).len(), 3, "each node has producer ids of its own");
}

/// Takes a topic through its life, with each step at another node and none of them retried.
fn administer(cluster: &Cluster, name: &str, [first, second, third]: [i32; 3]) {
    let topic = cluster[first].create(&create_request(name, 3, &[]));
    for node in cluster.brokers() {
        let found = node.connect().metadata(name);
        assert_eq!((found.error_code, found.topic_id), (ErrorCode::NONE, topic.id), "{}", node.id);
        let partition = &found.partitions[node.id as usize - 1];
        assert_eq!(sorted(&partition.replica_nodes), [1, 2, 3]);
        let mut leader = cluster[partition.leader_id].connect();
        leader.append_to(&topic, partition.partition_index, &batch(&["first"]));
    }

    cluster[second].connect().set(&topic, "max.message.bytes", "100");
    let large = batch(&[&"x".repeat(200)]);
    wait_until("the leader to apply the setting", || {
        let refusal = cluster[cluster.leader(&topic, 0)].connect().produce(&topic, &large);
        refusal.error_code == ErrorCode::MESSAGE_TOO_LARGE
    });

    let topics = vec![CreatePartitionsTopic { name: name.into(), count: 4, assignments: None }];
    let request = CreatePartitionsRequest { topics, timeout_ms: FOREVER_MS, validate_only: false };
    assert_eq!(only(cluster[third].ask(&request).results).error_code, ErrorCode::NONE);
    for node in cluster.brokers() {
        assert_eq!(node.connect().metadata(name).partitions.len(), 4, "on node {}", node.id);
    }

    cluster[first].connect().delete_topic(&topic);
    wait_until("every node to forget the topic", || {
        cluster.brokers().all(|node| node.partitions(name).is_err())
    });
}

#[test]
fn brokers_and_controllers_find_each_other_through_bootstrap_servers() {
    let mut cluster = Cluster::plan(&[Controller, Controller, Controller, Broker, Broker], &[]);
    cluster.use_bootstrap_servers();
    for id in [5, 4, 2, 3, 1] {
        cluster[id].launch();
    }
    cluster.await_ready();
    assert_one_cluster(&cluster, &[4, 5]);
    cluster.await_quorum("brokers to observe, and controllers to vote", |quorum| {
        ids_of(&quorum.current_voters) == [1, 2, 3] && ids_of(&quorum.observers) == [4, 5]
    });
    let topic = cluster.create("orders", 1, -1, &[]);
    assert_eq!(sorted(&cluster.partitions(&topic)[0].replica_nodes), [4, 5]);
    cluster.produce(&topic, 0, &["a"]);

    // A broker can join, and topics can be made, without one of the servers that it was given.
    let lost = cluster.quorum_leader();
    cluster[lost].kill();
    let late = cluster.add(Broker);
    cluster[late].start();
    let wider = cluster[late].create(&create_request("wider", 1, &[]));
    assert_eq!(sorted(&cluster.partitions(&wider)[0].replica_nodes), [4, 5, 6]);
    assert_one_cluster(&cluster, &[4, 5, 6]);
    assert_eq!(cluster.values(&topic, 0), ["a"]);

    for id in (1..=6).rev().filter(|&id| id != lost) {
        cluster[id].stop();
    }
}

#[test]
fn a_node_comes_back_at_another_address() {
    let mut cluster = Cluster::start(3, &[]);
    let topic = cluster.create_on("orders", &[&[3, 1, 2]], &[]);
    cluster.produce(&topic, 0, &["a"]);

    cluster[3].kill();
    cluster.produce(&topic, 0, &["b"]);
    let old_ports = cluster[3].change_ports();
    // The other two keep the settings that they were started with.
    let voters = cluster.voters_setting();
    cluster[3].set(&voters).start();
    cluster.await_in_sync(&topic);
    assert_one_cluster(&cluster, &[1, 2, 3]);

    // Now nothing is decided or acknowledged unless node 3 is reached at both of its new ports.
    cluster[1].kill();
    let led_by_it = cluster.create_on("returns", &[&[3, 2]], &[("min.insync.replicas", "2")]);
    cluster.produce(&led_by_it, 0, &["c"]);
    assert_eq!(cluster.values(&topic, 0), ["a", "b"]);

    // Node 1's machine is gone for good, and an empty one takes its place elsewhere.
    let more_old_ports = cluster[1].change_ports();
    let voters = cluster.voters_setting();
    cluster[1].wipe();
    cluster[1].set(&voters).start();
    cluster[1].await_ready();
    assert_one_cluster(&cluster, &[1, 2, 3]);
    cluster[2].kill();
    cluster.create_on("refunds", &[&[1, 3]], &[]);
    assert_eq!(cluster.produce(&topic, 0, &["c"]), 2);
    drop((old_ports, more_old_ports));
}

/// Every broker gives the same cluster id, and lists exactly these brokers at their addresses.
#[track_caller]
fn assert_one_cluster(cluster: &Cluster, ids: &[i32]) {
    let expected = BTreeSet::from_iter(ids.iter().map(|&id| (id, cluster[id].address())));
    let cluster_ids = cluster.brokers().map(|node| {
        retry("a node to list every broker", || {
            let metadata = node.ask(&MetadataRequest::default());
            let listed = metadata.brokers.iter();
            let listed = listed.map(|it| (it.node_id, format!("{}:{}", it.host, it.port)));
            if BTreeSet::from_iter(listed) != expected {
                return Err(metadata);
            }
            assert!(ids.contains(&metadata.controller_id), "clients must reach the controller");
            Ok(metadata.cluster_id.unwrap().to_string())
        })
    });
    assert_eq!(BTreeSet::from_iter(cluster_ids).len(), 1);
}
