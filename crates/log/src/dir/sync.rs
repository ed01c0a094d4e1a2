//! From staged to written, and from written to durable.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use klamm_wire::Monotonic;

use super::{Directory, Worker};
use crate::disk::SyncSet;
use crate::error::{Fault, StorageError};
use crate::journal::Backlog;
use crate::log::{Log, LogToken};

impl Directory {
    pub(super) fn write_staged(&self, progressed: &mut Vec<LogToken>) {
        if self.failure().is_some() {
            return;
        }
        let outcome = self.journal.try_write(|receipt| progressed.push(receipt.deliver()));
        // The failure has been recorded, and every log reported.
        let _ = self.after_write(outcome);
    }

    /// Returns once all that has been staged is written.
    pub(super) fn write_journal(&self, progressed: &mut Vec<LogToken>) -> Result<(), StorageError> {
        self.check_sound()?;
        self.after_write(self.journal.write(|receipt| progressed.push(receipt.deliver())))
    }

    /// As [`Directory::write_journal`], outside the three steps.
    pub(crate) fn write_journal_now(&self) -> Result<(), StorageError> {
        self.reporting(|progressed| self.write_journal(progressed))
    }

    fn after_write(&self, outcome: Result<Backlog, Fault>) -> Result<(), StorageError> {
        if outcome.map_err(|fault| self.go_offline(fault))? == Backlog::Left {
            self.agenda.wake(Worker::Sync);
        }
        let budget = &self.budget;
        if budget.needs_relief(self.journal.position()) && !budget.alerted.swap(true, SeqCst) {
            self.agenda.wake(Worker::Maintenance);
        }
        Ok(())
    }

    /// Returns once all that has been staged is durable.
    pub(crate) fn commit_journal(&self) -> Result<(), StorageError> {
        self.reporting(|progressed| self.sync_logs(&[], progressed))
    }

    /// Returns once all that has been appended to `log` is durable.
    pub(crate) fn sync_log(&self, log: &Log) -> Result<(), StorageError> {
        self.reporting(|progressed| self.sync_logs(std::slice::from_ref(log), progressed))
    }

    /// Runs work that is none of the three steps, and leaves its progress for maintenance to tell.
    pub(super) fn reporting<T>(&self, work: impl FnOnce(&mut Vec<LogToken>) -> T) -> T {
        let mut progressed = Vec::new();
        let outcome = work(&mut progressed);
        self.agenda.report(&mut progressed);
        outcome
    }

    pub(super) fn sync_urgent(&self, progressed: &mut Vec<LogToken>) {
        self.agenda.begin_step(Worker::Sync);
        // This takes any backlog, and lets those who have only staged join the commit.
        self.write_staged(progressed);
        let logs = self.agenda.take_urgent();
        if logs.is_empty() {
            return;
        }
        logs.iter().for_each(Log::leave_urgent_list);
        self.journal.expect_urgent_syncs();
        if let Err(StorageError::Unavailable(_)) = self.sync_written(&logs, progressed) {
            // Maintenance has a timer, and can try again.
            for log in logs {
                self.agenda.sync_within(log, Duration::ZERO, Monotonic::default());
            }
        }
    }

    pub(super) fn sync_logs(
        &self,
        logs: &[Log],
        progressed: &mut Vec<LogToken>,
    ) -> Result<(), StorageError> {
        self.write_journal(progressed)?;
        self.sync_written(logs, progressed)
    }

    /// A journal entry replays only behind its log's whole prefix, so it is durable only once the
    /// batches that bypassed the journal are too.
    fn sync_written(
        &self,
        logs: &[Log],
        progressed: &mut Vec<LogToken>,
    ) -> Result<(), StorageError> {
        self.check_sound()?;
        let mut files = SyncSet::default();
        let promises: Vec<_> = logs.iter().map(|log| log.begin_sync(&mut files)).collect();
        self.sync_files(&files)?;
        self.journal.sync().map_err(|fault| self.go_offline(fault))?;
        for (log, promise) in logs.iter().zip(promises) {
            progressed.extend(promise.map(|promise| log.finish_sync(promise)));
        }
        Ok(())
    }

    pub(crate) fn sync_files(&self, files: &SyncSet) -> Result<(), StorageError> {
        if files.is_empty() {
            return Ok(());
        }
        let _alone = self.syncing_files.lock();
        self.check_sound()?;
        files.sync(&self.fs, &self.root).map_err(|fault| self.judge(fault))
    }
}
