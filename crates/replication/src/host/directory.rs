//! One data directory, and the way from its logs back to their replicas.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;
use std::task::Waker;

use foldhash::HashMap;
use klamm_log::{DataDir, Log, LogToken};
use klamm_wire::{Monotonic, Now, PartitionId, Uuid};
use parking_lot::{Mutex, RwLock};

use crate::Replica;

thread_local! {
    /// Empty between uses; kept so that a write allocates nothing.
    static PROGRESSED: RefCell<Vec<LogToken>> = const { RefCell::new(Vec::new()) };
}

/// A data directory as recovery leaves it.
pub struct OpenedDirectory {
    /// What the image calls it.
    pub id: Uuid,
    /// The directory.
    pub data: DataDir,
    /// The logs that it holds.
    pub logs: Vec<Log>,
}

/// One of a host's data directories. Its steps are those of [`DataDir`], and also tell the replicas.
pub struct Directory {
    /// What the image calls it.
    pub id: Uuid,
    /// The directory. Its steps must be run through this type.
    pub data: DataDir,
    replicas: RwLock<HashMap<LogToken, Replica>>,
    troubles: Arc<Troubles>,
}

impl Directory {
    pub(super) fn new(id: Uuid, data: DataDir, troubles: Arc<Troubles>) -> Directory {
        Directory { id, data, replicas: RwLock::default(), troubles }
    }

    /// Whether it works. It takes no lock.
    pub fn is_online(&self) -> bool {
        self.data.failure().is_none()
    }

    /// Runs [`DataDir::write_staged`].
    pub fn write_staged(&self) {
        self.step(DataDir::write_staged, |_| {});
    }

    /// Runs [`DataDir::sync_journal`].
    pub fn sync_journal(&self) {
        self.step(DataDir::sync_journal, |_| {});
    }

    /// Runs [`DataDir::maintain`], which is also the step that names the logs in trouble.
    pub fn maintain(&self, now: Now) -> Option<Monotonic> {
        let note_trouble = |log: &Log| {
            if log.failure().is_some() || log.has_lacked_space() {
                self.troubles.note(log.partition());
            }
        };
        self.step(|data, progressed| data.maintain(now, progressed), note_trouble)
    }

    fn step<T>(
        &self,
        step: impl FnOnce(&DataDir, &mut Vec<LogToken>) -> T,
        inspect: impl Fn(&Log),
    ) -> T {
        PROGRESSED.with_borrow_mut(|progressed| {
            let outcome = step(&self.data, progressed);
            let replicas = self.replicas.read();
            for replica in progressed.drain(..).filter_map(|token| replicas.get(&token)) {
                replica.handle_log_progress();
                inspect(replica.log());
            }
            outcome
        })
    }

    /// From now on, `replica` is told of its log's progress.
    pub(super) fn attach(&self, replica: &Replica) {
        self.replicas.write().insert(replica.log().token(), replica.clone());
    }

    pub(super) fn detach(&self, replica: &Replica) {
        self.replicas.write().remove(&replica.log().token());
    }
}

/// The partitions whose logs have failed or run out of space, and who wants to know.
#[derive(Default)]
pub(super) struct Troubles(Mutex<(BTreeSet<PartitionId>, Option<Waker>)>);

impl Troubles {
    fn note(&self, id: PartitionId) {
        self.0.lock().0.insert(id);
        self.wake();
    }

    pub(super) fn wake(&self) {
        let waker = self.0.lock().1.take();
        waker.into_iter().for_each(Waker::wake);
    }

    pub(super) fn take(&self, waker: &Waker) -> BTreeSet<PartitionId> {
        mem::replace(&mut *self.0.lock(), (BTreeSet::new(), Some(waker.clone()))).0
    }
}
