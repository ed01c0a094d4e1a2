use std::fs;

use klamm_wire::Uuid;
use openraft::storage::{RaftLogStorage, RaftLogStorageExt, RaftStateMachine};
use openraft::testing::{StoreBuilder, Suite};
use openraft::{CommittedLeaderId, EntryPayload, RaftLogReader, RaftSnapshotBuilder};
use tempfile::TempDir;
use tokio::sync::watch;

use super::*;
use crate::{LogId, RaftEntry, Types, Vote};

const NODE: NodeId = NodeId(1);
/// The empty frame that follows every sync.
const SEAL_BYTES: usize = 20;

impl From<u64> for Member {
    fn from(number: u64) -> Member {
        Member { node: NodeId(number as i32), directory: Uuid(number.into()) }
    }
}

fn id(term: u64, index: u64) -> LogId {
    LogId::new(CommittedLeaderId::new(term, 1.into()), index)
}

fn blank(term: u64, index: u64) -> RaftEntry {
    RaftEntry { log_id: id(term, index), payload: EntryPayload::Blank }
}

async fn ids(log: &mut LogStore) -> Vec<LogId> {
    log.try_get_log_entries(..).await.unwrap().iter().map(|entry| entry.log_id).collect()
}

struct Builder;

impl StoreBuilder<Types, LogStore, Machine, TempDir> for Builder {
    async fn build(&self) -> RaftResult<(TempDir, LogStore, Machine)> {
        let directory = TempDir::new().unwrap();
        let machine = Machine::load(Arc::new(SnapshotFile::new(directory.path().join("snapshot"))));
        // The suite purges without taking a snapshot first, which Raft itself never does.
        let (_, all_covered) = watch::channel(Some(id(u64::MAX, u64::MAX)));
        let path = directory.path().join("log");
        drop(LogStore::open(path.clone(), NODE, watch::channel(None).1));
        Ok((directory, LogStore::open(path, NODE, all_covered).unwrap(), machine.unwrap()))
    }
}

#[test]
fn passes_openrafts_storage_suite() {
    Suite::test_all(Builder).unwrap();
}

/// A directory with entries 0 to 2, and where the frames of the last of them start.
async fn three_entries() -> (TempDir, usize) {
    let directory = TempDir::new().unwrap();
    let (mut log, _) = open(directory.path(), NODE).unwrap();
    log.blocking_append([blank(1, 0), blank(1, 1)]).await.unwrap();
    let last_start = fs::read(directory.path().join("log")).unwrap().len();
    log.blocking_append([blank(1, 2)]).await.unwrap();
    (directory, last_start)
}

/// The same, with entries 0 and 1 replaced by a snapshot.
async fn purged() -> TempDir {
    let (directory, _) = three_entries().await;
    let (mut log, mut machine) = open(directory.path(), NODE).unwrap();
    machine.apply([blank(1, 0), blank(1, 1)]).await.unwrap();
    machine.get_snapshot_builder().await.build_snapshot().await.unwrap();
    log.purge(id(1, 1)).await.unwrap();
    directory
}

#[tokio::test]
async fn every_kind_of_change_survives_a_restart() {
    let directory = purged().await;
    let (mut log, _) = open(directory.path(), NODE).unwrap();
    let (owner, vote) = (log.owner(), Vote::new_committed(2, 7.into()));
    log.save_vote(&vote).await.unwrap();
    log.blocking_append([blank(1, 3), blank(1, 4)]).await.unwrap();
    log.truncate(id(1, 3)).await.unwrap();
    log.blocking_append([blank(2, 3)]).await.unwrap();

    let (mut log, mut machine) = open(directory.path(), NODE).unwrap();
    assert_eq!(log.owner(), owner);
    assert_eq!(log.read_vote().await.unwrap(), Some(vote));
    assert_eq!(log.purged(), Some(id(1, 1)));
    assert_eq!(ids(&mut log).await, [id(1, 2), id(2, 3)]);
    assert_eq!(machine.applied_state().await.unwrap().0, Some(id(1, 1)));
}

#[tokio::test]
async fn a_torn_last_write_is_cut_and_the_log_goes_on() {
    let (directory, last_start) = three_entries().await;
    let path = directory.path().join("log");
    let mut whole = fs::read(&path).unwrap();
    whole.truncate(whole.len() - SEAL_BYTES);
    // The seal before the last frame is synced only with it, so any part of either can be lost.
    let unsynced = last_start - SEAL_BYTES..whole.len();
    let cut_short = unsynced.clone().step_by(5).map(|end| whole[..end].to_vec());
    let holed = unsynced.step_by(5).map(|at| {
        let mut bytes = whole.clone();
        bytes[at] ^= 0xff;
        bytes
    });
    for bytes in cut_short.chain(holed) {
        fs::write(&path, bytes).unwrap();
        let (mut log, _) = open(directory.path(), NODE).unwrap();
        assert_eq!(ids(&mut log).await, [id(1, 0), id(1, 1)]);
        log.blocking_append([blank(2, 2)]).await.unwrap();
        let (mut log, _) = open(directory.path(), NODE).unwrap();
        assert_eq!(ids(&mut log).await, [id(1, 0), id(1, 1), id(2, 2)]);
    }
}

#[tokio::test]
async fn damage_to_any_synced_byte_is_refused_untouched() {
    for (directory, name) in [(three_entries().await.0, "log"), (purged().await, "snapshot")] {
        let path = directory.path().join(name);
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() - SEAL_BYTES {
            let mut bytes = whole.clone();
            bytes[at] ^= 1;
            fs::write(&path, &bytes).unwrap();
            match open(directory.path(), NODE).err() {
                Some(StorageError::Damaged { path: named, position, .. }) => {
                    assert_eq!(named, path);
                    assert!((at.saturating_sub(120)..=at).contains(&position), "{position} {at}");
                }
                other => panic!("byte {at} of {name} gave {other:?}"),
            }
            assert_eq!(fs::read(&path).unwrap(), bytes);
        }
    }
}

#[tokio::test]
async fn a_missing_file_is_not_taken_for_a_fresh_start() {
    for name in ["log", "snapshot"] {
        let directory = purged().await;
        let path = directory.path().join(name);
        fs::remove_file(&path).unwrap();
        let error = open(directory.path(), NODE).err();
        assert!(matches!(error, Some(StorageError::Missing(missing)) if missing == path));
    }
}

#[tokio::test]
async fn entries_are_purged_only_once_a_snapshot_on_disk_covers_them() {
    let (directory, _) = three_entries().await;
    let (mut log, mut machine) = open(directory.path(), NODE).unwrap();
    let take_snapshot = async {
        tokio::task::yield_now().await;
        assert_eq!(ids(&mut open(directory.path(), NODE).unwrap().0).await.len(), 3);
        machine.apply([blank(1, 0), blank(1, 1)]).await.unwrap();
        machine.get_snapshot_builder().await.build_snapshot().await.unwrap();
    };
    tokio::join!(log.purge(id(1, 1)), take_snapshot).0.unwrap();
    assert_eq!(ids(&mut open(directory.path(), NODE).unwrap().0).await, [id(1, 2)]);
}

#[tokio::test]
async fn another_nodes_log_is_refused() {
    let (directory, _) = three_entries().await;
    let error = open(directory.path(), NodeId(2)).err().unwrap().to_string();
    assert!(error.contains("belongs to node 1, but node.id is 2"), "{error}");
}
