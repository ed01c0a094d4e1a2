//! Joining and leaving the cluster, and producer ids.

use klamm_controller::Registration;
use klamm_wire::{ErrorCode as Code, NodeId};

use crate::{Cluster, named, nodes, registration};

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
