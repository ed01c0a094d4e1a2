//! Opens the data directories and runs their blocking work on threads of its own.

mod directory;
mod workers;

use std::sync::Arc;

use klamm_log::{Claim, DataDir, DataDirConfig, Log, OpenError, StorageError};
use klamm_wire::Uuid;
use tokio::sync::watch;

pub(crate) use directory::Directory;
use workers::Workers;

use crate::clock;

/// All of a node's data directories.
#[derive(Clone)]
pub(crate) struct Directories(Arc<[Arc<Directory>]>);

/// The directories with their threads. Closing it is what makes a stop clean.
pub(crate) struct Storage {
    pub(crate) directories: Directories,
    workers: Vec<Workers>,
}

/// A log that recovery found.
pub(crate) struct Recovered {
    pub(crate) directory: Arc<Directory>,
    pub(crate) log: Log,
}

impl Storage {
    /// Recovers the directories side by side. `offline` counts those that fail from then on.
    pub(crate) fn open(
        claims: &[Claim],
        config: impl Fn(&Claim) -> DataDirConfig + Sync,
        offline: &watch::Sender<usize>,
    ) -> Result<(Storage, Vec<Recovered>), OpenError> {
        let open = |claim| DataDir::open(claim, config(claim), clock::now());
        let opened: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> = claims.iter().map(|claim| scope.spawn(|| open(claim))).collect();
            let joined = threads.into_iter().map(|thread| thread.join());
            joined.map(|outcome| outcome.expect("recovery panicked")).collect::<Result<_, _>>()
        })?;

        let (mut directories, mut recovered) = (Vec::new(), Vec::new());
        for (claim, (data, logs)) in claims.iter().zip(opened) {
            let directory = Arc::new(Directory::new(claim.directory_id(), data));
            let in_directory = |log| Recovered { directory: directory.clone(), log };
            recovered.extend(logs.into_iter().map(in_directory));
            directories.push(directory);
        }
        let start = |directory| Workers::start(directory, offline.clone());
        let workers = directories.iter().map(start).collect();
        Ok((Storage { directories: Directories(directories.into()), workers }, recovered))
    }

    /// Stops the threads, then moves everything into segments and syncs it.
    pub(crate) fn close(self) -> Result<(), StorageError> {
        drop(self.workers);
        let closed: Vec<_> = self.directories.iter().map(|dir| dir.data.close()).collect();
        closed.into_iter().collect()
    }
}

impl Directories {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Directory>> {
        self.0.iter()
    }

    pub(crate) fn with_id(&self, id: Uuid) -> Option<&Arc<Directory>> {
        self.iter().find(|directory| directory.id == id)
    }
}
