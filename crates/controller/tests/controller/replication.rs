//! Changing the number of replicas, and pinning topics to tagged brokers.

use std::collections::BTreeSet;

use klamm_controller::{Duty, NewPartitions, NewTopic, Registration, SetReplication};
use klamm_metadata::{Drain, OFFSETS_TOPIC};
use klamm_wire::{ErrorCode as Code, NodeId};

use crate::{Cluster, assigned, nodes, registration, sized, spread};

impl Cluster {
    fn set_replication(&mut self, topic: &str, replication_factor: i16) -> Code {
        let result = self.ask(SetReplication { topic: topic.into(), replication_factor });
        self.verdict(result)
    }

    fn tag(&mut self, id: i32) {
        self.register(Registration { tags: vec!["big".into(), "ssd".into()], ..registration(id) });
    }

    fn brokers_of(&self, topic: &str) -> Vec<NodeId> {
        let brokers: BTreeSet<_> = self.partitions(topic).flat_map(|it| &it.replicas).collect();
        brokers.into_iter().copied().collect()
    }
}

fn pinned(topic: NewTopic) -> NewTopic {
    NewTopic { settings: vec![("klamm.placement".into(), Some("ssd".into()))], ..topic }
}

#[test]
fn a_topic_gains_and_loses_replicas_evenly_across_racks_and_keeps_its_leaders() {
    let mut cluster = Cluster::with_racks(&[2, 2, 2]);
    let created = cluster.create(sized("t", 60, 1));
    for count in [3, 4, 2] {
        assert_eq!(cluster.set_replication("t", count), Code::NONE);
        cluster.set_replication("t", count);
        assert_eq!(cluster.records, []);
        cluster.catch_up();
        for ((_, before), state) in created.partitions().zip(cluster.partitions("t")) {
            let racks: BTreeSet<_> = state.replicas.iter().map(|id| (id.0 - 1) / 2).collect();
            assert_eq!((state.replicas.len() as i16, racks.len() as i16), (count, count.min(3)));
            assert_eq!(state.leader, before.leader);
        }
        let spread = spread(cluster.partitions("t").flat_map(|it| &it.replicas), 6);
        assert!(spread <= 2, "{spread} with {count} replicas");
    }
}

#[test]
fn the_replica_that_is_behind_is_the_one_dropped() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.fence(1);
    cluster.set_replication("t", 2);
    assert_eq!(cluster.state().replicas, nodes(&[2, 3]));
}

#[test]
fn an_impossible_replication_factor_is_refused() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.run(|draft| draft.ensure_topic(OFFSETS_TOPIC)).unwrap();
    for (topic, count) in [("t", 0), ("t", -1), ("t", 6), ("t", i16::MAX), (OFFSETS_TOPIC, 2)] {
        assert_eq!(cluster.set_replication(topic, count), Code::INVALID_REPLICATION_FACTOR);
    }
    assert_eq!(cluster.set_replication("absent", 1), Code::UNKNOWN_TOPIC_OR_PARTITION);
}

#[test]
fn the_offsets_topic_grows_with_the_cluster_and_shares_out_its_coordinators() {
    let mut cluster = Cluster::new(1, &[]);
    cluster.run(|draft| draft.ensure_topic(OFFSETS_TOPIC)).unwrap();
    for id in [2, 3, 4] {
        cluster.restart(id);
    }
    assert_eq!(cluster.first_partition(OFFSETS_TOPIC).min_in_sync, 1);
    cluster.catch_up();
    assert!(
        cluster.partitions(OFFSETS_TOPIC).all(|it| (it.in_sync.len(), it.min_in_sync) == (3, 2))
    );
    assert!(spread(cluster.partitions(OFFSETS_TOPIC).map(|it| it.replicas[0]), 3) <= 1);
    assert!(!cluster.perform(Duty::MoveReplicas));
}

#[test]
fn a_pinned_topic_stays_on_tagged_brokers_whatever_is_asked() {
    let mut cluster = Cluster::new(5, &[]);
    for id in [2, 4] {
        cluster.tag(id);
    }
    cluster.create(pinned(sized("t", 4, 1)));
    let more = NewPartitions { topic: "t".into(), count: 9, assignments: None };
    cluster.run(|draft| draft.create_partitions(&[more])).remove(0).unwrap();
    assert_eq!(cluster.set_replication("t", 2), Code::NONE);
    assert_eq!(cluster.brokers_of("t"), nodes(&[2, 4]));

    assert_eq!(cluster.set_replication("t", 3), Code::INVALID_REPLICATION_FACTOR);
    assert_eq!(cluster.drain(2, Drain::Replicas), Code::INVALID_REPLICATION_FACTOR);
    assert_eq!(cluster.reassign(Some(&[2, 3])), Code::INVALID_REPLICA_ASSIGNMENT);
    for topic in [sized("x", 1, 3), assigned("x", &[(0, &[1])])] {
        let refusal = cluster.run(|it| it.create_topics(&[pinned(topic)])).remove(0).unwrap_err();
        assert!(refusal.message.contains("klamm.placement"), "{refusal}");
    }
}

#[test]
fn replicas_follow_a_change_of_placement_or_of_tags() {
    let mut cluster = Cluster::new(5, &[]);
    cluster.create(sized("t", 10, 2));
    cluster.tag(4);
    assert_eq!(cluster.set("klamm.placement", "ssd"), Code::INVALID_CONFIG);
    cluster.tag(5);
    assert_eq!(cluster.set("klamm.placement", "ssd"), Code::NONE);
    cluster.catch_up();
    assert_eq!(cluster.brokers_of("t"), nodes(&[4, 5]));

    cluster.restart(5);
    assert!(!cluster.perform(Duty::MoveReplicas), "there is nowhere to go yet");
    cluster.tag(1);
    cluster.perform(Duty::MoveReplicas);
    cluster.catch_up();
    assert_eq!(cluster.brokers_of("t"), nodes(&[1, 4]));
}
