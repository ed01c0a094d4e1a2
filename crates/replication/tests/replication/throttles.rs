//! How fast replicas that are behind are copied.

use std::sync::Arc;
use std::time::Duration;

use klamm_log::{LogConfig, SimDisk};
use klamm_metadata::settings::ThrottledReplicas;
use klamm_replication::{Acks, Lane, ReplicaConfig};
use klamm_wire::NodeId;

use crate::cluster::{A, B, C, Cluster};

const CATCH_UP: &str = "klamm.catch.up.bytes.per.second";
const STEP: Duration = Duration::from_millis(10);

/// Appends a batch of a little over 1,000 bytes.
fn produce(cluster: &Cluster, partition: usize) {
    let value = "x".repeat(950);
    cluster.host(A).stage(partition, &value, None, Acks::Leader, cluster.now).unwrap();
    cluster.host(A).write();
}

/// A is alone in sync, and has 100 kB in the first partition that the others lack.
fn with_backlog(partitions: i32) -> Cluster {
    let mut cluster = Cluster::of(partitions, LogConfig::default());
    cluster.partition.min_in_sync = 1;
    cluster.commit_in_sync(vec![A]);
    (0..100).for_each(|_| produce(&cluster, 0));
    cluster
}

fn has_all(cluster: &Cluster, node: NodeId) -> bool {
    cluster.replica(node).log().offsets() == cluster.replica(A).log().offsets()
}

/// The whole seconds until each of `followers` has had everything, while `traffic` goes on.
fn seconds_to_copy(cluster: &mut Cluster, followers: &[NodeId], traffic: fn(&Cluster)) -> Vec<u64> {
    let (began, mut done) = (cluster.now.monotonic, vec![None; followers.len()]);
    while done.contains(&None) {
        let seconds = cluster.now.monotonic.since(began).as_secs_f64().round() as u64;
        assert!(seconds < 60, "the copying does not end: {done:?}");
        traffic(cluster);
        for (&follower, done) in followers.iter().zip(&mut done) {
            cluster.fetch(follower);
            *done = done.or(has_all(cluster, follower).then_some(seconds));
        }
        cluster.pass(STEP);
    }
    done.into_iter().flatten().collect()
}

#[test]
fn either_end_holds_a_copy_to_its_catch_up_rate() {
    for node in [A, B] {
        let mut cluster = with_backlog(1);
        cluster.set(node, CATCH_UP, "20000");
        assert_eq!(seconds_to_copy(&mut cluster, &[B], |_| {}), [5], "limited on {node}");
    }
}

#[test]
fn a_follower_that_had_everything_just_before_it_restarted_is_throttled_too() {
    let mut cluster = Cluster::new();
    cluster.partition.min_in_sync = 1;
    cluster.change_broker(B, |broker| broker.stopping = true);
    cluster.commit_in_sync(vec![A]);
    cluster.fetch(B);
    (0..100).for_each(|_| produce(&cluster, 0));

    cluster.restart(B, SimDisk::kill);
    cluster.commit_in_sync(vec![A]);
    cluster.set(A, CATCH_UP, "20000");
    assert_eq!(seconds_to_copy(&mut cluster, &[B], |_| {}), [5]);
}

#[test]
fn followers_share_their_leaders_rate_evenly() {
    let mut cluster = with_backlog(1);
    cluster.set(A, CATCH_UP, "20000");
    let seconds = seconds_to_copy(&mut cluster, &[B, C], |_| {});
    assert!(seconds.iter().all(|seconds| (9..=10).contains(seconds)), "{seconds:?}");
}

#[test]
fn a_backlog_shrinks_at_the_rate_though_the_partition_takes_five_times_that() {
    for node in [A, B] {
        let mut cluster = with_backlog(1);
        cluster.set(node, CATCH_UP, "20000");
        let seconds = seconds_to_copy(&mut cluster, &[B], |cluster| produce(cluster, 0));
        assert!((4..=6).contains(&seconds[0]), "{seconds:?} when limited on {node}");
        cluster.replicate(&[B]);
        assert_eq!(cluster.grant_proposal(), [A, B]);
    }
}

#[test]
fn kafkas_throttles_apply_to_the_replicas_that_their_topics_list() {
    let listed = |node| ThrottledReplicas::Listed([(0, node)].into());
    let config = Arc::new(ReplicaConfig {
        throttled_leaders: listed(A),
        throttled_followers: listed(B),
        ..Default::default()
    });
    let (leader, follower) =
        ("leader.replication.throttled.rate", "follower.replication.throttled.rate");
    for (setting, node, copier, seconds) in
        [(leader, A, C, 5), (follower, B, B, 5), (follower, C, C, 0), (follower, A, B, 0)]
    {
        let mut cluster = with_backlog(1);
        [A, B, C].iter().for_each(|&node| cluster.replica(node).set_config(config.clone()));
        cluster.set(node, setting, "20000");
        assert_eq!(seconds_to_copy(&mut cluster, &[copier], |_| {}), [seconds], "{setting} {node}");
    }
}

#[test]
fn a_rate_of_nothing_stops_only_the_replicas_that_are_behind_and_only_until_it_is_lifted() {
    let mut cluster = with_backlog(2);
    for node in [A, B] {
        cluster.set(node, CATCH_UP, "0");
    }
    cluster.replicate(&[B]);
    assert_eq!(cluster.stored(B).len(), 0);
    assert_eq!(cluster.proposal().unwrap().partition.index, 1);
    produce(&cluster, 1);
    cluster.fetch(B);
    assert_eq!(cluster.host(B).replicas[1].log().offsets().end.0, 1);

    for node in [A, B] {
        cluster.set(node, CATCH_UP, "-1");
    }
    assert_eq!(seconds_to_copy(&mut cluster, &[B], |_| {}), [0]);
}

#[test]
fn a_backlog_travels_apart_from_live_records() {
    let (cluster, mut carried) = (with_backlog(2), Vec::new());
    for _ in 0..2 {
        cluster.host(B).follow(cluster.now, |link, request| {
            let response = cluster.host(A).fetch(request, cluster.now);
            let answers = response.responses.iter().flat_map(|topic| &topic.partitions);
            let full = answers.filter(|it| it.records.as_ref().is_some_and(|it| it.size() > 0));
            carried.extend(full.map(|answer| (link.lane(), answer.partition_index)));
            response
        });
        produce(&cluster, 1);
    }
    assert_eq!(carried, [(Lane::Live, 1), (Lane::CatchUp, 0)]);
}
