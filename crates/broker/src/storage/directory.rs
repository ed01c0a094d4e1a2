//! One data directory, and the way from its logs back to their replicas.

use std::cell::RefCell;

use foldhash::HashMap;
use klamm_log::{DataDir, LogToken};
use klamm_replication::Replica;
use klamm_wire::Uuid;
use parking_lot::RwLock;
use tokio::sync::Notify;

thread_local! {
    /// Empty between uses; kept so that a write allocates nothing.
    static PROGRESSED: RefCell<Vec<LogToken>> = const { RefCell::new(Vec::new()) };
}

pub(crate) struct Directory {
    pub(crate) id: Uuid,
    pub(crate) data: DataDir,
    replicas: RwLock<HashMap<LogToken, Replica>>,
    /// Signalled after the work that can end a pause.
    pub(super) maintained: Notify,
}

impl Directory {
    pub(super) fn new(id: Uuid, data: DataDir) -> Directory {
        Directory { id, data, replicas: RwLock::default(), maintained: Notify::new() }
    }

    /// From now on, `replica` is told of its log's progress.
    pub(crate) fn attach(&self, replica: &Replica) {
        self.replicas.write().insert(replica.log().token(), replica.clone());
    }

    /// Fails the replica's requests and erases its log.
    pub(crate) fn delete(&self, replica: &Replica) {
        replica.resign();
        self.replicas.write().remove(&replica.log().token());
        self.data.delete(replica.log());
    }

    /// Writes what anyone has staged for the journal, and wakes those who waited for that.
    pub(crate) fn write_staged(&self) {
        self.step(DataDir::write_staged);
    }

    /// Waits until the directory can take more from producers.
    pub(crate) async fn resumed(&self) {
        loop {
            let maintained = self.maintained.notified();
            if !self.data.should_pause() {
                return;
            }
            maintained.await;
        }
    }

    /// Runs one of the directory's steps, and tells the replicas whose logs it moved on.
    pub(super) fn step<T>(&self, step: impl FnOnce(&DataDir, &mut Vec<LogToken>) -> T) -> T {
        PROGRESSED.with_borrow_mut(|progressed| {
            let outcome = step(&self.data, progressed);
            let replicas = self.replicas.read();
            let progressed = progressed.drain(..).filter_map(|token| replicas.get(&token));
            progressed.for_each(Replica::handle_log_progress);
            outcome
        })
    }
}
