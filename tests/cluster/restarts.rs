//! Nodes that stop and start again, one at a time or all at once.

use rustix::process::Signal;

use crate::harness::Role::{Broker, Controller};
use crate::harness::*;

#[test]
fn a_rolling_restart_fails_no_write() {
    let mut cluster = Cluster::start(3, &[]);
    let topic = cluster.create("orders", 6, 3, &[]);
    let reader = Member::of(&"readers".into());
    let writer = Writer::start(&cluster, &topic);

    for (offset, id) in (0..).zip([1, 2, 3, 3, 2, 1]) {
        cluster.commit(&reader, &topic, offset);
        cluster[id].stop();
        writer.await_progress();
        assert_eq!(cluster.committed(&reader.group, &topic), offset);
        cluster[id].spawn();
        // An operator waits for this and nothing else.
        cluster[id].await_ready();
    }
    // Clients were sent elsewhere, but no partition lacked a leader or enough replicas.
    let mut errors = writer.finish(&cluster);
    errors.retain(|&code| code != ErrorCode::NOT_LEADER_OR_FOLLOWER);
    assert_eq!(errors, []);
}

#[test]
fn nothing_is_lost_when_every_node_goes_at_once() {
    let mut cluster = Cluster::start(3, &[]);
    let topic = cluster.create("orders", 6, 3, &[]);
    let lone = cluster.create("lone", 3, 1, &[]);
    let reader = Member::of(&"readers".into());
    let writers = [&topic, &lone].map(|topic| Writer::start(&cluster, topic));

    let stop_all = |cluster: &mut Cluster| {
        cluster.nodes().for_each(|node| node.signal(Signal::TERM));
        for id in 1..=3 {
            assert_eq!(cluster[id].await_exit().code(), Some(0), "node {id}'s exit status");
        }
    };
    for (offset, end) in (0..).zip([Cluster::kill_all, stop_all, Cluster::kill_all]) {
        cluster.commit(&reader, &topic, offset);
        end(&mut cluster);
        cluster.start_all();
        writers.iter().for_each(Writer::await_progress);
        assert_eq!(cluster.committed(&reader.group, &topic), offset);
        cluster.await_in_sync(&topic);
    }
    for writer in writers {
        writer.finish(&cluster);
    }
}

#[test]
fn a_restarted_node_is_ready_only_once_it_is_back_in_sync() {
    // The leader keeps its partition while it is frozen.
    let never = format!("broker.session.timeout.ms={FOREVER_MS}");
    let mut cluster = Cluster::plan(&[Controller, Broker, Broker], &[&never]);
    cluster.start_all();
    let topic = cluster.create_on("orders", &[&[2, 3]], &[]);
    cluster[3].stop();
    cluster.produce(&topic, 0, &["missed"]);

    cluster[2].freeze();
    cluster[3].start();
    for _ in 0..20 {
        assert_eq!([cluster[3].http("/healthz"), cluster[3].http("/readyz")], [200, 503].map(Some));
        assert_eq!(cluster.partitions(&topic)[0].isr_nodes, [2]);
        std::thread::sleep(std::time::Duration::from_millis(25));
    }
    cluster[2].thaw();
    cluster[3].await_ready();
    assert_eq!(sorted(&cluster[3].partitions("orders").unwrap()[0].isr_nodes), [2, 3]);
}

#[test]
fn a_node_that_missed_the_end_of_a_topic_keeps_none_of_its_records() {
    let mut cluster =
        Cluster::plan(&[Controller, Broker, Broker], &["klamm.deleted.topic.retention.ms=0"]);
    cluster.start_all();
    let topics = ["gone", "reused"].map(|name| cluster.create_on(name, &[&[3, 2]], &[]));
    for topic in &topics {
        cluster.produce(topic, 0, &["old", "older"]);
    }
    cluster[3].stop();
    assert!(cluster[3].disk(0).join("gone-0").exists());
    for topic in &topics {
        cluster[2].connect().delete_topic(topic);
    }
    let reused = cluster.create_on("reused", &[&[2, 3]], &[]);
    cluster.produce(&reused, 0, &["new"]);

    cluster[3].start();
    cluster.await_in_sync(&reused);
    cluster[2].stop();
    assert_eq!(cluster.values(&reused, 0), ["new"]);
    wait_until("the deleted replica to go", || !cluster[3].disk(0).join("gone-0").exists());
}
