//! Snapshots, large entries and disks that fail.

use std::fs;
use std::process::Command;
use std::time::Duration;

use klamm_quorum::{ProposeError, QuorumError};

use crate::cluster::{Cluster, patiently};
use crate::{entry, setting};

/// Writes until every running node has purged its log, and returns the last setting.
async fn write_until_purged(cluster: &Cluster) -> String {
    for round in 1..2000 {
        let text = format!("{round:20000}");
        cluster.agree_on(&text).await;
        if cluster.hosts().iter().all(|&host| cluster.log(host).len() < (round - 1) * text.len()) {
            return text;
        }
    }
    panic!("the logs were never purged");
}

#[tokio::test]
async fn members_that_are_new_or_missed_purged_entries_are_sent_a_snapshot() {
    let cluster = Cluster::of_three().await;
    cluster.start_with(4, cluster.broker(4)).await;
    cluster.agree_on("second").await;
    cluster.kill(3).await;
    cluster.kill(4).await;
    let last = write_until_purged(&cluster).await;
    cluster.start_all(&[3, 5]).await;
    cluster.start_with(4, cluster.broker(4)).await;
    cluster.start_with(6, cluster.broker(6)).await;
    cluster.reach(&[3, 4, 5, 6], &last).await;
    for host in 3..=6 {
        assert!(cluster.directory(host).join("snapshot").exists());
        assert_eq!(cluster.node(host).image().cluster_id(), "ours");
    }
    cluster.finish().await;
}

#[tokio::test]
async fn an_entry_that_takes_seconds_to_arrive_gets_through_and_causes_no_election() {
    let cluster = Cluster::of_three().await;
    cluster.start_with(4, cluster.broker(4)).await;
    let reign = cluster.leader().await;
    cluster.delay_each_kilobyte(Duration::from_micros(400));
    cluster.agree_on(&"x".repeat(8 << 20)).await;
    assert_eq!(cluster.leader().await, reign);
    cluster.finish().await;
}

#[tokio::test]
async fn a_member_that_is_restored_from_an_old_backup_is_brought_up_to_date() {
    let cluster = Cluster::of_three().await;
    let follower = cluster.leader().await.0 % 3 + 1;
    let backup = cluster.log(follower);
    cluster.agree_on("second").await;
    cluster.agree_on("third").await;
    cluster.kill(follower).await;
    fs::write(cluster.directory(follower).join("log"), backup).unwrap();
    cluster.start(follower).await;
    cluster.agree_on("fourth").await;
    cluster.finish().await;
}

/// Has `host` commit until it cannot.
async fn write_until_refused(cluster: &Cluster, host: i32) -> ProposeError {
    let node = cluster.node(host);
    for round in 0..2000 {
        let entry = entry(&node.image(), setting(&format!("{round:20000}")));
        if let Err(error) = patiently(node.propose(&entry)).await {
            return error;
        }
    }
    panic!("it never met the fault");
}

#[tokio::test]
async fn a_failed_write_stops_the_member_with_the_cause_and_the_others_carry_on() {
    // Each file is replaced by way of a draft, which cannot be made where a directory is.
    for draft in ["log.new", "snapshot.new"] {
        let cluster = Cluster::of_three().await;
        let (leader, _) = cluster.leader().await;
        let (node, obstacle) = (cluster.node(leader), cluster.directory(leader).join(draft));
        fs::create_dir(&obstacle).unwrap();
        write_until_refused(&cluster, leader).await;
        let error = patiently(node.failed()).await;
        let cause = format!("cannot use {obstacle:?}");
        assert!(matches!(&error, QuorumError::Disk(it) if it.starts_with(&cause)), "{error}");
        cluster.set(&cluster.hosts_but(leader), "second").await;
        assert_eq!(cluster.seen_leader(leader), None);

        cluster.kill(leader).await;
        fs::remove_dir(&obstacle).unwrap();
        cluster.start(leader).await;
        cluster.reach(&[leader], "second").await;
        cluster.finish().await;
    }
}

#[tokio::test]
async fn a_leader_whose_disk_hangs_gives_way() {
    let cluster = Cluster::of_three().await;
    let (leader, _) = cluster.leader().await;
    // Opening a pipe blocks until its other end is opened.
    let draft = cluster.directory(leader).join("log.new");
    assert!(Command::new("mkfifo").arg(&draft).status().unwrap().success());
    assert_eq!(write_until_refused(&cluster, leader).await, ProposeError::NotLeader);
    cluster.set(&cluster.hosts_but(leader), "second").await;
    let _reader = fs::File::open(&draft).unwrap();
    assert!(matches!(cluster.failure(leader).await, QuorumError::Disk(_)));
    cluster.finish().await;
}
