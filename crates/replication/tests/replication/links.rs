//! What a link sends, and when.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use klamm_log::{LogConfig, Origin};
use klamm_records::{BatchBuilder, Compression};
use klamm_replication::{Acks, FetchLink, FetchStep, LinkAction, PendingFetch};
use klamm_wire::messages::fetch::{FetchRequest, FetchResponse};
use klamm_wire::{ErrorCode, Offset};

use crate::cluster::{A, B, C, Cluster};
use crate::host::{Wakes, at, request};

/// B's link to A, driven by hand.
struct Wire {
    cluster: Cluster,
    link: FetchLink,
    wakes: Arc<Wakes>,
}

impl Wire {
    /// Its session is open, and only A and B are in sync.
    fn new(partitions: i32, log: LogConfig) -> Wire {
        let mut cluster = Cluster::of(partitions, log);
        cluster.commit_in_sync(vec![A, B]);
        let link = cluster.host(B).board.poll_new_link(Waker::noop()).unwrap();
        let mut wire = Wire { cluster, link, wakes: Arc::default() };
        assert_eq!(listed(&wire.round()).len(), partitions as usize);
        wire
    }

    fn poll(&mut self) -> LinkAction {
        self.link.poll_action(self.cluster.now.monotonic, &self.wakes.clone().into())
    }

    fn send(&mut self) -> FetchRequest {
        match self.poll() {
            LinkAction::Send(request) => request,
            other => panic!("the link wants {other:?}"),
        }
    }

    /// Sends a request that the leader has nothing for.
    fn park(&mut self) -> PendingFetch {
        let (request, leader, now) = (self.send(), self.cluster.host(A), self.cluster.now);
        let mut fetch = leader.sessions.begin(&request, FetchLink::VERSION, now.monotonic).unwrap();
        assert!(matches!(leader.advance(&mut fetch, now), FetchStep::WaitUntil(_)));
        fetch
    }

    fn finish(&mut self, mut fetch: PendingFetch) {
        let (leader, now) = (self.cluster.host(A), self.cluster.now);
        assert_eq!(leader.advance(&mut fetch, now), FetchStep::Ready);
        self.receive(leader.sessions.finish(fetch, now.monotonic));
    }

    fn receive(&mut self, response: FetchResponse) {
        self.link.handle_response(response, self.cluster.now);
        self.cluster.host(B).write();
    }

    fn round(&mut self) -> FetchRequest {
        let request = self.send();
        self.receive(self.cluster.host(A).fetch(&request, self.cluster.now));
        request
    }

    fn produce(&self, partition: usize) {
        self.cluster.host(A).stage(partition, "x", None, Acks::InSync, self.cluster.now).unwrap();
        self.cluster.host(A).write();
    }

    /// Lets time pass until the link's deadline, and says how much that was.
    fn wait(&mut self) -> Duration {
        let LinkAction::Wait(Some(until)) = self.poll() else { panic!("it has no deadline") };
        let pause = until.since(self.cluster.now.monotonic);
        self.cluster.pass(pause);
        pause
    }
}

fn listed(request: &FetchRequest) -> Vec<(i32, i64)> {
    let partitions = request.topics.iter().flat_map(|topic| &topic.partitions);
    partitions.map(|partition| (partition.partition, partition.fetch_offset)).collect()
}

fn has_news(fetch: &PendingFetch) -> bool {
    fetch.poll_changed(&mut Context::from_waker(Waker::noop())).is_ready()
}

#[test]
fn a_request_lists_only_the_partitions_that_have_moved() {
    let mut wire = Wire::new(100, LogConfig::default());
    wire.produce(42);
    assert_eq!(listed(&wire.round()), []);
    assert_eq!(listed(&wire.round()), [(42, 1)]);
    assert_eq!(listed(&wire.round()), []);
}

#[test]
fn a_response_ends_at_the_first_batch_that_does_not_fit_and_the_next_begins_with_it() {
    let mut wire = Wire::new(3, LogConfig::default());
    let (large, now) = ("x".repeat(1000), wire.cluster.now);
    wire.produce(0);
    wire.cluster.host(A).stage(1, &large, None, Acks::InSync, now).unwrap();
    wire.cluster.host(A).write();
    wire.produce(2);

    for expected in [[1, 0, 0], [1, 1, 0], [1, 1, 1]] {
        let request = FetchRequest { max_bytes: 500, ..wire.send() };
        wire.receive(wire.cluster.host(A).fetch(&request, now));
        let ends = wire.cluster.host(B).replicas.iter().map(|it| it.log().offsets().end.0);
        assert_eq!(Vec::from_iter(ends), expected);
    }
}

#[test]
fn a_follower_is_not_woken_for_a_high_watermark_until_a_consumer_reads_from_it() {
    let mut wire = Wire::new(1, LogConfig::default());
    wire.produce(0);
    wire.round();
    let fetch = wire.park();
    assert_eq!(wire.cluster.replica(A).high_watermark(), Offset(1));
    assert!(!has_news(&fetch));
    wire.cluster.pass(Duration::from_millis(500));
    wire.finish(fetch);
    assert_eq!(wire.cluster.replica(B).high_watermark(), Offset(1));

    wire.cluster.host(B).fetch(&request(vec![at(0, 1)]), wire.cluster.now);
    wire.produce(0);
    wire.round();
    let (request, leader, now) = (wire.send(), wire.cluster.host(A), wire.cluster.now);
    wire.finish(leader.sessions.begin(&request, FetchLink::VERSION, now.monotonic).unwrap());
    assert_eq!(wire.cluster.replica(B).high_watermark(), Offset(2));
    wire.park();
}

#[test]
fn a_replica_that_has_synced_rejoins_without_waiting_for_the_long_poll() {
    let mut wire = Wire::new(2, LogConfig { flush_messages: Some(1), ..Default::default() });
    wire.produce(1);
    wire.round();
    let mut fetch = wire.park();
    assert!(matches!(wire.poll(), LinkAction::Wait(_)));

    let woken = wire.wakes.count();
    wire.cluster.host(B).sync();
    assert_eq!(wire.wakes.count(), woken + 1);
    assert!(matches!(wire.poll(), LinkAction::Hurry));
    assert!(matches!(wire.poll(), LinkAction::Wait(_)), "once is enough");
    fetch.hurry();
    wire.finish(fetch);
    assert_eq!(listed(&wire.send()), [(1, 1)]);
}

#[test]
fn a_partition_that_the_leader_refuses_backs_off_alone() {
    let mut wire = Wire::new(2, LogConfig::default());
    wire.cluster.host(A).replicas[0].resign();
    let mut pauses = Vec::new();
    for _ in 0..4 {
        wire.round();
        let mut fetch = wire.park();
        pauses.push(wire.wait().as_millis());
        assert!(matches!(wire.poll(), LinkAction::Hurry));
        fetch.hurry();
        wire.finish(fetch);
    }
    assert_eq!(pauses, [4, 8, 16, 32]);

    wire.produce(1);
    wire.round();
    assert_eq!(listed(&wire.round()), [(1, 1)]);
}

#[test]
fn a_crowd_that_the_leader_refuses_rests_in_proportion_to_its_size() {
    let mut wire = Wire::new(2000, LogConfig::default());
    wire.cluster.host(A).replicas.iter().for_each(|replica| replica.resign());
    for _ in 0..2 {
        wire.round();
        assert_eq!(wire.wait(), Duration::from_millis(50));
    }
    assert_eq!(listed(&wire.send()).len(), 2000);
}

#[test]
fn after_a_failure_or_a_lost_session_everything_is_listed_again() {
    let mut wire = Wire::new(3, LogConfig::default());
    wire.send();
    wire.link.handle_failure(wire.cluster.now.monotonic);
    wire.wait();
    assert_eq!(listed(&wire.round()).len(), 3);

    wire.send();
    let error_code = ErrorCode::FETCH_SESSION_ID_NOT_FOUND;
    wire.receive(FetchResponse { error_code, ..Default::default() });
    wire.wait();
    assert_eq!(listed(&wire.round()).len(), 3);
    assert_eq!(listed(&wire.round()), []);
}

#[test]
fn a_link_hangs_up_on_a_leader_that_is_silent_or_has_restarted() {
    let mut wire = Wire::new(1, LogConfig::default());
    wire.send();
    assert_eq!(wire.wait(), Duration::from_millis(30_500));
    assert!(matches!(wire.poll(), LinkAction::Disconnect));
    assert!(matches!(wire.poll(), LinkAction::Warn(_)));

    wire.wait();
    wire.send();
    wire.cluster.change_broker(A, |broker| broker.epoch.0 += 1);
    wire.cluster.elect(A, &[A, B]);
    assert!(matches!(wire.poll(), LinkAction::Disconnect));
}

#[test]
fn what_an_answer_from_the_last_epoch_told_is_told_again() {
    let mut wire = Wire::new(1, LogConfig::default());
    wire.produce(0);
    wire.round();
    let outdated = wire.send();
    let response = wire.cluster.host(A).fetch(&outdated, wire.cluster.now);
    wire.cluster.elect(A, &[A, B]);
    wire.receive(response);
    assert_eq!(wire.cluster.replica(B).high_watermark(), Offset(0));

    wire.round();
    assert_eq!(wire.cluster.replica(B).high_watermark(), Offset(1));
}

#[test]
fn a_link_ends_with_its_last_replica() {
    let mut wire = Wire::new(2, LogConfig::default());
    wire.send();
    wire.cluster.elect(C, &[B, C]);
    assert!(matches!(wire.poll(), LinkAction::End));
    assert_eq!(wire.cluster.host(B).board.poll_new_link(Waker::noop()).unwrap().leader(), C);
}

#[test]
fn a_truncation_that_was_put_off_until_after_an_election_is_dropped() {
    let mut wire = Wire::new(1, LogConfig::default());
    wire.cluster.elect(B, &[A, B]);
    wire.cluster.produce("only on B");
    wire.cluster.elect(A, &[A, B]);
    wire.round();
    let LinkAction::Run(truncation) = wire.poll() else { panic!("the logs differ") };

    wire.cluster.elect(B, &[A, B]);
    truncation.run(wire.cluster.now);
    assert_eq!(wire.cluster.stored(B), ["only on B"]);
}

#[test]
fn a_log_that_starts_inside_a_batch_is_copied_and_deletion_waits_for_every_replica() {
    let mut cluster = Cluster::new();
    cluster.elect(A, &[A, B]);
    let mut builder = BatchBuilder::new(Compression::None);
    for value in ["x", "y", "z"] {
        builder.push(cluster.now.wall, None, Some(value.as_bytes()), &[]);
    }
    let leader = cluster.replica(A).clone();
    leader.append(builder.build(), Acks::InSync, Origin::Client, None, cluster.now).unwrap();
    cluster.host(A).write();
    cluster.replicate(&[B]);
    let start = leader.delete_records(Some(Offset(2)), cluster.now).unwrap();
    let low_watermark = || {
        leader.poll_low_watermark(start, &mut Context::from_waker(Waker::noop())).map(Result::ok)
    };

    cluster.replicate(&[B]);
    assert_eq!(low_watermark(), Poll::Pending);
    cluster.replicate(&[C]);
    assert_eq!(low_watermark(), Poll::Ready(Some(start)));
    assert_eq!(cluster.replica(C).log().offsets(), leader.log().offsets());
    assert_eq!(cluster.grant_proposal(), [A, B, C]);
}
