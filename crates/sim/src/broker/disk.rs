//! One of a broker's disks, which has one data directory and outlasts processes.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use klamm_log::{Claim, DataDir, DataDirConfig, Disk as _, OpenError, Operation, SimDisk};
use klamm_metadata::Partition;
use klamm_replication::OpenedDirectory;
use klamm_wire::{NodeId, Uuid};

use crate::stage::Stage;

const DIRECTORY: &str = "/data";
const ROOMY_BYTES: u64 = 1 << 40;
/// Less than the reserve, so that batches are refused and all else goes on.
const FULL_BYTES: u64 = 4 << 20;

pub(crate) struct Disk {
    files: SimDisk,
    /// Known once the directory has been opened.
    directory: Option<Uuid>,
    fate: Fate,
    /// From when and until when nothing that waits for the disk finishes.
    stall: (Duration, Duration),
    full_until: Option<Duration>,
}

/// What one of the coming operations does. It lasts until the process ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Sound,
    Crashing { loses_power: bool },
    Failing,
}

impl Disk {
    pub(super) fn new(stage: &mut Stage) -> Disk {
        Disk {
            files: SimDisk::new(stage.random.u64(..)),
            directory: None,
            fate: Fate::Sound,
            stall: Default::default(),
            full_until: None,
        }
    }

    pub(super) fn open(
        &mut self,
        node: NodeId,
        journal_bytes_max: u64,
        stage: &mut Stage,
    ) -> Result<OpenedDirectory, OpenError> {
        let files = Arc::new(self.files.clone());
        let claim = Claim::acquire(files, Path::new(DIRECTORY), node, stage.random.u128(..))?;
        let id = *self.directory.insert(claim.directory_id());
        let seed = stage.random.u64(..);
        let config = DataDirConfig { journal_bytes_max, seed, ..DataDirConfig::default() };
        let (data, logs) = DataDir::open(&claim, config, stage.now())?;
        Ok(OpenedDirectory { id, data, logs })
    }

    /// Whether the replica on `node` is in this directory, or on its way to it.
    pub(crate) fn holds(&self, partition: &Partition, node: NodeId) -> bool {
        let places = [partition.directory_on(node), partition.directory_move_on(node)];
        self.directory.is_some() && places.contains(&self.directory)
    }

    pub(super) fn is_sound(&self) -> bool {
        self.fate == Fate::Sound
    }

    pub(super) fn is_failing(&self) -> bool {
        self.fate == Fate::Failing
    }

    /// Whether the power has gone too, if the process has died in one of this disk's operations.
    pub(super) fn crash(&self) -> Option<bool> {
        let Fate::Crashing { loses_power } = self.fate else { return None };
        self.files.crashed_in().map(|_| loses_power)
    }

    pub(crate) fn crash_soon(&mut self, loses_power: bool, stage: &mut Stage) {
        if self.is_sound() {
            self.fate = Fate::Crashing { loses_power };
            self.files.crash_at(None, stage.random.u64(..30));
        }
    }

    /// Fails one operation, or all from one on, or leaves not a byte free.
    pub(super) fn fail_soon(&mut self, stage: &mut Stage) {
        self.fate = Fate::Failing;
        let skip = stage.random.u64(..6);
        match stage.random.u8(..4) {
            0 => self.files.fail_at(None, skip, io::Error::other("a bad sector")),
            1 => self.files.fail_at(Some(Operation::Sync), 0, io::Error::other("a bad sector")),
            2 => self.files.crash_at(None, skip),
            _ => self.files.set_free_bytes(0),
        }
    }

    /// Says whether there was such a directory.
    pub(super) fn erase_log(&self, name: &str) -> bool {
        let root = Path::new(DIRECTORY);
        self.files
            .remove_dir_all(&root.join(name))
            .and_then(|()| self.files.sync_dir(root)?)
            .is_ok()
    }

    pub(crate) fn stall(&mut self, stage: &mut Stage) {
        let now = stage.time();
        if self.stall.1 <= now {
            self.stall = (now, now + stage.millis(100..6000));
        }
    }

    pub(super) fn stalled_until(&self) -> Duration {
        self.stall.1
    }

    pub(super) fn stalled_for(&self, now: Duration) -> Duration {
        if now < self.stall.1 { now - self.stall.0 } else { Duration::ZERO }
    }

    pub(crate) fn fill(&mut self, stage: &mut Stage) {
        self.files.set_free_bytes(FULL_BYTES);
        self.full_until = Some(stage.time() + stage.millis(300..6000));
    }

    pub(super) fn free_space_if_due(&mut self, now: Duration) {
        if self.full_until.take_if(|until| *until <= now).is_some() {
            self.files.set_free_bytes(ROOMY_BYTES);
        }
    }

    /// A disk that has failed is mounted afresh, as its error asks, and so loses its cache too.
    pub(super) fn outlive_process(&mut self, loses_power: bool) {
        if self.is_failing() {
            self.files.set_free_bytes(ROOMY_BYTES);
        }
        if loses_power || self.is_failing() {
            self.files.lose_power();
        } else {
            self.files.kill();
        }
        self.fate = Fate::Sound;
    }
}
