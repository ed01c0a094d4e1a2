//! How a cluster comes to be, and how it grows.

use std::collections::BTreeSet;

use klamm_quorum::{Options, QuorumError};
use klamm_wire::NodeId;

use crate::cluster::{Cluster, address, bootstrap_servers, linger, voters};

#[tokio::test]
async fn the_seeds_found_a_cluster_once_all_of_them_are_there() {
    let cluster = Cluster::new(voters(&[1, 2, 3]));
    cluster.start_with(4, cluster.broker(4)).await;
    cluster.start_all(&[1, 3]).await;
    linger().await;
    assert!(cluster.hosts().into_iter().all(|host| cluster.node(host).describe().term == 0));
    cluster.start_with(2, Options { is_broker: false, ..cluster.options(2) }).await;
    cluster.agree_on("first").await;
    cluster.voters_become(&[1, 2, 3]).await;
    assert_eq!(cluster.node(4).founders(), BTreeSet::from([NodeId(1), NodeId(3)]));
    let (leader, _) = cluster.leader().await;
    assert_eq!(cluster.seen_leader(4).unwrap().address, Some(address(leader)));
    cluster.finish().await;
}

#[tokio::test]
async fn bootstrap_servers_find_themselves_under_other_names() {
    let names = ["a", "b", "c"];
    let cluster = Cluster::new(names.iter().map(|&name| (None, name.into())).collect());
    for (name, host) in names.into_iter().zip([3, 1, 2]) {
        cluster.start(host).await;
        cluster.alias(name, host);
    }
    cluster.agree_on("first").await;
    cluster.voters_become(&[1, 2, 3]).await;
    cluster.finish().await;
}

#[tokio::test]
async fn founders_that_disagree_wait_until_they_agree() {
    let cluster = Cluster::new(voters(&[1, 2, 3]));
    cluster.start_all(&[1, 2]).await;
    let other_seeds = Options { seeds: voters(&[1, 2, 3, 4]), ..cluster.options(3) };
    let other_id = Options { cluster_id: Some("mine".into()), ..cluster.options(3) };
    for options in [other_seeds, other_id] {
        cluster.start_with(3, options).await;
        linger().await;
        assert_eq!(cluster.node(1).describe().voters, []);
        cluster.kill(3).await;
    }
    cluster.start(3).await;
    cluster.agree_on("first").await;
    cluster.finish().await;
}

#[tokio::test]
async fn a_node_with_data_never_founds_a_cluster() {
    let cluster = Cluster::new(voters(&[1, 2, 3]));
    let wiped = |options| Options { cluster_id: Some("ours".into()), holds_data: true, ..options };
    let alone = klamm_quorum::Quorum::start(wiped(cluster.lone(1))).await;
    assert!(matches!(alone.err(), Some(QuorumError::MetadataLost { .. })));
    assert!(!cluster.directory(1).exists());

    cluster.start_all(&[1, 2]).await;
    cluster.start_with(3, wiped(cluster.options(3))).await;
    assert!(matches!(cluster.failure(3).await, QuorumError::MetadataLost { .. }));
    assert_eq!(cluster.node(1).describe().voters, []);
    cluster.finish().await;
}

#[tokio::test]
async fn one_node_grows_to_three_and_is_never_one_of_two() {
    for seeds in [voters(&[1, 2, 3]), bootstrap_servers(&[1, 2, 3])] {
        let cluster = Cluster::new(seeds);
        cluster.start_with(2, cluster.lone(2)).await;
        cluster.agree_on("alone").await;
        cluster.kill(2).await;

        cluster.start_all(&[1, 2]).await;
        cluster.reach(&[1], "alone").await;
        linger().await;
        cluster.voters_become(&[2]).await;
        cluster.start(3).await;
        cluster.voters_become(&[1, 2, 3]).await;
        assert_eq!(cluster.node(3).founders(), BTreeSet::from([NodeId(2)]));
        cluster.kill(2).await;
        cluster.agree_on("three").await;
        cluster.finish().await;
    }
}

#[tokio::test]
async fn one_of_three_voters_refuses_to_run_alone() {
    let cluster = Cluster::of_three().await;
    cluster.kill(1).await;
    let alone = klamm_quorum::Quorum::start(cluster.lone(1)).await;
    assert!(matches!(alone.err(), Some(QuorumError::NotAlone(other)) if other.node == NodeId(2)));
    cluster.finish().await;
}
