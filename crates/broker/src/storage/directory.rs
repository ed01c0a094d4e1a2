//! One data directory, as a connection waits on it.

use std::ops::Deref;
use std::sync::Arc;

use klamm_replication as core;
use tokio::sync::Notify;

pub(crate) struct Directory {
    core: Arc<core::Directory>,
    /// Signalled after the work that can end a pause.
    pub(super) maintained: Notify,
}

impl Directory {
    pub(super) fn new(core: Arc<core::Directory>) -> Directory {
        Directory { core, maintained: Notify::new() }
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
}

impl Deref for Directory {
    type Target = core::Directory;

    fn deref(&self) -> &core::Directory {
        &self.core
    }
}
