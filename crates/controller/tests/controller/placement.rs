//! Where replicas go when the client does not say.

use std::collections::BTreeSet;

use klamm_controller::Registration;
use klamm_wire::{NodeId, Uuid};

use crate::{Cluster, registration, sized, spread};

#[test]
fn replicas_span_racks_and_spread_evenly() {
    let layouts: [&[usize]; 9] =
        [&[1], &[4], &[7], &[2, 2], &[3, 3], &[2, 2, 2], &[1; 5], &[1, 4], &[3, 1, 2]];
    for racks in layouts {
        let brokers: usize = racks.iter().sum();
        for (replicas, count) in
            (1..=brokers.min(5)).flat_map(|r| [1, 7, 60].map(|count| (r, count)))
        {
            let mut cluster = Cluster::with_racks(racks);
            let topic = cluster.create(sized("t", count, replicas as i16));
            let case = format!("{count} partitions of {replicas} replicas on {racks:?}");
            let placed = || topic.partitions().map(|(_, partition)| &partition.replicas);
            for ids in placed() {
                let used: BTreeSet<_> =
                    ids.iter().map(|&id| &cluster.image.broker(id).unwrap().rack).collect();
                assert_eq!(used.len(), replicas.min(racks.len()), "{case}");
                assert_eq!(BTreeSet::from_iter(ids).len(), replicas, "{case}");
            }
            assert!(spread(placed().map(|ids| ids[0]), brokers) <= 1, "{case}");
            if racks.iter().all(|&size| size == racks[0]) {
                assert!(spread(placed().flatten(), brokers) <= 2, "{case}");
            }
        }
    }
}

#[test]
fn small_topics_spread_as_one_large_one_would() {
    let mut cluster = Cluster::new(5, &[]);
    let topics: Vec<_> = (0..20).map(|n| cluster.create(sized(&format!("t{n}"), 1, 3))).collect();
    let placed = || topics.iter().map(|topic| &topic.partition(0).unwrap().replicas);
    assert_eq!(spread(placed().map(|ids| ids[0]), 5), 0);
    assert_eq!(spread(placed().flatten(), 5), 0);
}

#[test]
fn a_brokers_partitions_fail_over_to_different_brokers() {
    let topic = Cluster::new(5, &[]).create(sized("t", 60, 3));
    let led_by_1 = topic.partitions().filter(|(_, partition)| partition.leader == Some(NodeId(1)));
    let successors: BTreeSet<_> = led_by_1.map(|(_, partition)| partition.replicas[1]).collect();
    assert!(successors.len() >= 3, "{successors:?}");
}

#[test]
fn a_fenced_broker_is_used_last_and_never_leads() {
    let mut cluster = Cluster::new(3, &[]);
    cluster.fence(2);
    for replicas in [2, 3] {
        for (_, partition) in
            cluster.create(sized(&format!("t{replicas}"), 6, replicas)).partitions()
        {
            assert_eq!(partition.in_sync, partition.replicas[..2]);
            assert!(!partition.in_sync.contains(&NodeId(2)));
        }
    }
}

#[test]
fn a_brokers_directories_take_turns() {
    let mut cluster = Cluster::new(0, &[]);
    let registration =
        Registration { directories: vec![Uuid(7), Uuid(8), Uuid(9)], ..registration(1) };
    cluster.run(|draft| draft.register_broker(registration)).unwrap();
    let topic = cluster.create(sized("t", 12, 1));
    assert_eq!(spread(topic.partitions().map(|(_, p)| p.directory_on(NodeId(1))), 3), 0);
}
