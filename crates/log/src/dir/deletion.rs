//! Deleting a log: a journal entry decides it, a rename frees its name, and its files go last.

use std::mem;
use std::path::PathBuf;

use parking_lot::Mutex;

use super::{Directory, Worker};
use crate::disk::SyncSet;
use crate::error::StorageError;
use crate::log::Log;

#[derive(Default)]
pub(super) struct Deletions {
    /// Logs whose entry is staged, and whose directory still has its name.
    decided: Mutex<Vec<Log>>,
    /// Held while they are renamed. It says whether a rename is still unsynced.
    deleting: Mutex<bool>,
    /// Renamed directories.
    trash: Mutex<Vec<PathBuf>>,
}

impl Deletions {
    pub(super) fn clear(&self) {
        let _logs = mem::take(&mut *self.decided.lock());
    }
}

impl Directory {
    pub(super) fn delete(&self, log: &Log) {
        // Listed before the entry is staged, so that no checkpoint drops the entry unheeded.
        if !log.mark_deleted(|| self.deletions.decided.lock().push(log.clone())) {
            return;
        }
        self.unregister(log);
        self.reporting(|progressed| self.write_staged(progressed));
        self.agenda.wake(Worker::Maintenance);
    }

    /// Returns once every log deleted so far is durably gone from its name. The caller holds no
    /// log's lock.
    pub(crate) fn finish_deletions(&self) -> Result<(), StorageError> {
        let mut unsynced = self.deletions.deleting.lock();
        let logs = mem::take(&mut *self.deletions.decided.lock());
        logs.iter().for_each(Log::await_quiet);
        if !logs.is_empty() {
            self.commit_journal()?;
        }
        for log in logs {
            *unsynced |= log.discard_files()?;
        }
        if *unsynced {
            let mut root = SyncSet::default();
            root.add_directory(&self.root);
            self.sync_files(&root)?;
            *unsynced = false;
        }
        Ok(())
    }

    pub(crate) fn throw_away(&self, directory: PathBuf) {
        self.deletions.trash.lock().push(directory);
        self.agenda.wake(Worker::Maintenance);
    }

    /// Removes up to `count` renamed directories, and says whether more are left.
    pub(super) fn empty_trash(&self, count: usize) -> Result<bool, StorageError> {
        let trash = &self.deletions.trash;
        for _ in 0..count {
            let Some(directory) = trash.lock().pop() else { break };
            if let Err(fault) = self.fs.remove_dir_all(&directory) {
                trash.lock().push(directory);
                return Err(self.judge(fault));
            }
        }
        Ok(!trash.lock().is_empty())
    }
}
