//! Limits on how fast replicas catch up.

use std::time::{Duration, Instant};

use crate::harness::*;
use crate::replication::stored_offset;

const CATCH_UP: &str = "klamm.catch.up.bytes.per.second";
const BATCHES: i64 = 40;

/// Sets a broker setting for the whole cluster, and waits until every broker has it.
fn set(cluster: &Cluster, name: &str, value: &str) {
    let mut request = edit_request(&Topic::unknown(), Edit::Set, name, value);
    request.resources[0].resource_type = BROKER_RESOURCE;
    request.resources[0].resource_name = default();
    for broker in cluster.brokers() {
        assert_eq!(only(broker.ask(&request).responses).error_code, ErrorCode::NONE);
    }
}

/// Broker 2 is down, and has missed 400 kB of the topic's first partition and none of its second.
fn with_backlog(settings: &[(&str, &str)]) -> (Cluster, Topic) {
    let mut cluster = Cluster::plan(&[Role::Combined, Role::Broker], &[]);
    cluster.start_all();
    let topic = cluster.create_on("orders", &[&[1, 2], &[1, 2]], settings);
    cluster[2].stop();
    for _ in 0..BATCHES {
        cluster.produce_batch(&topic, 0, &batch(&[&"x".repeat(10_000)]));
    }
    (cluster, topic)
}

#[test]
fn the_catch_up_rate_holds_back_only_replicas_that_are_behind_and_changes_live() {
    let (mut cluster, topic) = with_backlog(&[]);
    set(&cluster, CATCH_UP, "0");
    cluster[2].start();
    cluster.await_isr(&topic, 1, &[1, 2]);
    cluster.produce(&topic, 1, &["live"]);
    assert_eq!(stored_offset(&cluster[2], &topic, LATEST), Ok(0));

    let began = Instant::now();
    set(&cluster, CATCH_UP, "200000");
    cluster.await_in_sync(&topic);
    assert!(began.elapsed() > Duration::from_secs(1), "it took only {:?}", began.elapsed());
    assert_eq!(stored_offset(&cluster[2], &topic, LATEST), Ok(BATCHES));
}

#[test]
fn each_of_kafkas_throttles_holds_back_the_replicas_listed_for_it_until_the_list_is_cleared() {
    for (side, replicas) in [("leader", "0:1"), ("follower", "0:2")] {
        let list = format!("{side}.replication.throttled.replicas");
        let (mut cluster, topic) = with_backlog(&[(&list, replicas)]);
        set(&cluster, &format!("{side}.replication.throttled.rate"), "1");
        cluster[2].start();
        cluster.await_isr(&topic, 1, &[1, 2]);
        wait_until("the first batch", || stored_offset(&cluster[2], &topic, LATEST) != Ok(0));
        cluster.produce(&topic, 1, &["live"]);
        assert_eq!(stored_offset(&cluster[2], &topic, LATEST), Ok(1), "on the {side}");

        cluster[1].connect().set(&topic, &list, "");
        cluster.await_in_sync(&topic);
    }
}
