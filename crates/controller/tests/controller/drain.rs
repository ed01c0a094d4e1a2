//! Draining brokers.

use std::collections::BTreeSet;

use klamm_controller::Duty;
use klamm_metadata::{Drain, OFFSETS_TOPIC};
use klamm_wire::{ErrorCode as Code, NodeId};

use crate::{Cluster, assigned, named, nodes, sized, spread};

#[test]
fn a_dead_brokers_replicas_are_shared_out_evenly_within_its_rack() {
    let mut cluster = Cluster::with_racks(&[3, 3, 3]);
    cluster.create(sized("t", 90, 3));
    cluster.fence(1);
    assert_eq!(cluster.drain(1, Drain::Replicas), Code::NONE);
    assert_eq!((cluster.drain(1, Drain::Replicas), cluster.records.len()), (Code::NONE, 0));
    cluster.catch_up();
    for state in cluster.partitions("t") {
        let racks: BTreeSet<_> = state.replicas.iter().map(|id| (id.0 - 1) / 3).collect();
        assert_eq!((racks.len(), state.in_sync.len(), &state.reassignment), (3, 3, &None));
    }
    let replicas = cluster.partitions("t").flat_map(|state| &state.replicas);
    assert!(spread(replicas.filter(|id| id.0 <= 3), 2) <= 1);
    assert!(!cluster.perform(Duty::MoveReplicas));
}

#[test]
fn draining_leaders_moves_no_data_and_keeps_what_nobody_else_can_lead() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.drain(1, Drain::Leaders);
    assert_eq!(
        (&*cluster.sets(), &cluster.state().reassignment),
        ("leader 2; in sync 1 2 3", &None)
    );
    cluster.fence(2);
    assert_eq!(cluster.state().leader, Some(NodeId(3)));
    cluster.fence(3);
    assert_eq!(cluster.state().leader, Some(NodeId(1)));
    cluster.unfence(2);
    cluster.catch_up();
    assert_eq!(cluster.state().leader, Some(NodeId(2)));
}

#[test]
fn new_replicas_keep_away_across_a_restart_until_the_drain_is_undone() {
    let mut cluster = Cluster::new(3, &[]);
    cluster.drain(1, Drain::Replicas);
    cluster.restart(1);
    cluster.create(sized("t", 9, 2));
    cluster.create(named("default"));
    cluster.run(|draft| draft.ensure_topic(OFFSETS_TOPIC)).unwrap();
    for name in ["t", "default", OFFSETS_TOPIC] {
        assert!(cluster.partitions(name).all(|state| !state.replicas.contains(&NodeId(1))));
    }
    for (topic, remedy) in
        [(sized("x", 1, 3), "undo a drain"), (assigned("x", &[(0, &[1])]), "undo that")]
    {
        let refusal = cluster.run(|draft| draft.create_topics(&[topic])).remove(0).unwrap_err();
        assert!(refusal.message.contains(remedy), "{refusal}");
    }
    cluster.drain(1, Drain::None);
    cluster.create(sized("x", 1, 3));
}

#[test]
fn a_drain_with_nowhere_to_go_is_refused_whole() {
    let mut cluster = Cluster::new(3, &[]);
    cluster.create(sized("narrow", 3, 1));
    cluster.create(sized("wide", 1, 3));
    assert_eq!(cluster.drain(1, Drain::Replicas), Code::INVALID_REPLICATION_FACTOR);
    assert_eq!(cluster.drain(9, Drain::Leaders), Code::BROKER_ID_NOT_REGISTERED);
}

#[test]
fn a_partition_with_no_leader_moves_when_it_has_one_again() {
    let mut cluster = Cluster::with_partition(&[1]);
    cluster.fence(1);
    assert_eq!(cluster.drain(1, Drain::Replicas), Code::NONE);
    assert!(!cluster.perform(Duty::MoveReplicas));
    cluster.restart(1);
    assert!(cluster.perform(Duty::MoveReplicas));
    cluster.catch_up();
    assert_eq!(cluster.sets(), "leader 2; in sync 2");
}

#[test]
fn undoing_a_drain_cancels_its_own_moves_and_no_others() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.drain(1, Drain::Replicas);
    cluster.drain(2, Drain::Replicas);
    assert_eq!(cluster.state().replicas, nodes(&[4, 5, 3, 1, 2]));
    cluster.drain(1, Drain::None);
    assert_eq!(cluster.state().replicas, nodes(&[1, 5, 3, 2]));
    cluster.drain(2, Drain::Leaders);
    assert_eq!(
        (&cluster.state().replicas, &cluster.state().reassignment),
        (&nodes(&[1, 2, 3]), &None)
    );
}

#[test]
fn a_move_onto_a_broker_that_dies_is_redirected_by_draining_it() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.drain(3, Drain::Replicas);
    cluster.fence(4);
    cluster.drain(4, Drain::Replicas);
    assert_eq!(cluster.state().replicas, nodes(&[1, 2, 5, 3]));
}
