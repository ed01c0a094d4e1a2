//! Joining and leaving the cluster, and producer ids.

use klamm_controller::{NameCluster, Registration, UnregisterBroker};
use klamm_metadata::Endpoint;
use klamm_wire::{ErrorCode as Code, NodeId, Uuid};

use crate::{Cluster, code_of, named, nodes, registration};

/// Process number `incarnation` with the id 1.
fn claimant(incarnation: u128, host: &str, directory: u128) -> Registration {
    Registration {
        incarnation: Uuid(incarnation),
        endpoints: vec![Endpoint { listener: "PLAINTEXT".into(), host: host.into(), port: 9092 }],
        directories: vec![Uuid(directory)],
        ..registration(1)
    }
}

#[test]
fn every_restart_raises_the_broker_and_leader_epochs() {
    let mut cluster = Cluster::new(1, &[]);
    cluster.create(named("t"));
    for restarts in 1..4 {
        assert!(cluster.epoch(1) < cluster.restart(1));
        let partition = cluster.first_partition("t");
        assert_eq!((partition.leader, &partition.in_sync), (Some(NodeId(1)), &nodes(&[1])));
        assert_eq!((partition.leader_epoch.0, partition.partition_epoch.0), (restarts, restarts));
    }
}

#[test]
fn the_first_broker_names_the_cluster_and_a_stranger_is_refused() {
    let from = |cluster: &str| Registration { cluster_id: Some(cluster.into()), ..registration(1) };
    let mut cluster = Cluster::new(0, &[]);
    cluster.run(|draft| draft.register_broker(from("ours"))).unwrap();
    cluster.restart(2);
    assert_eq!(cluster.image.cluster_id(), "ours");
    assert_eq!(
        cluster.refused(|draft| draft.register_broker(from("theirs"))),
        Code::INCONSISTENT_CLUSTER_ID
    );
    assert_eq!(Cluster::new(1, &[]).image.cluster_id().len(), 22);
}

#[test]
fn a_cluster_is_named_once() {
    let mut cluster = Cluster::new(0, &[]);
    assert_eq!(cluster.ask(NameCluster(Some("ours".into()))), "ours");
    assert_eq!(cluster.ask(NameCluster(Some("other".into()))), "ours");
    assert_eq!(Cluster::new(0, &[]).ask(NameCluster(None)).len(), 22);
}

#[test]
fn a_registration_that_is_sent_twice_counts_once() {
    let mut cluster = Cluster::new(0, &[]);
    let first = cluster.ask(claimant(1, "a", 1));
    assert_eq!((cluster.ask(claimant(1, "a", 1)), cluster.records.len()), (first, 0));
}

#[test]
fn a_live_brokers_id_goes_only_to_its_own_restart() {
    let mut cluster = Cluster::new(0, &[]);
    cluster.ask(claimant(1, "a", 1)).unwrap();
    for impostor in [claimant(2, "b", 2), claimant(2, "b", 1), claimant(2, "a", 2)] {
        let refused = cluster.refused(|draft| draft.register_broker(impostor));
        assert_eq!(refused, Code::DUPLICATE_BROKER_REGISTRATION);
    }
    cluster.ask(claimant(3, "a", 1)).expect("it has the address and the directory");
    cluster.ask(Registration { leads_quorum: true, ..claimant(4, "b", 2) }).unwrap();
    cluster.fence(1);
    cluster.ask(claimant(5, "c", 3)).expect("it replaces a dead broker");
}

#[test]
fn a_broker_that_nobody_could_use_is_refused() {
    let wildcards = ["0.0.0.0", "::", ""].map(|host| claimant(1, host, 1));
    let diskless = Registration { directories: Vec::new(), ..registration(1) };
    for unusable in wildcards.into_iter().chain([diskless]) {
        let refused = Cluster::new(0, &[]).refused(|draft| draft.register_broker(unusable));
        assert_eq!(refused, Code::INVALID_REGISTRATION);
    }
}

#[test]
fn only_a_stopped_broker_is_unregistered_and_its_only_copy_can_still_return() {
    let mut cluster = Cluster::with_partition(&[1]);
    let unregister = |cluster: &mut Cluster| code_of(cluster.ask(UnregisterBroker(NodeId(1))));
    assert_eq!(unregister(&mut cluster), Code::INVALID_REQUEST);
    let epoch = cluster.epoch(1);
    cluster.fence(1);
    assert_eq!(unregister(&mut cluster), Code::NONE);
    assert_eq!(unregister(&mut cluster), Code::BROKER_ID_NOT_REGISTERED);
    assert!(cluster.restart(1) > epoch);
    assert_eq!(cluster.sets(), "leader 1; in sync 1");
}

#[test]
fn a_partition_stops_waiting_for_a_broker_that_is_unregistered() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.fence(3);
    cluster.fence(2);
    cluster.restart(1);
    assert_eq!(cluster.state().leader, None);
    cluster.ask(UnregisterBroker(NodeId(2))).unwrap();
    assert_eq!(cluster.state().leader, Some(NodeId(1)));
}

#[test]
fn producer_ids_start_high_and_never_repeat() {
    let mut cluster = Cluster::new(1, &[]);
    let old = cluster.epoch(1);
    let first = cluster.run(|draft| draft.allocate_producer_ids(NodeId(1), old)).unwrap();
    assert!((1 << 40..1 << 52).contains(&first.start) && !first.is_empty());
    let new = cluster.restart(1);
    assert_eq!(
        cluster.refused(|draft| draft.allocate_producer_ids(NodeId(1), old)),
        Code::STALE_BROKER_EPOCH
    );
    assert_eq!(
        cluster.run(|draft| draft.allocate_producer_ids(NodeId(1), new)).unwrap().start,
        first.end
    );
}
