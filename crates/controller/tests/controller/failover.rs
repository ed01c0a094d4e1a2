//! Who leads, and who may, as brokers are fenced, stop and restart.

use klamm_controller::{Duty, FenceCause, Registration};
use klamm_metadata::Record;
use klamm_wire::{ErrorCode as Code, NodeId};

use crate::cluster::log_end;
use crate::{Cluster, registration, sized};

#[test]
fn leadership_follows_replica_order_and_only_a_new_leader_raises_the_epoch() {
    let mut cluster = Cluster::with_partition(&[1, 4, 3, 2]);
    cluster.fence(5);
    assert_eq!(cluster.state().partition_epoch.0, 0);
    cluster.fence(2);
    assert_eq!((&*cluster.sets(), cluster.leader_epoch()), ("leader 1; in sync 1 3 4", 0));
    cluster.fence(1);
    assert_eq!((&*cluster.sets(), cluster.leader_epoch()), ("leader 4; in sync 3 4", 1));
}

#[test]
fn whoever_leaves_below_the_minimum_stays_eligible_until_it_is_met_again() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.fence(3);
    cluster.fence(2);
    assert_eq!(cluster.sets(), "leader 1; in sync 1; eligible 2");
    cluster.fence(1);
    assert_eq!(cluster.sets(), "eligible 1 2");
    cluster.unfence(3);
    assert_eq!(cluster.sets(), "eligible 1 2", "3 has missed committed records");
    cluster.unfence(2);
    assert_eq!(cluster.sets(), "leader 2; in sync 2; eligible 1");
    cluster.propose(&[3]);
    assert_eq!(cluster.sets(), "leader 2; in sync 2 3");
}

#[test]
fn a_restarted_broker_has_to_catch_up_before_it_counts() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.restart_cleanly(3);
    assert_eq!(cluster.sets(), "leader 1; in sync 1 2");
    cluster.restart_cleanly(1);
    assert_eq!(cluster.sets(), "leader 2; in sync 2; eligible 1");
}

#[test]
fn a_leader_that_crashed_yields_to_an_eligible_replica_and_waits_for_one_that_is_down() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.propose(&[2]);
    cluster.fence(2);
    cluster.restart(1);
    assert_eq!(cluster.sets(), "eligible 2; survivors 1");
    cluster.restart_cleanly(2);
    assert_eq!(cluster.sets(), "leader 2; in sync 2; survivors 1");
}

#[test]
fn a_stop_is_clean_only_in_the_epoch_that_was_registered_last() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    let old = cluster.epoch(2);
    cluster.restart(2);
    cluster.propose(&[2]);
    cluster.register(Registration { clean_epoch: Some(old), ..registration(2) });
    assert_eq!(cluster.sets(), "leader 1; in sync 1; survivors 2");
    cluster.restart_cleanly(2);
    assert_eq!(cluster.sets(), "leader 1; in sync 1; survivors 2", "what it lost is still lost");
}

fn after_a_power_cut() -> Cluster {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    for id in [1, 2, 3] {
        cluster.restart(id);
    }
    assert_eq!(cluster.sets(), "survivors 2 3");
    cluster
}

#[test]
fn after_a_power_cut_the_longest_survivor_leads_once_all_have_reported() {
    for (second, third, leader) in [((4, 9), (4, 10), 3), ((5, 1), (4, 10), 2), ((4, 9), (4, 9), 2)]
    {
        let mut cluster = after_a_power_cut();
        let late = cluster.news(log_end(third.0, third.1));
        assert_eq!(cluster.report(1, log_end(9, 99)), Code::INVALID_REQUEST);
        assert_eq!(cluster.report(2, log_end(second.0, second.1)), Code::NONE);
        assert_eq!(cluster.state().leader, None);
        assert_eq!(cluster.send(3, late), Code::NONE);
        let other = 5 - leader;
        assert_eq!(cluster.sets(), format!("leader {leader}; in sync {leader}; survivors {other}"));
        assert_eq!(cluster.state().survivors[0].log_end, None, "its log is about to change");
        assert_eq!(cluster.unclean_elections, []);
    }
}

#[test]
fn a_survivor_whose_records_were_all_deleted_beats_only_a_shorter_log() {
    for (third_end, leader) in [(9, 2), (10, 3), (11, 3)] {
        let mut cluster = after_a_power_cut();
        let emptied = klamm_metadata::LogEnd { epoch: None, offset: klamm_wire::Offset(10) };
        cluster.report(2, klamm_metadata::Finding::LogEnd(emptied));
        cluster.report(3, log_end(4, third_end));
        assert_eq!(cluster.state().leader, Some(NodeId(leader)));
    }
}

#[test]
fn a_survivor_that_crashes_again_is_asked_again() {
    let mut cluster = after_a_power_cut();
    cluster.report(3, log_end(0, 10));
    cluster.restart(3);
    cluster.report(2, log_end(0, 5));
    assert!(cluster.state().awaits_log_end_of(NodeId(3)));
    cluster.report(3, log_end(0, 2));
    assert_eq!(cluster.state().leader, Some(NodeId(2)));
}

#[test]
fn the_longest_survivor_is_waited_for_if_it_goes_down_after_reporting() {
    let mut cluster = after_a_power_cut();
    cluster.report(3, log_end(0, 10));
    cluster.fence(3);
    cluster.report(2, log_end(0, 5));
    assert_eq!(cluster.state().leader, None);
    cluster.unfence(3);
    assert_eq!(cluster.state().leader, Some(NodeId(3)));
}

#[test]
fn a_stopping_broker_keeps_only_what_nobody_else_can_take() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.hand_over(1);
    assert_eq!(cluster.sets(), "leader 2; in sync 2 3");
    cluster.propose(&[1]);
    assert_eq!(cluster.sets(), "leader 2; in sync 2; eligible 3");
    cluster.hand_over(2);
    assert_eq!(cluster.sets(), "leader 2; in sync 2; eligible 3");
    cluster.propose(&[3]);
    assert_eq!(cluster.sets(), "leader 3; in sync 3; eligible 2");
}

#[test]
fn replicas_stay_eligible_under_any_minimum_that_keeps_the_high_watermark_still() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.set("min.insync.replicas", "3");
    cluster.propose(&[]);
    cluster.set("min.insync.replicas", "2");
    assert_eq!(cluster.sets(), "leader 1; in sync 1; eligible 2 3");
    cluster.set("min.insync.replicas", "1");
    assert_eq!(cluster.sets(), "leader 1; in sync 1");
    cluster.set("min.insync.replicas", "3");
    assert_eq!(cluster.sets(), "leader 1; in sync 1", "records were committed without the others");

    cluster.fence(1);
    cluster.set("min.insync.replicas", "1");
    cluster.unfence(1);
    assert_eq!(cluster.sets(), "leader 1; in sync 1");
}

#[test]
fn a_duty_about_an_earlier_life_does_nothing() {
    let mut cluster = Cluster::with_partition(&[1]);
    let old = cluster.epoch(1);
    cluster.restart(1);
    assert!(!cluster.perform(Duty::Fence(NodeId(1), old, FenceCause::Refused)));
}

#[test]
fn fencing_makes_one_record_for_each_topic_and_partitions_go_on_sharing_states() {
    let mut cluster = Cluster::new(3, &[]);
    cluster.create(sized("t", 3000, 3));
    cluster.fence(1);
    assert!(matches!(cluster.records[..], [Record::Broker(_), Record::Partitions { .. }]));
    let mut states: Vec<_> = cluster.partitions("t").map(std::ptr::from_ref).collect();
    states.sort();
    states.dedup();
    assert!(states.len() <= 6, "three brokers have six orders, not {}", states.len());
}
