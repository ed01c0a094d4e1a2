//! A quorum of one.

use std::fs;

use klamm_metadata::{Entry, Image};
use klamm_quorum::{Options, ProposeError, Quorum};
use tempfile::TempDir;

use crate::cluster::Cluster;
use crate::{entry, value};

fn setting(image: &Image, value: &str) -> Entry {
    entry(image, crate::setting(value))
}

async fn start(directory: &TempDir) -> Quorum {
    let directory = directory.path().join("metadata");
    Quorum::start(Options { directory, ..Cluster::new(Vec::new()).lone(1) }).await.unwrap()
}

#[tokio::test]
async fn leads_at_once_and_remembers_across_restarts() {
    let directory = TempDir::new().unwrap();
    let mut previous = (None, String::new());
    for round in 0..3 {
        let quorum = start(&directory).await;
        assert_eq!(value(&quorum.image()), previous.1);
        assert!(previous.0.is_none_or(|member| member == quorum.member()));
        previous = (Some(quorum.member()), round.to_string());
        quorum.propose(&setting(&quorum.image(), &previous.1)).await.unwrap();
        quorum.shutdown().await;
    }
}

#[tokio::test]
async fn starts_after_a_crash_at_any_point_of_its_founding() {
    let directory = TempDir::new().unwrap();
    start(&directory).await.shutdown().await;
    let log = directory.path().join("metadata/log");
    let whole = fs::read(&log).unwrap();
    // The first frame is whole before the file has its name.
    for end in (60..whole.len()).step_by(25) {
        fs::write(&log, &whole[..end]).unwrap();
        let quorum = start(&directory).await;
        quorum.propose(&setting(&quorum.image(), "served")).await.unwrap();
        quorum.shutdown().await;
    }
}

#[tokio::test]
async fn an_entry_decided_on_an_old_image_does_nothing() {
    let directory = TempDir::new().unwrap();
    let quorum = start(&directory).await;
    let (old, mut commits) = quorum.subscribe();
    quorum.propose(&setting(&old, "first")).await.unwrap();
    assert_eq!(quorum.propose(&setting(&old, "late")).await, Err(ProposeError::Stale));
    assert_eq!(value(&commits.try_recv().unwrap().image), "first");
    assert!(commits.try_recv().is_err());
    quorum.shutdown().await;
    assert!(matches!(quorum.propose(&setting(&old, "x")).await, Err(ProposeError::Stopped(_))));
    assert_eq!(value(&start(&directory).await.image()), "first");
}

#[tokio::test]
async fn snapshots_keep_the_log_short() {
    let directory = TempDir::new().unwrap();
    let quorum = start(&directory).await;
    let log_bytes = || fs::metadata(directory.path().join("metadata/log")).unwrap().len();
    // Snapshots are taken in the background, so write until one has had its effect.
    for round in 0.. {
        assert!(round < 2000, "the log is {} bytes and was never purged", log_bytes());
        let before = log_bytes();
        quorum.propose(&setting(&quorum.image(), &format!("{round:20000}"))).await.unwrap();
        if log_bytes() < before {
            break;
        }
    }
    let image = quorum.image();
    quorum.shutdown().await;
    assert_eq!(start(&directory).await.image(), image);
}
