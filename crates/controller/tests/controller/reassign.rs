//! Reassignments that an operator spells out.

use klamm_controller::Reassign;
use klamm_metadata::Drain;
use klamm_wire::{ErrorCode as Code, Uuid};

use crate::{Cluster, code_of, nodes};

impl Cluster {
    /// The replicas, and whether they are still changing.
    fn replicas(&self) -> (Vec<i32>, bool) {
        let state = self.state();
        (state.replicas.iter().map(|id| id.0).collect(), state.reassignment.is_some())
    }
}

#[test]
fn old_replicas_go_once_every_new_one_is_in_sync() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.reassign(Some(&[4, 5, 3]));
    cluster.propose(&[2, 3, 4]);
    assert_eq!(cluster.replicas(), (vec![4, 5, 3, 1, 2], true));
    assert_eq!(cluster.state().directories, [4, 5, 3, 1, 2].map(Uuid));
    cluster.catch_up();
    assert_eq!(cluster.replicas(), (vec![4, 5, 3], false));
    assert_eq!((&*cluster.sets(), cluster.leader_epoch()), ("leader 4; in sync 3 4 5", 1));
}

#[test]
fn a_new_order_takes_effect_at_once_and_keeps_the_leader() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.reassign(Some(&[3, 2, 1]));
    assert_eq!((cluster.replicas(), cluster.leader_epoch()), ((vec![3, 2, 1], false), 0));
}

#[test]
fn a_reassignment_waits_until_its_target_meets_the_minimum() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3, 4]);
    cluster.propose(&[4]);
    cluster.reassign(Some(&[1, 2, 3]));
    assert_eq!(cluster.replicas(), (vec![1, 2, 3, 4], true));
    cluster.propose(&[2, 4]);
    assert_eq!(cluster.replicas(), (vec![1, 2, 3], false));
    assert_eq!(cluster.leader_epoch(), 1, "what the leader knew of broker 4 is void");
}

#[test]
fn replicas_that_are_being_added_do_not_raise_the_minimum() {
    let mut cluster = Cluster::with_partition(&[1]);
    cluster.reassign(Some(&[1, 2, 3]));
    assert_eq!(cluster.state().min_in_sync, 1);
    cluster.catch_up();
    assert_eq!(cluster.state().min_in_sync, 2);
}

#[test]
fn an_offline_partition_keeps_the_replica_that_can_bring_it_back() {
    let mut cluster = Cluster::with_partition(&[1]);
    cluster.fence(1);
    cluster.reassign(Some(&[2]));
    assert_eq!(cluster.sets(), "eligible 1");
    cluster.restart(1);
    cluster.catch_up();
    assert_eq!(cluster.replicas(), (vec![2], false));
}

#[test]
fn cancelling_or_redirecting_drops_what_was_being_added() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.reassign(Some(&[4, 2, 3]));
    cluster.reassign(Some(&[3, 5, 2]));
    assert_eq!(cluster.replicas(), (vec![3, 5, 2, 1], true));
    cluster.reassign(None);
    assert_eq!(cluster.replicas(), (vec![1, 2, 3], false));
}

#[test]
fn cancelling_keeps_a_new_replica_until_the_old_ones_meet_the_minimum() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.reassign(Some(&[1, 4, 5]));
    cluster.propose(&[4]);
    assert_eq!(cluster.reassign(None), Code::NONE);
    assert_eq!(cluster.replicas(), (vec![1, 2, 3, 4], true));
    cluster.propose(&[2, 4]);
    assert_eq!(cluster.replicas(), (vec![1, 2, 3], false));
}

#[test]
fn cancelling_is_refused_when_only_new_replicas_have_the_records() {
    let mut cluster = Cluster::with_partition(&[1]);
    cluster.reassign(Some(&[2, 3]));
    cluster.propose(&[2]);
    cluster.fence(1);
    assert_eq!(cluster.reassign(None), Code::INVALID_REPLICA_ASSIGNMENT);
}

#[test]
fn a_bad_reassignment_is_refused_with_kafkas_code() {
    let mut cluster = Cluster::with_partition(&[1, 2]);
    cluster.drain(2, Drain::Leaders);
    cluster.drain(4, Drain::Leaders);
    cluster.fail_directory(5, 5);
    for target in [&[][..], &[1, 1], &[1, 9], &[1, 4], &[1, 5]] {
        assert_eq!(cluster.reassign(Some(target)), Code::INVALID_REPLICA_ASSIGNMENT, "{target:?}");
    }
    assert_eq!(cluster.reassign(None), Code::NO_REASSIGNMENT_IN_PROGRESS);

    let wishes: [(&str, i32, &[i32]); 4] =
        [("absent", 0, &[1]), ("t", 1, &[1]), ("t", 0, &[1]), ("t", 0, &[2, 3])];
    let partitions = wishes.map(|(name, index, ids)| (name.into(), index, Some(nodes(ids)))).into();
    let results = cluster.ask(Reassign { partitions, allow_replication_factor_change: false });
    let unknown = Code::UNKNOWN_TOPIC_OR_PARTITION;
    assert_eq!(
        results.into_iter().map(code_of).collect::<Vec<_>>(),
        [unknown, unknown, Code::INVALID_REPLICATION_FACTOR, Code::NONE]
    );
}
