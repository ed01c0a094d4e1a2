//! Raft's state machine: the image, and the replay of committed entries on it.

use std::io::Cursor;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use klamm_metadata::{Delta, Entry, FormatError, Image};
use openraft::storage::RaftStateMachine;
use openraft::{
    BasicNode, EntryPayload, ErrorVerb, RaftSnapshotBuilder, Snapshot, StorageIOError,
    StoredMembership,
};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

use super::snapshot::SnapshotFile;
use super::{RaftResult, fatal};
use crate::{LogId, Member, RaftEntry, SnapshotMeta, StorageError, Types};

/// A snapshot is due when the entries since the last one outweigh both this and that snapshot. So
/// start-up replays little, and writing snapshots costs no more than writing the log.
const SNAPSHOT_AFTER_BYTES: usize = 256 << 10;

/// An image that committed entries led to, and how it differs from the one before.
#[derive(Debug)]
pub struct Commit {
    /// The new image.
    pub image: Arc<Image>,
    /// What changed.
    pub delta: Delta,
}

/// What the state machine shows to other threads.
#[derive(Default)]
pub(crate) struct Applied {
    current: Mutex<Current>,
    pub(crate) snapshot_due: Notify,
}

#[derive(Default)]
struct Current {
    image: Arc<Image>,
    subscribers: Vec<mpsc::UnboundedSender<Commit>>,
}

impl Applied {
    pub(crate) fn image(&self) -> Arc<Image> {
        self.current.lock().image.clone()
    }

    pub(crate) fn subscribe(&self) -> (Arc<Image>, mpsc::UnboundedReceiver<Commit>) {
        let (sender, commits) = mpsc::unbounded_channel();
        let mut current = self.current.lock();
        current.subscribers.push(sender);
        (current.image.clone(), commits)
    }

    fn publish(&self, image: Image, delta: &Delta) {
        let Current { image: current, subscribers } = &mut *self.current.lock();
        *current = Arc::new(image);
        let commit = || Commit { image: current.clone(), delta: delta.clone() };
        subscribers.retain(|subscriber| subscriber.send(commit()).is_ok());
    }
}

pub(crate) struct Machine {
    pub(crate) applied: Arc<Applied>,
    last: Option<LogId>,
    membership: StoredMembership<Member, BasicNode>,
    snapshots: Arc<SnapshotFile>,
    bytes_since_snapshot: usize,
    snapshot_bytes: Arc<AtomicUsize>,
}

impl Machine {
    pub(super) fn load(snapshots: Arc<SnapshotFile>) -> Result<Machine, StorageError> {
        let mut machine = Machine {
            applied: Arc::default(),
            last: None,
            membership: StoredMembership::default(),
            snapshots,
            bytes_since_snapshot: 0,
            snapshot_bytes: Arc::default(),
        };
        if let Some(Snapshot { meta, snapshot }) = machine.snapshots.read()? {
            let path = machine.snapshots.path();
            let image = Image::from_bytes(snapshot.get_ref()).map_err(|error| match error {
                FormatError::Newer(_) => StorageError::Newer(path.into()),
                _ => StorageError::damaged(path, 0, error),
            })?;
            machine.restore(meta, snapshot.get_ref().len());
            machine.applied.current.lock().image = Arc::new(image);
        }
        Ok(machine)
    }

    fn restore(&mut self, meta: SnapshotMeta, snapshot_bytes: usize) {
        (self.last, self.membership) = (meta.last_log_id, meta.last_membership);
        self.bytes_since_snapshot = 0;
        self.snapshot_bytes.store(snapshot_bytes, Ordering::Relaxed);
    }

    /// Returns whether the entry took effect.
    fn replay(&mut self, proposal: &[u8]) -> Result<bool, FormatError> {
        self.bytes_since_snapshot += proposal.len();
        let next = self.applied.image().replay(&Entry::from_bytes(proposal)?)?;
        Ok(next.map(|(image, delta)| self.applied.publish(image, &delta)).is_some())
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotBuilder = SnapshotBuilder;

    async fn applied_state(
        &mut self,
    ) -> RaftResult<(Option<LogId>, StoredMembership<Member, BasicNode>)> {
        Ok((self.last, self.membership.clone()))
    }

    async fn apply<I>(&mut self, entries: I) -> RaftResult<Vec<bool>>
    where
        I: IntoIterator<Item = RaftEntry> + Send,
    {
        let mut results = Vec::new();
        for RaftEntry { log_id, payload } in entries {
            results.push(match payload {
                EntryPayload::Blank => true,
                EntryPayload::Normal(proposal) => {
                    self.replay(&proposal).map_err(|error| StorageIOError::apply(log_id, &error))?
                }
                EntryPayload::Membership(membership) => {
                    self.membership = StoredMembership::new(Some(log_id), membership);
                    true
                }
            });
            self.last = Some(log_id);
        }
        let due_at = self.snapshot_bytes.load(Ordering::Relaxed).max(SNAPSHOT_AFTER_BYTES);
        if self.bytes_since_snapshot > due_at {
            self.applied.snapshot_due.notify_one();
        }
        Ok(results)
    }

    async fn get_snapshot_builder(&mut self) -> SnapshotBuilder {
        self.bytes_since_snapshot = 0;
        SnapshotBuilder {
            meta: SnapshotMeta {
                last_log_id: self.last,
                last_membership: self.membership.clone(),
                snapshot_id: format!("{:x}", fastrand::u128(..)),
            },
            image: self.applied.image(),
            snapshots: self.snapshots.clone(),
            snapshot_bytes: self.snapshot_bytes.clone(),
        }
    }

    async fn begin_receiving_snapshot(&mut self) -> RaftResult<Box<Cursor<Vec<u8>>>> {
        Ok(Box::default())
    }

    async fn install_snapshot(
        &mut self,
        meta: &SnapshotMeta,
        snapshot: Box<Cursor<Vec<u8>>>,
    ) -> RaftResult<()> {
        let bytes = snapshot.get_ref();
        let image = Image::from_bytes(bytes).map_err(|error| fatal(ErrorVerb::Read, error))?;
        self.snapshots.write(meta, bytes).map_err(|error| fatal(ErrorVerb::Write, error))?;
        self.restore(meta.clone(), bytes.len());
        let delta = Delta::everything(&image);
        self.applied.publish(image, &delta);
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> RaftResult<Option<Snapshot<Types>>> {
        self.snapshots.read().map_err(|error| fatal(ErrorVerb::Read, error))
    }
}

#[derive(Clone)]
pub(crate) struct SnapshotBuilder {
    meta: SnapshotMeta,
    image: Arc<Image>,
    snapshots: Arc<SnapshotFile>,
    snapshot_bytes: Arc<AtomicUsize>,
}

impl RaftSnapshotBuilder<Types> for SnapshotBuilder {
    /// A large image takes long enough to write that heartbeats must not wait for it.
    async fn build_snapshot(&mut self) -> RaftResult<Snapshot<Types>> {
        let SnapshotBuilder { meta, image, snapshots, snapshot_bytes } = self.clone();
        let built = tokio::task::spawn_blocking(move || {
            let bytes = image.to_bytes();
            snapshots.write(&meta, &bytes)?;
            snapshot_bytes.store(bytes.len(), Ordering::Relaxed);
            Ok::<_, StorageError>(Snapshot { meta, snapshot: Box::new(Cursor::new(bytes)) })
        });
        let built = built.await.map_err(|error| fatal(ErrorVerb::Write, error))?;
        built.map_err(|error| fatal(ErrorVerb::Write, error))
    }
}
