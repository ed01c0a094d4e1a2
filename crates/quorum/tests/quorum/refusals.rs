//! Nodes that do not belong: they stop, and the cluster carries on.

use bytes::Bytes;
use klamm_quorum::{Options, QuorumError};
use klamm_wire::NodeId;

use crate::cluster::{Cluster, address, linger, voters};

/// Leaves on `host` the directory of node `id` of a cluster of one.
async fn foreign_directory(cluster: &Cluster, host: i32, id: i32, cluster_id: &str) {
    cluster.start_with(host, Options { node: NodeId(id), ..cluster.lone(host) }).await;
    cluster.name(&[host], cluster_id).await;
    cluster.kill(host).await;
}

#[tokio::test]
async fn a_second_node_with_the_id_of_a_running_one_is_refused() {
    let cluster = Cluster::of_three().await;
    cluster.start_with(4, cluster.broker(4)).await;
    let (leader, _) = cluster.leader().await;
    let (follower, before) = (leader % 3 + 1, cluster.node(leader).describe());
    // Empty ones, and then ones that run on copies of the directories.
    let twins = [(5, leader), (6, follower), (7, 4), (8, leader), (9, follower), (10, 4)];
    for (host, id) in twins {
        if host >= 8 {
            std::fs::create_dir(cluster.directory(host)).unwrap();
            std::fs::write(cluster.directory(host).join("log"), cluster.log(id)).unwrap();
        }
        let options = if id == 4 { cluster.broker(host) } else { cluster.options(host) };
        cluster.start_with(host, Options { node: NodeId(id), ..options }).await;
    }
    for (host, id) in twins {
        let error = cluster.failure(host).await.to_string();
        assert!(error.starts_with(&format!("node.id {id} is in use")), "{host}: {error}");
    }
    cluster.agree_on("second").await;
    cluster.voters_become(&[1, 2, 3]).await;
    let after = cluster.node(leader).describe();
    assert_eq!((after.term, after.observers.len()), (before.term, 1));
    assert_eq!(after.observers[0].directory, cluster.node(4).member().directory);
    cluster.finish().await;
}

#[tokio::test]
async fn another_clusters_directory_is_refused_untouched_even_under_the_same_id() {
    let cluster = Cluster::of_three().await;
    cluster.wipe(3).await;
    for (host, id) in [(3, "theirs"), (4, "theirs"), (5, "ours")] {
        foreign_directory(&cluster, host, host, id).await;
        let before = cluster.log(host);
        let options = if host == 4 { cluster.broker(host) } else { cluster.options(host) };
        cluster.start_with(host, Options { cluster_id: Some(id.into()), ..options }).await;
        let error = cluster.failure(host).await;
        assert!(matches!(error, QuorumError::OtherCluster { .. }), "{error}");
        assert!(error.to_string().contains(&format!("belongs to cluster {id:?}")), "{error}");
        assert_eq!(cluster.log(host), before);
    }
    cluster.agree_on("second").await;
    assert_eq!(cluster.node(1).describe().observers, []);
    cluster.finish().await;
}

#[tokio::test]
async fn an_empty_node_with_another_cluster_id_is_refused_by_a_single_seed() {
    let cluster = Cluster::new(voters(&[1]));
    cluster.start(1).await;
    cluster.name(&[1], "ours").await;
    cluster.start_with(2, Options { cluster_id: Some("theirs".into()), ..cluster.broker(2) }).await;
    assert!(matches!(cluster.failure(2).await, QuorumError::OtherCluster { .. }));
    assert_eq!(cluster.node(1).describe().observers, []);
    cluster.finish().await;
}

#[tokio::test]
async fn a_wiped_seed_that_founds_a_second_cluster_is_stopped_by_the_first() {
    let cluster = Cluster::new(voters(&[1]));
    cluster.start(1).await;
    cluster.name(&[1], "ours").await;
    cluster.kill(1).await;
    // Only the first node lists them all, and so promotes them.
    cluster.start_with(1, Options { seeds: voters(&[1, 2, 3]), ..cluster.options(1) }).await;
    cluster.start_all(&[2, 3]).await;
    cluster.voters_become(&[1, 2, 3]).await;
    cluster.agree_on("first").await;

    cluster.isolate(2);
    cluster.wipe(1).await;
    cluster.start(1).await;
    // Their only seed is now a stranger, and they have no leader.
    linger().await;
    cluster.heal();
    assert!(matches!(cluster.failure(1).await, QuorumError::OtherCluster { .. }));
    cluster.agree_on("second").await;
    cluster.finish().await;
}

#[tokio::test]
async fn a_stray_leader_that_lists_a_lone_voter_does_not_stop_it() {
    let cluster = Cluster::new(voters(&[1]));
    cluster.start_all(&[1, 2]).await;
    cluster.agree_on("first").await;
    cluster.kill(2).await;
    let own = Options { node: NodeId(2), seeds: Vec::new(), ..cluster.options(3) };
    cluster.start_with(3, own).await;
    cluster.alias(&address(2), 3);
    linger().await;
    linger().await;
    cluster.set(&[3], "its own").await;
    cluster.finish().await;
}

#[tokio::test]
async fn a_voter_cannot_come_back_as_only_a_broker() {
    let cluster = Cluster::of_three().await;
    cluster.kill(3).await;
    cluster.start_with(3, Options { seeds: voters(&[1, 2]), ..cluster.broker(3) }).await;
    assert!(matches!(cluster.failure(3).await, QuorumError::VoterWithoutRole(NodeId(3))));
    cluster.finish().await;
}

#[tokio::test]
async fn bytes_that_are_no_message_change_nothing() {
    let cluster = Cluster::new(Vec::new());
    let node = cluster.start(1).await;
    for bytes in [&b""[..], b"GET / HTTP/1.1", &[0xff; 64]] {
        let error = node.handle(Bytes::copy_from_slice(bytes)).await.unwrap_err();
        assert!(matches!(error, QuorumError::BadMessage(_)));
    }
    cluster.agree_on("first").await;
    cluster.finish().await;
}
