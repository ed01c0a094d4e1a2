//! Three voters in one process.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_quorum::{Options, ProposeError, Quorum, QuorumError, Reply, Transport};
use klamm_wire::NodeId;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use crate::{setting, value};

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// The members that are running, by node id, which is also their address.
#[derive(Default)]
struct Running(Mutex<BTreeMap<i32, Arc<Quorum>>>);

impl Transport for Running {
    fn call(&self, address: &str, request: Bytes) -> Reply {
        let peer = self.0.lock().get(&address.parse().unwrap()).cloned();
        Box::pin(async move {
            let peer = peer.ok_or(io::ErrorKind::ConnectionRefused)?;
            peer.handle(request).await.map_err(io::Error::other)
        })
    }
}

struct Cluster {
    root: TempDir,
    running: Arc<Running>,
}

impl Cluster {
    async fn found() -> Cluster {
        let cluster = Cluster { root: TempDir::new().unwrap(), running: Arc::default() };
        let mut voters = BTreeMap::new();
        for node in 1..=3 {
            voters.insert(cluster.start(node).await.member(), node.to_string());
        }
        cluster.members()[0].found(voters).await.unwrap();
        cluster
    }

    fn options(&self, node: i32) -> Options {
        let directory = self.root.path().join(node.to_string());
        Options { directory, node: NodeId(node), transport: Some(self.running.clone()) }
    }

    fn members(&self) -> Vec<Arc<Quorum>> {
        self.running.0.lock().values().cloned().collect()
    }

    async fn start(&self, node: i32) -> Arc<Quorum> {
        let quorum = Arc::new(Quorum::start(self.options(node)).await.unwrap());
        self.running.0.lock().insert(node, quorum.clone());
        quorum
    }

    async fn stop(&self, node: i32) {
        let quorum = self.running.0.lock().remove(&node).unwrap();
        quorum.shutdown().await;
    }

    async fn stop_all(self) {
        for member in self.members() {
            self.stop(member.member().node.0).await;
        }
    }

    /// Commits a setting through whichever member leads, and returns that member's id.
    async fn set(&self, text: &str) -> i32 {
        let find_leader = async {
            loop {
                for member in self.members() {
                    match member.propose(&setting(&member.image(), text)).await {
                        Ok(()) => return member.member().node.0,
                        Err(ProposeError::NotLeader | ProposeError::Stale) => {}
                        Err(error) => panic!("{error}"),
                    }
                }
                sleep(Duration::from_millis(20)).await;
            }
        };
        timeout(PATIENCE, find_leader).await.expect("no member leads")
    }

    async fn all_reach(&self, text: &str) {
        for member in self.members() {
            let (mut image, mut commits) = member.subscribe();
            while value(&image) != text {
                image = timeout(PATIENCE, commits.recv()).await.expect("stuck").unwrap().image;
            }
        }
    }
}

#[tokio::test]
async fn the_others_carry_on_without_the_leader_and_it_catches_up() {
    let cluster = Cluster::found().await;
    let leader = cluster.set("first").await;
    cluster.all_reach("first").await;
    cluster.stop(leader).await;
    assert_ne!(cluster.set("second").await, leader);
    let returned = cluster.start(leader).await;
    cluster.all_reach("second").await;
    assert!(cluster.members().iter().all(|member| member.image() == returned.image()));
    cluster.stop_all().await;
}

#[tokio::test]
async fn a_member_that_missed_purged_entries_is_sent_a_snapshot() {
    let cluster = Cluster::found().await;
    let absent = cluster.set("first").await % 3 + 1;
    cluster.stop(absent).await;
    let (mut written, mut last) = (0, String::new());
    let log_bytes =
        |node| std::fs::metadata(cluster.options(node).directory.join("log")).unwrap().len();
    while (1..=3).any(|node| node != absent && log_bytes(node) + 100_000 > written) {
        assert!(written < 40_000_000, "the log was never purged");
        last = format!("{written:20000}");
        cluster.set(&last).await;
        written += last.len() as u64;
    }
    cluster.start(absent).await;
    cluster.all_reach(&last).await;
    cluster.stop(absent).await;
    assert_ne!(value(&cluster.start(absent).await.image()), "", "it has no snapshot");
    cluster.stop_all().await;
}

#[tokio::test]
async fn a_wiped_member_does_not_count_towards_a_majority() {
    let cluster = Cluster::found().await;
    let leader = cluster.set("first").await;
    let (wiped, stopped) = (leader % 3 + 1, (leader + 1) % 3 + 1);
    cluster.stop(wiped).await;
    cluster.stop(stopped).await;
    std::fs::remove_dir_all(cluster.options(wiped).directory).unwrap();
    let stranger = cluster.start(wiped).await;
    assert!(timeout(Duration::from_secs(1), cluster.set("second")).await.is_err());
    assert_eq!(value(&stranger.image()), "");
    cluster.stop_all().await;
}

#[tokio::test]
async fn one_of_three_voters_refuses_to_run_alone() {
    let cluster = Cluster::found().await;
    cluster.set("first").await;
    cluster.stop(1).await;
    let alone = Quorum::start(Options { transport: None, ..cluster.options(1) }).await;
    assert!(matches!(alone.err(), Some(QuorumError::NotAlone(other)) if other.node == NodeId(2)));
    cluster.stop_all().await;
}
