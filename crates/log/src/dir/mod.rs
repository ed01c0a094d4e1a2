//! A data directory: its logs, and the steps that move their bytes to the disk.

mod agenda;
mod budget;
mod checkpoint;
mod checkpoint_file;
mod deletion;
mod directory;
mod discovery;
mod maintenance;
mod open_files;
mod readers;
mod recovery;
mod sync;

use std::path::Path;
use std::sync::Arc;

use klamm_wire::{BrokerEpoch, Monotonic, Now, PartitionId};

use crate::claim::Claim;
use crate::config::{DataDirConfig, LogConfig};
use crate::disk::Space;
use crate::error::{OpenError, StorageError};
use crate::log::{Log, LogToken};
pub use agenda::Worker;
pub(crate) use checkpoint_file::{CheckpointFile, Checkpointed};
pub(crate) use directory::Directory;
pub(crate) use open_files::OpenFile;

/// An open data directory. Clones share it. Dropping the last without [`DataDir::close`] is like
/// being killed: nothing acknowledged is lost, and the next open replays the journal.
///
/// Each step appends to `progressed` the logs whose [`crate::Offsets`] moved or that went offline.
/// A log may be named twice, and by a step other than the one that the appender called.
#[derive(Clone)]
pub struct DataDir(Arc<Owner>);

/// Logs point to their directory and it lists them, so someone has to break the circle.
struct Owner {
    dir: Arc<Directory>,
    claim: Claim,
    clean_epoch: Option<BrokerEpoch>,
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.dir.let_go();
    }
}

impl DataDir {
    /// Recovers the directory, and gives the logs that it holds. They have the default settings
    /// until [`Log::set_config`], and a damaged one has a [`Log::failure`]. All that they hold is
    /// durable.
    pub fn open(
        claim: &Claim,
        config: DataDirConfig,
        now: Now,
    ) -> Result<(DataDir, Vec<Log>), OpenError> {
        let recovery = recovery::Recovery::survey(claim.fs(), claim.path())?;
        let threads = config.opening_threads;
        let dir = Arc::new(recovery.directory(claim.fs(), claim.path(), config, now)?);
        let mut owner = Owner { dir, claim: claim.clone(), clean_epoch: None };
        owner.clean_epoch = recovery.restore_logs(&owner.dir, threads, now)?;
        let logs = owner.dir.logs();
        Ok((DataDir(Arc::new(owner)), logs))
    }

    /// The epoch that [`DataDir::close_in_epoch`] was given, if this is the first open since and
    /// every log is as it was left.
    pub fn clean_epoch(&self) -> Option<BrokerEpoch> {
        self.0.clean_epoch
    }

    /// Sets, once, how to wake the two workers, and wakes both. `wake` is called only when a
    /// worker gains work, possibly under a lock: it must not block or call into this crate.
    pub fn set_waker(&self, wake: impl Fn(Worker) + Send + Sync + 'static) {
        self.0.dir.agenda.set_waker(Box::new(wake));
    }

    /// Sets, once, what to call when a log comes to [need mending](Log::needs_mending). It may be
    /// called under a lock, so it must not block or call into this crate.
    pub fn set_alarm(&self, alarm: impl Fn() + Send + Sync + 'static) {
        self.0.dir.alarm.get_or_init(|| Box::new(alarm));
    }

    /// Starts an empty log. It touches no file: until its first append, it does not outlive the
    /// process. The caller deletes any earlier log of the same partition first.
    pub fn create_log(&self, topic: &str, partition: PartitionId, config: Arc<LogConfig>) -> Log {
        assert!(!topic.contains(['/', '\n']), "{topic:?} is not a topic's name");
        let dir = &self.0.dir;
        let log = Log::new(dir, dir.new_log_id(), topic, partition);
        log.set_config(config);
        log
    }

    /// Closes a log for good. Maintenance removes its files.
    pub fn delete(&self, log: &Log) {
        self.0.dir.delete(log);
    }

    /// Writes all that anyone has appended, unless a write is under way, whose writer then takes
    /// it too. It waits only for the page cache. Call it after every round of appends.
    pub fn write_staged(&self, progressed: &mut Vec<LogToken>) {
        self.0.dir.write_staged(progressed);
    }

    /// One group commit for all the logs that `flush.messages` holds back. Call it each time
    /// [`Worker::Sync`] is woken.
    pub fn sync_journal(&self, progressed: &mut Vec<LogToken>) {
        self.0.dir.sync_urgent(progressed);
    }

    /// Does a slice of the background work, and says when to call again: at once if the time has
    /// passed, and with `None` only when [`Worker::Maintenance`] is woken.
    pub fn maintain(&self, now: Now, progressed: &mut Vec<LogToken>) -> Option<Monotonic> {
        let dir = &self.0.dir;
        let deadline = dir.maintenance.lock().step(dir, now.monotonic, progressed);
        dir.agenda.take_reports(progressed);
        deadline
    }

    /// Whether producers should wait, because the disk or maintenance has fallen behind. Ask again
    /// after each [`DataDir::maintain`]. Appends are never refused for this.
    pub fn should_pause(&self) -> bool {
        let dir = &self.0.dir;
        dir.budget.is_spent(dir.journal.position()) && dir.failure().is_none()
    }

    /// Takes the directory offline if it has been removed, unmounted or made read-only, which it
    /// would otherwise learn only from its next write. It blocks.
    pub fn probe(&self) {
        if let Err(fault) = self.0.claim.check_in_place() {
            self.0.dir.judge(fault);
        }
    }

    /// The size of the file system.
    pub fn space(&self) -> Result<Space, StorageError> {
        let dir = &self.0.dir;
        dir.fs.space(&dir.root).map_err(|fault| dir.judge(fault))
    }

    /// Records are refused once the disk has less than this free.
    pub fn reserve_bytes(&self) -> u64 {
        self.0.dir.budget.reserve_bytes()
    }

    /// How much must be freed for the disk not to be close to refusing records. Close is within as
    /// much again as the reserve, or a GiB if that is less.
    pub fn shortfall_bytes(&self) -> Result<u64, StorageError> {
        let reserve_bytes = self.0.dir.budget.reserve_bytes();
        let wanted_bytes = reserve_bytes.saturating_add(reserve_bytes.min(1 << 30));
        Ok(wanted_bytes.saturating_sub(self.space()?.free_bytes))
    }

    /// Why the directory is offline, if it is. Going offline reports every log as progressed.
    pub fn failure(&self) -> Option<StorageError> {
        self.0.dir.failure()
    }

    /// Where the directory is.
    pub fn path(&self) -> &Path {
        &self.0.dir.root
    }

    /// Stops cleanly: every record goes to its segment and is synced, and the journal is emptied.
    pub fn close(&self) -> Result<(), StorageError> {
        self.close_in_epoch(None)
    }

    /// As [`DataDir::close`], and vouches to the next open for all that was written up to and in
    /// the broker epoch `epoch`, unless a log is damaged.
    pub fn close_in_epoch(&self, epoch: Option<BrokerEpoch>) -> Result<(), StorageError> {
        let dir = &self.0.dir;
        dir.maintenance.lock().close(dir, epoch)
    }
}
