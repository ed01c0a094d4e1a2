//! How the disks are, for those who must not wait on them.

use std::sync::Arc;
use std::time::Duration;

use klamm_log::Stopwatches;
use klamm_wire::{Monotonic, Uuid};

use super::Directories;

/// None of its methods takes a lock.
#[derive(Clone)]
pub(crate) struct DiskHealth {
    pub(super) directories: Directories,
    pub(super) watches: Arc<Stopwatches>,
}

impl DiskHealth {
    /// The data directories that work.
    pub(crate) fn online(&self) -> Vec<Uuid> {
        self.directories.iter().filter(|it| it.is_online()).map(|it| it.id).collect()
    }

    /// The data directories that have failed since they were opened.
    pub(crate) fn offline(&self) -> Vec<Uuid> {
        self.directories.iter().filter(|it| !it.is_online()).map(|it| it.id).collect()
    }

    /// How long the slowest disk operation that is under way has taken so far.
    pub(crate) fn stalled_for(&self, now: Monotonic) -> Duration {
        self.watches.longest(now)
    }
}
