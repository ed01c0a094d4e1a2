//! `drain`, `remove`, `moves` and `topic alter -r`.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::column;
use crate::harness::*;
use crate::moving::{NO_COPYING, plan_brokers};

fn start_brokers(count: usize, settings: &[&str]) -> Cluster {
    let mut cluster = plan_brokers(count, settings);
    cluster.start_all();
    cluster
}

fn holds(cluster: &Cluster, topic: &Topic, node: i32) -> bool {
    cluster.partitions(topic).iter().any(|it| it.replica_nodes.contains(&node))
}

#[test]
fn a_drain_shows_its_progress_outlasts_its_command_and_can_be_undone() {
    let cluster = start_brokers(3, &[NO_COPYING]);
    let topic = cluster.create_on("t", &[&[4, 2]], &[]);
    let value = "x".repeat(10_000);
    for _ in 0..40 {
        cluster.produce(&topic, 0, &[&value]);
    }

    let mut draining = cluster.spawn("cluster drain 4");
    assert_eq!(draining.await_note("1 move"), "1 move, 393.4 KiB left, time remaining unknown");
    kill_process(Pid::from_child(&draining.0), Signal::INT).unwrap();
    draining.wait().fails("carry on in the cluster");
    let moves = &cluster.json("cluster moves")["moves"];
    assert_eq!((column(moves, "from"), column(moves, "to")), (json!([[2, 4]]), json!([[3, 2]])));
    assert!(cluster.run("topic describe t").success().contains("moving to 3,2"));
    assert!(!holds(&cluster, &cluster.create("new", 6, 2, &[]), 4));
    cluster.run("cluster moves --cancel --yes").fails("`klamm cluster drain 4 --undo`");

    cluster.run("cluster drain 4 --undo").success();
    cluster.await_replicas(&topic, &[4, 2]);
    assert_eq!(cluster.run("cluster moves").success(), "Nothing is moving.\n");
    assert!(holds(&cluster, &cluster.create("newer", 6, 2, &[]), 4));

    assert_eq!(cluster.json("cluster drain 4 --no-wait")["drain"], "replicas");
    cluster.limit_copying(10_000);
    let mut attached = cluster.spawn("cluster drain 4");
    attached.await_note("KiB left, about ");
    cluster.resume_copying();
    assert!(attached.wait().success().starts_with("Node 4 holds no replica."));
    cluster.await_replicas(&topic, &[3, 2]);
    assert_eq!(cluster.values(&topic, 0), vec![value; 40]);
}

#[test]
fn a_dead_node_is_drained_and_removed() {
    let mut cluster = start_brokers(3, &[]);
    let topic = cluster.create("t", 3, 2, &[]);
    let full = cluster.create("full", 1, 3, &[]);
    for index in 0..3 {
        cluster.produce(&topic, index, &["kept"]);
    }
    cluster.run("cluster drain 9").fails("BROKER_ID_NOT_REGISTERED");
    cluster.run("cluster drain 4").fails("topic full has a replication factor of 3");
    cluster.any().connect().delete_topic(&full);
    cluster.run("cluster remove 4 --yes").fails("first run `klamm cluster drain 4`");

    cluster[4].kill();
    let drained = cluster.json("cluster drain 4");
    assert_eq!(drained, json!({ "node": 4, "drain": "replicas", "leaders": 0, "replicas": 0 }));
    for (index, partition) in (0..).zip(cluster.await_in_sync(&topic)) {
        assert_eq!(sorted(&partition.replica_nodes), [2, 3]);
        assert_eq!(cluster.values(&topic, index), ["kept"]);
    }

    // The drain outlasts a restart, and only a node that has stopped is removed.
    cluster[4].start();
    assert_eq!(
        column(&cluster.json("cluster status")["nodes"], "drain"),
        json!([null, null, null, "replicas"])
    );
    cluster.run("cluster remove 4 --yes").fails("stop it first");
    cluster[4].stop();
    cluster.await_status("node 4 to be down", |it| it["nodes"][3]["state"] == "down");
    cluster.run("cluster remove 4").fails("pass --yes");
    assert_eq!(cluster.run("cluster remove 4 --yes").success(), "Removed node 4.\n");
    let status = cluster.await_status("health", |it| it["healthy"] == true);
    assert_eq!(column(&status["nodes"], "id"), json!([1, 2, 3]));
}

#[test]
fn a_drain_of_leaders_moves_no_data_and_leadership_returns_when_it_is_undone() {
    let cluster = start_brokers(2, &["leader.imbalance.check.interval.seconds=1"]);
    let topic = cluster.create_on("t", &[&[2, 3], &[3, 2]], &[]);
    let lone = cluster.create_on("lone", &[&[2]], &[]);
    let drained = cluster.run("cluster drain 2 --leaders-only").success();
    assert!(drained.starts_with("Node 2 still leads 1 partition, "), "{drained}");
    assert_eq!(cluster.await_replicas(&topic, &[2, 3]).leader_id, 3);
    assert_eq!(cluster.await_replicas(&lone, &[2]).leader_id, 2);
    assert!(!holds(&cluster, &cluster.create("new", 4, 1, &[]), 2));

    cluster.run("cluster drain 2 --undo").success();
    cluster.await_partition(&topic, 0, "node 2 to lead", |it| it.leader_id == 2);
}

#[test]
fn a_topics_replicas_go_up_and_down_and_a_change_can_be_cancelled() {
    let cluster = start_brokers(3, &[NO_COPYING]);
    let topic = cluster.create("t", 3, 1, &[]);
    for index in 0..3 {
        cluster.produce(&topic, index, &["kept"]);
    }
    let counts =
        || Vec::from_iter(cluster.await_in_sync(&topic).iter().map(|it| it.replica_nodes.len()));
    cluster.run("topic alter t -r 4").fails("INVALID_REPLICATION_FACTOR");

    let begun = cluster.run("topic alter t -r 3 --no-wait");
    assert!(begun.stderr.contains("`klamm cluster moves --cancel --topic=t`"), "{begun:?}");
    assert_eq!(begun.success(), "Topic \"t\" will have 3 replicas.\n");
    assert_eq!(column(&cluster.json("cluster moves")["moves"], "partition"), json!([0, 1, 2]));
    assert_eq!(cluster.json("cluster status")["healthy"], true);
    cluster.run("cluster moves --cancel").fails("pass --yes");
    assert_eq!(cluster.json("cluster moves --cancel --topic=t --yes"), json!({ "cancelled": 3 }));
    assert_eq!(counts(), [1; 3]);

    let mut altering = cluster.spawn("topic alter t -r 3");
    altering.await_note("3 moves, ");
    let mut watching = cluster.spawn("cluster moves --watch");
    watching.await_note("3 moves, ");
    cluster.resume_copying();
    assert_eq!(altering.wait().success(), "Topic \"t\" has 3 replicas.\n");
    assert_eq!(watching.wait().success(), "Nothing is moving.\n");
    assert_eq!(counts(), [3; 3]);

    cluster.run("topic alter t -r 2").fails("will not reduce topic \"t\" to 2 replicas on cluster");
    assert_eq!(cluster.json("topic alter t -r 2 --yes")["replicas"], 2);
    assert_eq!(counts(), [2; 3]);
    for index in 0..3 {
        assert_eq!(cluster.values(&topic, index), ["kept"]);
    }
}
