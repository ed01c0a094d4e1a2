//! A single node that holds data becomes three.

use klamm_wire::messages::klamm_admin::SetReplicationRequest;

use crate::harness::*;

#[test]
fn a_single_node_grows_to_three_voters() {
    grow(|cluster| cluster.set_all(&cluster.voters_setting()));
}

#[test]
fn a_single_node_grows_to_three_bootstrap_servers() {
    grow(Cluster::use_bootstrap_servers);
}

fn grow(name_the_others: fn(&mut Cluster)) {
    let mut cluster = Cluster::plan(&[Role::Combined; 3], &[]);
    cluster[1].stand_alone().start();
    let topic = cluster.create("orders", 1, -1, &[]);
    let reader = Member::of(&"readers".into());
    cluster.produce(&topic, 0, &["a", "b"]);
    cluster.commit(&reader, &topic, 1);
    let cluster_id = |node: &Node| node.ask(&metadata_request("orders", false)).cluster_id;
    let original_id = cluster_id(&cluster[1]);

    cluster[1].stop();
    cluster[1].set_listeners();
    name_the_others(&mut cluster);
    // The two empty nodes are a majority, but must not found a cluster without the first.
    for id in [2, 3] {
        cluster[id].launch();
    }
    cluster[1].spawn();
    cluster.await_ready();
    cluster.await_voters(&[1, 2, 3]);
    assert!(cluster.brokers().all(|node| cluster_id(node) == original_id));

    let is_on_all = |partitions: &[Partition]| partitions.iter().all(|it| it.isr_nodes.len() == 3);
    cluster.await_partitions("__consumer_offsets", "three replicas, unasked", is_on_all);
    assert_eq!(cluster.partitions(&topic)[0].replica_nodes, [1], "a user's topic stays as it is");
    let request =
        SetReplicationRequest { topic: topic.name.clone(), replication_factor: 3, ..default() };
    assert_eq!(cluster[2].ask(&request).error_code, ErrorCode::NONE);
    cluster.await_partitions(&topic.name, "three replicas", is_on_all);

    cluster[1].kill();
    assert_eq!(cluster.produce(&topic, 0, &["c"]), 2);
    assert_eq!(cluster.values(&topic, 0), ["a", "b", "c"]);
    assert_eq!(cluster.committed(&reader.group, &topic), 1);
}
