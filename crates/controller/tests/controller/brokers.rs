//! Restarts, in-sync sets and producer ids: what brokers ask for.

use klamm_controller::{InSyncChange, Registration};
use klamm_metadata::Partition;
use klamm_wire::{
    BrokerEpoch, ErrorCode as Code, LeaderEpoch, NodeId, PartitionEpoch, PartitionId,
};

use crate::{Cluster, assigned, named, nodes, registration};

impl Cluster {
    /// Four brokers, and topic `t` with one partition on 1, 2 and 3.
    fn replicated() -> Cluster {
        let mut cluster = Cluster::new(4, &[]);
        cluster.create(assigned("t", &[(0, &[1, 2, 3])]));
        cluster
    }

    fn epoch(&self, id: i32) -> BrokerEpoch {
        self.image.broker(NodeId(id)).unwrap().epoch
    }

    fn wish(&self, in_sync: &[i32]) -> InSyncChange {
        let Partition { leader_epoch, partition_epoch, .. } = *self.first_partition("t");
        InSyncChange {
            partition: PartitionId { topic: self.image.topic_named("t").unwrap().id, index: 0 },
            leader_epoch,
            partition_epoch,
            in_sync: in_sync.iter().map(|&id| (NodeId(id), self.epoch(id))).collect(),
        }
    }

    fn set_in_sync(&mut self, in_sync: &[i32]) -> Partition {
        let (wish, epoch) = (self.wish(in_sync), self.epoch(in_sync[0]));
        self.run(|draft| draft.alter_in_sync(NodeId(in_sync[0]), epoch, &wish)).unwrap()
    }

    fn refused_from(&mut self, sender: i32, wish: InSyncChange) -> Code {
        let epoch = self.epoch(sender);
        self.refused(|draft| draft.alter_in_sync(NodeId(sender), epoch, &wish))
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
fn a_restarted_broker_has_to_catch_up_before_it_counts() {
    let mut cluster = Cluster::replicated();
    let state = |cluster: &Cluster| {
        let partition = cluster.first_partition("t");
        (partition.leader.unwrap().0, partition.leader_epoch.0, partition.in_sync.clone())
    };
    cluster.restart(4);
    assert_eq!(cluster.first_partition("t").partition_epoch.0, 0);
    cluster.restart(3);
    assert_eq!(state(&cluster), (1, 0, nodes(&[1, 2])));
    cluster.restart(1);
    assert_eq!(state(&cluster), (2, 1, nodes(&[2])));
}

#[test]
fn replicas_that_leave_below_the_minimum_stay_eligible_and_beat_a_restarted_leader() {
    let mut cluster = Cluster::replicated();
    assert_eq!(cluster.set_in_sync(&[1, 3]).eligible, []);
    assert_eq!(cluster.set_in_sync(&[1]).eligible, nodes(&[3]));
    assert_eq!(cluster.set_in_sync(&[1, 2]).eligible, []);
    assert_eq!(cluster.set_in_sync(&[1]).eligible, nodes(&[2]));
    cluster.restart(1);
    let partition = cluster.first_partition("t");
    assert_eq!((partition.leader, &partition.in_sync), (Some(NodeId(2)), &nodes(&[2])));
}

#[test]
fn a_replica_that_restarted_since_it_caught_up_is_not_admitted() {
    let mut cluster = Cluster::replicated();
    cluster.set_in_sync(&[1, 2]);
    let wish = cluster.wish(&[1, 2, 3]);
    cluster.restart(3);
    assert_eq!(cluster.refused_from(1, wish), Code::INELIGIBLE_REPLICA);
    cluster.fence(3);
    assert_eq!(cluster.refused_from(1, cluster.wish(&[1, 2, 3])), Code::INELIGIBLE_REPLICA);
    cluster.restart(3);
    assert_eq!(&cluster.set_in_sync(&[1, 2, 3]), cluster.first_partition("t"));
}

#[test]
fn only_the_leader_changes_the_in_sync_set_and_only_from_the_current_state() {
    let mut cluster = Cluster::replicated();
    let old_epoch = cluster.epoch(2);
    cluster.restart(2);
    cluster.set_in_sync(&[1, 2]);
    cluster.restart(1);
    let good = cluster.wish(&[2, 3]);
    let absent = PartitionId { index: 1, ..good.partition };
    let cases = [
        (
            2,
            InSyncChange { leader_epoch: LeaderEpoch(0), ..good.clone() },
            Code::FENCED_LEADER_EPOCH,
        ),
        (2, InSyncChange { leader_epoch: LeaderEpoch(9), ..good.clone() }, Code::NOT_CONTROLLER),
        (
            2,
            InSyncChange { partition_epoch: PartitionEpoch(0), ..good.clone() },
            Code::INVALID_UPDATE_VERSION,
        ),
        (2, InSyncChange { partition: absent, ..good.clone() }, Code::UNKNOWN_TOPIC_OR_PARTITION),
        (3, good.clone(), Code::INVALID_REQUEST),
        (2, cluster.wish(&[3]), Code::INVALID_REQUEST),
        (2, cluster.wish(&[2, 2]), Code::INVALID_REQUEST),
        (2, cluster.wish(&[2, 4]), Code::INVALID_REQUEST),
    ];
    for (sender, wish, code) in cases {
        assert_eq!(cluster.refused_from(sender, wish.clone()), code, "{wish:?}");
    }
    let stale = cluster.refused(|draft| draft.alter_in_sync(NodeId(2), old_epoch, &good));
    assert_eq!(stale, Code::STALE_BROKER_EPOCH);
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
