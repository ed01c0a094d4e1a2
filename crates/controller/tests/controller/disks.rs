//! Directories that fail, are wiped or are moved between, and damaged logs.

use klamm_controller::MoveDirectories;
use klamm_metadata::Finding;
use klamm_wire::{ErrorCode as Code, NodeId, Uuid};

use crate::cluster::log_end;
use crate::{Cluster, sized};

impl Cluster {
    fn directory(&self, id: i32) -> u128 {
        self.state().directory_on(NodeId(id)).unwrap().0
    }

    fn move_to(&mut self, id: i32, directory: u128) -> Code {
        let moves = vec![(self.id(), Uuid(directory))];
        let result = self.ask(MoveDirectories { broker: NodeId(id), moves }).remove(0);
        self.verdict(result)
    }
}

#[test]
fn a_failed_disk_takes_down_only_its_own_replicas_which_start_afresh_on_another() {
    let mut cluster = Cluster::new(3, &[]);
    cluster.restart_on(1, &[10, 11]);
    let before = cluster.create(sized("t", 12, 3));
    cluster.fail_directory(1, 10);
    for ((_, before), after) in before.partitions().zip(cluster.partitions("t")) {
        assert_eq!(after.directory_on(NodeId(1)), Some(Uuid(11)));
        if before.directory_on(NodeId(1)) == Some(Uuid(10)) {
            assert!(after.leader.is_some() && !after.in_sync.contains(&NodeId(1)));
            assert!(after.leader_epoch > before.leader_epoch, "its old fetches must not count");
        } else {
            assert_eq!(**before, *after);
        }
    }
}

#[test]
fn a_wiped_replica_is_never_elected_and_gets_a_directory_once_another_leads() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.fence(3);
    cluster.fence(2);
    cluster.restart_on(1, &[10]);
    assert_eq!((&*cluster.sets(), cluster.directory(1)), ("eligible 2; survivors 1", 1));
    cluster.restart(2);
    assert_eq!((&*cluster.sets(), cluster.directory(1)), ("leader 2; in sync 2", 10));
}

#[test]
fn an_only_copy_waits_for_its_disk_to_come_back() {
    let mut cluster = Cluster::with_partition(&[1]);
    cluster.restart_on(1, &[1, 10]);
    cluster.fail_directory(1, 1);
    cluster.restart_on(1, &[10]);
    assert_eq!((cluster.state().leader, cluster.directory(1)), (None, 1));
    cluster.restart_on(1, &[1, 10]);
    assert_eq!((&*cluster.sets(), cluster.directory(1)), ("leader 1; in sync 1", 1));
    assert_eq!(cluster.unclean_elections, []);
}

#[test]
fn a_disk_that_comes_back_is_a_survivor_and_no_more() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.fence(3);
    cluster.fence(2);
    cluster.fail_directory(1, 1);
    cluster.restart_cleanly(1);
    assert_eq!(cluster.sets(), "eligible 2; survivors 1");
    assert!(cluster.state().awaits_log_end_of(NodeId(1)));
}

#[test]
fn an_operator_can_give_up_on_a_lost_disk() {
    let mut cluster = Cluster::with_partition(&[1]);
    cluster.restart_on(1, &[10]);
    assert_eq!(cluster.elect(true), Code::NONE);
    assert_eq!((&*cluster.sets(), cluster.directory(1)), ("leader 1; in sync 1", 10));
}

#[test]
fn a_damaged_replica_leaves_every_set_and_voids_any_proposal_to_admit_it() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.propose(&[2]);
    let proposal = cluster.news(cluster.followers(&[2, 3]));
    cluster.report(3, Finding::Damaged);
    assert_eq!(cluster.send(1, proposal), Code::FENCED_LEADER_EPOCH);
    cluster.report(1, Finding::Damaged);
    assert_eq!(cluster.sets(), "leader 2; in sync 2");
}

#[test]
fn a_damaged_only_copy_stays_offline_until_its_broker_restarts() {
    let mut cluster = Cluster::with_partition(&[1]);
    cluster.set("unclean.leader.election.enable", "true");
    cluster.report(1, Finding::Damaged);
    assert!(cluster.state().leader.is_none() && !cluster.state().awaits_log_end_of(NodeId(1)));
    assert_eq!((cluster.report(1, Finding::Damaged), cluster.records.len()), (Code::NONE, 0));
    assert_eq!(cluster.elect(true), Code::ELIGIBLE_LEADERS_NOT_AVAILABLE);
    cluster.restart_cleanly(1);
    assert_eq!(cluster.sets(), "leader 1; in sync 1");
}

#[test]
fn a_damaged_survivor_is_neither_waited_for_nor_elected() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.set("min.insync.replicas", "3");
    for id in [1, 2, 3] {
        cluster.restart(id);
    }
    let late = cluster.news(log_end(0, 99));
    cluster.report(1, Finding::Damaged);
    cluster.send(1, late);
    cluster.report(2, log_end(0, 5));
    cluster.report(3, log_end(0, 6));
    assert_eq!(cluster.sets(), "leader 3; in sync 3; survivors 2");
}

#[test]
fn a_move_between_directories_ends_when_it_is_done_cancelled_or_impossible() {
    let mut cluster = Cluster::with_partition(&[1]);
    cluster.restart_on(1, &[1, 10, 11]);
    assert_eq!(cluster.move_to(1, 2), Code::LOG_DIR_NOT_FOUND);
    assert_eq!(cluster.move_to(2, 2), Code::REPLICA_NOT_AVAILABLE);
    assert_eq!(cluster.report(1, Finding::Moved(Uuid(2))), Code::LOG_DIR_NOT_FOUND);

    cluster.move_to(1, 11);
    cluster.move_to(1, 10);
    assert_eq!(cluster.state().directory_moves, [(NodeId(1), Uuid(10))]);
    cluster.move_to(1, 1);
    assert_eq!(cluster.state().directory_moves, []);
    cluster.move_to(1, 11);
    cluster.fail_directory(1, 11);
    assert_eq!(cluster.state().directory_moves, []);

    cluster.move_to(1, 10);
    let epoch = cluster.leader_epoch();
    cluster.report(1, Finding::Moved(Uuid(10)));
    assert_eq!((cluster.directory(1), cluster.leader_epoch()), (10, epoch + 1));
    assert_eq!(cluster.state().directory_moves, []);
    cluster.fail_directory(1, 10);
    assert_eq!(cluster.move_to(1, 1), Code::KAFKA_STORAGE_ERROR);
}

#[test]
fn a_log_that_was_carried_off_a_lost_disk_by_hand_leads_again() {
    let mut cluster = Cluster::with_partition(&[1]);
    cluster.restart_on(1, &[10]);
    cluster.report(1, Finding::Moved(Uuid(10)));
    assert_eq!((&*cluster.sets(), cluster.directory(1)), ("leader 1; in sync 1", 10));
}
