//! Replication, failover and the in-sync set.

use std::time::Duration;

use klamm_log::{LogConfig, SimDisk};
use klamm_metadata::Finding;
use klamm_replication::{Acks, Asker, OffsetQuery};
use klamm_wire::{BrokerEpoch, ErrorCode, LeaderEpoch, Offset};

use crate::cluster::{A, B, C, Cluster, LAG_MAX};

const OK: Option<ErrorCode> = Some(ErrorCode::NONE);
const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_record_is_acknowledged_and_shown_only_once_every_in_sync_replica_has_it() {
    let cluster = Cluster::new();
    let ticket = cluster.produce("x");
    cluster.replicate(&[B]);
    assert_eq!((cluster.reply(A, ticket), cluster.consume().len()), (None, 0));
    // A consumer between the high watermark and the end must not be sent back to the start.
    assert_eq!(cluster.consume_from(1).error_code, ErrorCode::NONE);

    cluster.fetch(C);
    assert_eq!(cluster.reply(A, ticket), None, "C has it, but has not said so");
    cluster.fetch(C);
    assert_eq!(cluster.reply(A, ticket), OK);
    assert_eq!(cluster.consume(), ["x"]);
}

#[test]
fn a_restarted_follower_keeps_what_is_above_its_own_high_watermark() {
    let mut cluster = Cluster::new();
    let ticket = cluster.produce("x");
    for follower in [B, C, B, C] {
        cluster.fetch(follower);
    }
    assert_eq!(cluster.reply(A, ticket), OK);
    assert_eq!(cluster.replica(B).high_watermark(), Offset(0));

    cluster.restart(B, SimDisk::kill);
    cluster.elect(B, &[B, C]);
    cluster.replicate(&[C]);
    assert_eq!(cluster.consume(), ["x"]);
}

#[test]
fn a_deposed_leader_fails_its_producers_and_drops_what_it_alone_had() {
    let mut cluster = Cluster::new();
    cluster.produce("kept");
    cluster.replicate(&[B, C]);
    let orphan = cluster.produce("orphan");

    cluster.elect(B, &[B, C]);
    cluster.produce("successor");
    cluster.replicate(&[C, A]);
    assert_eq!(cluster.stored(A), ["kept", "successor"]);
    assert_eq!(cluster.replica(A).high_watermark(), orphan.end);
    assert_eq!(cluster.reply(A, orphan), Some(ErrorCode::NOT_LEADER_OR_FOLLOWER));

    cluster.elect(A, &[A, B, C]);
    assert_eq!(cluster.reply(A, orphan), Some(ErrorCode::NOT_LEADER_OR_FOLLOWER));
}

#[test]
fn logs_converge_after_failovers_in_quick_succession() {
    let mut cluster = Cluster::new();
    cluster.produce("common");
    cluster.replicate(&[B, C]);
    for (leader, value) in [(A, "a1"), (B, "b1"), (A, "a2"), (B, "b2")] {
        cluster.elect(leader, &[A, B, C]);
        cluster.produce(value);
    }

    let first = cluster.fetch(A).unwrap();
    assert_ne!(first.diverging_epoch.epoch, -1);
    cluster.replicate(&[A, C]);
    for node in [A, B, C] {
        assert_eq!(cluster.stored(node), ["common", "b1", "b2"], "on {node}");
    }
}

#[test]
fn a_diverging_fetch_is_no_evidence_that_the_follower_has_the_records() {
    let mut cluster = Cluster::new();
    cluster.produce("common");
    cluster.replicate(&[B, C]);
    cluster.produce("only on A");
    cluster.elect(B, &[A, B]);
    let ticket = cluster.produce("only on B");

    cluster.fetch(A);
    assert_eq!(cluster.reply(B, ticket), None);
    assert_eq!(cluster.replica(A).high_watermark(), Offset(1));
}

#[test]
fn a_follower_that_lags_leaves_the_set_and_rejoins_when_it_has_caught_up() {
    let mut cluster = Cluster::new();
    cluster.replicate(&[B, C]);
    cluster.pass(10 * LAG_MAX);
    let ticket = cluster.produce("x");
    assert_eq!(cluster.proposal(), None, "an idle partition has no laggards");

    cluster.pass(LAG_MAX + SECOND);
    cluster.replicate(&[B]);
    assert_eq!(cluster.reply(A, ticket), None);
    assert_eq!(cluster.grant_proposal(), [A, B]);
    assert_eq!(cluster.reply(A, ticket), OK);

    cluster.fetch(C);
    assert_eq!(cluster.proposal(), None);
    cluster.replicate(&[C]);
    assert_eq!(cluster.grant_proposal(), [A, B, C]);
}

#[test]
fn a_follower_that_is_always_one_fetch_behind_stays_in_sync() {
    let mut cluster = Cluster::new();
    cluster.produce("x");
    for _ in 0..10 {
        cluster.produce("x");
        for follower in [B, C] {
            cluster.fetch(follower);
        }
        cluster.pass(LAG_MAX / 3);
        assert_eq!(cluster.proposal(), None);
    }
}

#[test]
fn the_high_watermark_waits_for_a_follower_whose_joining_is_unconfirmed() {
    let mut cluster = Cluster::new();
    cluster.elect(A, &[A, B]);
    cluster.replicate(&[B, C]);
    let change = cluster.proposal().unwrap();
    assert_eq!(change.finding, Finding::InSync([B, C].map(|it| (it, Some(BrokerEpoch(5)))).into()));
    assert_eq!(cluster.proposal(), None, "one proposal at a time");

    let ticket = cluster.produce("x");
    cluster.replicate(&[B]);
    assert_eq!(cluster.reply(A, ticket), None);
    cluster.commit_in_sync(vec![A, B]);
    assert_eq!(cluster.reply(A, ticket), OK);
}

#[test]
fn a_new_leader_admits_nobody_who_lacks_what_its_predecessor_committed() {
    let mut cluster = Cluster::new();
    cluster.elect(A, &[A, B]);
    let ticket = cluster.produce("x");
    cluster.fetch(B);
    cluster.elect(B, &[A, B]);
    assert_eq!(cluster.replica(B).high_watermark(), ticket.base);

    cluster.fetch(C);
    assert_eq!(cluster.proposal(), None);
}

#[test]
fn with_too_few_in_sync_nothing_is_committed() {
    let mut cluster = Cluster::new();
    let ticket = cluster.produce("x");
    cluster.pass(LAG_MAX + SECOND);
    assert_eq!(cluster.grant_proposal(), [A]);

    assert_eq!(cluster.reply(A, ticket), Some(ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND));
    assert_eq!(cluster.try_produce("y", None, Acks::InSync), Err(ErrorCode::NOT_ENOUGH_REPLICAS));
    assert!(cluster.try_produce("z", None, Acks::Leader).is_ok());
    assert_eq!(cluster.consume().len(), 0);

    cluster.replicate(&[C]);
    cluster.grant_proposal();
    assert_eq!(cluster.consume(), ["x", "z"]);
}

#[test]
fn a_first_batch_that_found_too_few_in_sync_is_not_overtaken_by_the_second() {
    let mut cluster = Cluster::new();
    cluster.elect(A, &[A]);
    assert_eq!(
        cluster.try_produce("x", Some(0), Acks::InSync),
        Err(ErrorCode::NOT_ENOUGH_REPLICAS)
    );
    cluster.replicate(&[B]);
    cluster.grant_proposal();

    let second = cluster.try_produce("y", Some(1), Acks::InSync);
    assert_eq!(second, Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER));
    cluster.try_produce("x", Some(0), Acks::InSync).unwrap();
    cluster.try_produce("y", Some(1), Acks::InSync).unwrap();
    assert_eq!(cluster.stored(A), ["x", "y"]);
}

#[test]
fn a_new_leader_gives_no_latest_offset_until_it_cannot_be_lower_than_the_last() {
    let mut cluster = Cluster::new();
    cluster.produce("x");
    for follower in [B, C, B, C] {
        cluster.fetch(follower);
    }
    cluster.elect(B, &[B, C]);
    let latest = |epoch| {
        let found = cluster.replica(B).find_offset(OffsetQuery::Latest, Asker::Consumer, epoch);
        found.map(|found| found.unwrap().offset).map_err(|error| error.code())
    };
    assert_eq!(latest(None), Err(ErrorCode::OFFSET_NOT_AVAILABLE));

    cluster.fetch(C);
    assert_eq!(latest(Some(LeaderEpoch(2))), Ok(Offset(1)));
    assert_eq!(latest(Some(LeaderEpoch(1))), Err(ErrorCode::FENCED_LEADER_EPOCH));
    assert_eq!(latest(Some(LeaderEpoch(3))), Err(ErrorCode::UNKNOWN_LEADER_EPOCH));
}

#[test]
fn a_resend_to_a_new_leader_is_recognised_and_waits_like_the_original() {
    let mut cluster = Cluster::new();
    let original = cluster.try_produce("x", Some(0), Acks::InSync).unwrap();
    cluster.fetch(B);
    cluster.elect(B, &[B, C]);

    let resend = cluster.try_produce("x", Some(0), Acks::InSync).unwrap();
    assert_eq!((resend.base, cluster.reply(B, resend)), (original.base, None));
    cluster.replicate(&[C]);
    assert_eq!(cluster.reply(B, resend), OK);
    assert_eq!(cluster.consume(), ["x"]);
}

#[test]
fn followers_adopt_the_log_start_and_one_that_is_left_behind_starts_again() {
    let mut cluster = Cluster::new();
    cluster.elect(A, &[A, B]);
    for value in ["w", "x", "y"] {
        cluster.produce(value);
    }
    cluster.replicate(&[B]);
    assert_eq!(cluster.replica(A).delete_records(Some(Offset(2)), cluster.now).unwrap(), Offset(2));

    cluster.replicate(&[B, C]);
    for node in [A, B, C] {
        assert_eq!(cluster.stored(node), ["y"], "on {node}");
    }
    assert_eq!(cluster.grant_proposal(), [A, B, C]);
}

#[test]
fn with_a_flush_for_each_message_an_acknowledged_record_survives_losing_power_everywhere() {
    let mut cluster = Cluster::of(1, LogConfig { flush_messages: Some(1), ..Default::default() });
    let ticket = cluster.produce("x");
    for follower in [B, C] {
        cluster.fetch(follower);
        assert_eq!(cluster.fetch(follower), None, "it has not synced");
        cluster.host(follower).sync();
        cluster.fetch(follower);
    }
    assert_eq!(cluster.reply(A, ticket), None, "the leader has not synced");
    cluster.host(A).sync();
    assert_eq!(cluster.reply(A, ticket), OK);

    for node in [A, B, C] {
        cluster.restart(node, SimDisk::lose_power);
        assert_eq!(cluster.stored(node), ["x"], "on {node}");
    }
}
