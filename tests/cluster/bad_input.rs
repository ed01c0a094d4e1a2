//! Mistakes in setting up a cluster. Each is refused with its cause and remedy, and harms nothing.

use std::fs;

use crate::harness::Role::{Broker, Combined};
use crate::harness::*;

#[track_caller]
fn assert_says(complaint: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(complaint.contains(phrase), "expected {phrase:?} in {complaint:?}");
    }
}

/// Starts a node that must give up. Returns its last words.
#[track_caller]
fn refusal(node: &mut Node) -> String {
    node.spawn();
    assert_eq!(node.await_exit().code(), Some(1));
    node.log().split_once("error: ").expect("a complaint").1.into()
}

#[test]
fn a_node_that_does_not_belong_is_refused() {
    let mut cluster = Cluster::start(3, &[]);
    let broker = cluster.add(Broker);
    cluster[broker].start();
    let topic = cluster.create("orders", 4, 3, &[]);
    let writer = Writer::start(&cluster, &topic);
    let state = |cluster: &Cluster| {
        let voters = cluster.await_voters(&[1, 2, 3]).current_voters;
        let directories = Vec::from_iter(voters.iter().map(|voter| voter.replica_directory_id));
        let brokers = cluster.any().ask(&metadata_request("orders", false)).brokers;
        (directories, brokers, cluster.partitions(&topic))
    };
    let before = state(&cluster);

    // An empty node with a voter's id must not pass for that voter with a new disk.
    for (role, taken) in [(Broker, broker), (Combined, 3)] {
        let twin = cluster.add(role);
        let complaint = refusal(cluster[twin].set(&format!("node.id={taken}")));
        assert_says(&complaint, &[&format!("node.id {taken} is in use"), "of its own"]);
    }

    let wild = cluster.add(Broker);
    let complaint = refusal(cluster[wild].set("advertised.listeners=PLAINTEXT://0.0.0.0:9092"));
    assert_says(&complaint, &["0.0.0.0", "no machine's address", "advertised.listeners="]);
    assert!(!cluster[wild].disk(0).exists());

    let mut request = create_request("too-wide", 1, &[]);
    request.topics[0].replication_factor = 5;
    let refused = only(cluster[2].ask(&request).topics);
    assert_eq!(refused.error_code, ErrorCode::INVALID_REPLICATION_FACTOR);
    assert_says(&refused.error_message.unwrap(), &["factor of 5", "has 4", "add brokers"]);
    assert_eq!(cluster[2].partitions("too-wide"), Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION));

    assert_eq!(state(&cluster), before);
    assert_eq!(writer.finish(&cluster), []);
}

#[test]
fn a_directory_of_another_cluster_or_node_is_refused_untouched() {
    let mut other = Cluster::plan(&[Combined, Combined, Combined, Broker], &[]);
    other.start_all();
    let theirs = other.create("theirs", 4, 3, &[]);
    Writer::start(&other, &theirs).finish(&other);
    // After a kill there is a journal to replay, which a refused node must leave alone.
    other.kill_all();

    let mut cluster = Cluster::plan(&[Combined, Combined, Combined, Broker], &[]);
    cluster.start_all();
    let topic = cluster.create("orders", 4, 3, &[]);
    let writer = Writer::start(&cluster, &topic);
    for id in [4, 3] {
        cluster[id].stop();
        for (owner, cause, remedy) in [(id, "cluster", "log.dirs"), (1, "node 1", "node.id=1")] {
            let directory = other[owner].disk(0);
            let files = files_in(&directory);
            let complaint = refusal(cluster[id].set(&format!("log.dirs={}", directory.display())));
            assert_says(&complaint, &[cause, &directory.display().to_string(), remedy]);
            let now = files_in(&directory);
            let changed = files.keys().chain(now.keys());
            let changed = Vec::from_iter(changed.filter(|&path| files.get(path) != now.get(path)));
            assert!(changed.is_empty(), "node {id} changed {changed:?}");
        }
        cluster[id].use_disks(1).start();
        cluster.await_in_sync(&topic);
    }
    writer.finish(&cluster);
}

#[test]
fn a_clone_of_a_running_node_is_refused() {
    let mut cluster = Cluster::plan(&[Combined, Combined, Combined, Broker], &[]);
    cluster.start_all();
    let topic = cluster.create("orders", 4, 3, &[]);
    let writer = Writer::start(&cluster, &topic);

    for original in [4, 3] {
        let clone = cluster.add(cluster[original].role);
        cluster[original].stop();
        let (from, to) = (cluster[original].disk(0), cluster[clone].disk(0));
        for (path, contents) in files_in(&from) {
            let copy = to.join(path.strip_prefix(&from).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::write(copy, contents).unwrap();
        }
        cluster[original].start();
        let before = cluster.await_in_sync(&topic);

        let complaint = refusal(cluster[clone].set(&format!("node.id={original}")));
        assert_says(&complaint, &[&format!("node.id {original} is in use"), "of its own"]);
        writer.await_progress();
        let in_sync = |partitions: Vec<Partition>| partitions.into_iter().map(|it| it.isr_nodes);
        assert!(in_sync(cluster.partitions(&topic)).eq(in_sync(before)));
        assert_eq!(cluster[original].http("/readyz"), Some(200));
    }
    writer.finish(&cluster);
}
