//! Who joins the in-sync set, and when the leader is asked about it.

use std::task::Waker;
use std::time::Duration;

use klamm_log::SimDisk;
use klamm_metadata::{Broker, Finding};
use klamm_replication::{Acks, Asker, OffsetQuery};
use klamm_wire::messages::fetch::{FetchRequest, ReplicaState};
use klamm_wire::{BrokerEpoch, ErrorCode, NodeId, Offset};

use crate::cluster::{A, B, C, Cluster, LAG_MAX};
use crate::host::{at, request};

const SECOND: Duration = Duration::from_secs(1);

/// One record is on all three, and then the controller takes C out of the set.
fn without_c() -> Cluster {
    let mut cluster = Cluster::new();
    cluster.produce("x");
    cluster.replicate(&[B, C]);
    cluster.commit_in_sync(vec![A, B]);
    cluster
}

/// A fetch that `node` sent at some earlier time.
fn deliver_late(cluster: &Cluster, node: NodeId, replica_epoch: i64, offset: i64) {
    let replica_state = ReplicaState { replica_id: node.0, replica_epoch };
    let late = FetchRequest { replica_state, ..request(vec![at(0, offset)]) };
    cluster.host(A).fetch(&late, cluster.now);
}

#[test]
fn a_follower_that_was_put_out_must_speak_again_before_it_is_proposed() {
    let mut cluster = without_c();
    assert_eq!(cluster.proposal(), None);
    cluster.fetch(C);
    assert_eq!(cluster.grant_proposal(), [A, B, C]);
}

#[test]
fn a_follower_whose_broker_cannot_serve_is_proposed_once_it_can_though_nothing_is_written() {
    let faults: [fn(&mut Broker); 3] =
        [|it| it.fenced = true, |it| it.stopping = true, |it| it.directories.clear()];
    for fault in faults {
        let (mut cluster, mut healthy) = (without_c(), Broker::default());
        cluster.change_broker(C, |broker| {
            healthy = broker.clone();
            fault(broker);
        });
        for _ in 0..20 {
            cluster.pass(SECOND);
            cluster.fetch(C);
            assert_eq!(cluster.proposal(), None);
        }

        cluster.change_broker(C, |broker| *broker = healthy);
        cluster.pass(5 * SECOND);
        cluster.fetch(C);
        assert_eq!(cluster.grant_proposal(), [A, B, C]);
    }
}

#[test]
fn a_fetch_from_before_a_restart_does_not_vouch_for_the_log_after_it() {
    let mut cluster = without_c();
    cluster.restart(C, SimDisk::lose_power);
    deliver_late(&cluster, C, 5, 1);
    assert_eq!(cluster.proposal(), None);

    cluster.commit_in_sync(vec![A, B]);
    cluster.replicate(&[C]);
    let followers = vec![(B, Some(BrokerEpoch(5))), (C, Some(BrokerEpoch(6)))];
    assert_eq!(cluster.proposal().unwrap().finding, Finding::InSync(followers));
    assert_eq!(cluster.stored(C), ["x"]);
}

#[test]
fn a_fetch_that_was_overtaken_takes_no_progress_back() {
    let cluster = Cluster::new();
    let ticket = cluster.produce("x");
    cluster.replicate(&[B]);
    deliver_late(&cluster, B, 5, 0);
    cluster.replicate(&[C]);
    assert_eq!(cluster.reply(A, ticket), Some(ErrorCode::NONE));
}

#[test]
fn a_follower_that_was_left_out_of_a_granted_change_is_proposed_again_after_a_pause() {
    let mut cluster = without_c();
    cluster.fetch(C);
    cluster.proposal().unwrap();
    cluster.commit_in_sync(vec![A, B]);
    cluster.replicate(&[C]);
    assert_eq!(cluster.proposal(), None);

    cluster.pass(SECOND);
    cluster.fetch(C);
    assert_eq!(cluster.grant_proposal(), [A, B, C]);
}

#[test]
fn only_a_partition_with_records_outstanding_is_ever_checked_for_lag() {
    let mut cluster = Cluster::new();
    cluster.replicate(&[B, C]);
    cluster.pass(LAG_MAX);
    let board = cluster.host(A).board.clone();
    assert_eq!(board.poll_proposals(cluster.now.monotonic, Waker::noop()), []);
    assert_eq!(board.poll_deadline(), None);

    cluster.produce("x");
    assert_eq!(board.poll_deadline(), Some(cluster.now.monotonic + LAG_MAX));
}

#[test]
fn a_new_epoch_under_the_same_leader_fails_no_producer_and_hides_no_offset() {
    let mut cluster = Cluster::new();
    let ticket = cluster.produce("x");
    cluster.elect(A, &[A, B, C]);
    let latest = cluster.replica(A).find_offset(OffsetQuery::Latest, Asker::Consumer, None);
    assert_eq!(latest.unwrap().unwrap().offset, Offset(0));

    cluster.replicate(&[B, C]);
    assert_eq!(cluster.reply(A, ticket), Some(ErrorCode::NONE));
}

#[test]
fn a_leader_that_missed_an_epoch_fails_its_producers() {
    let mut cluster = Cluster::new();
    let ticket = cluster.produce("x");
    cluster.partition.leader_epoch.0 += 1;
    cluster.elect(A, &[A, B, C]);
    assert_eq!(cluster.reply(A, ticket), Some(ErrorCode::NOT_LEADER_OR_FOLLOWER));
}

#[test]
fn a_first_batch_that_came_before_the_election_is_not_overtaken_by_the_second() {
    let mut cluster = Cluster::new();
    cluster.host(B).stage(0, "x", Some(0), Acks::InSync, cluster.now).unwrap_err();
    cluster.elect(B, &[A, B, C]);
    let second = cluster.try_produce("y", Some(1), Acks::InSync);
    assert_eq!(second, Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER));
}
