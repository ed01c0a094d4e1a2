//! How much memory, journal, unsynced data and disk a directory is using, against its limits.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::SeqCst};

use klamm_wire::Monotonic;

use super::Directory;
use crate::config::DataDirConfig;
use crate::error::StorageError;
use crate::log::Origin;

/// Other programs use the disk too, so an estimate of free space lasts only this long.
const SPACE_CHECK_MILLIS: u64 = 100;
/// The blocks that a checkpoint may need for one log, besides those of its tail.
const BYTES_PER_CHANGED_LOG: u64 = 16 * 1024;

pub(crate) struct Budget {
    limits: DataDirConfig,
    tail_bytes: AtomicU64,
    changed_logs: AtomicU64,
    unsynced_bytes: AtomicU64,
    /// The position where the journal's oldest file starts.
    journal_start: AtomicU64,
    /// Whether maintenance knows that it has a budget to relieve.
    pub(super) alerted: AtomicBool,
    free_bytes: AtomicI64,
    check_space_at_millis: AtomicU64,
}

impl Budget {
    pub(super) fn new(limits: DataDirConfig, journal_start: u64) -> Budget {
        Budget {
            limits,
            tail_bytes: 0.into(),
            changed_logs: 0.into(),
            unsynced_bytes: 0.into(),
            journal_start: journal_start.into(),
            alerted: false.into(),
            free_bytes: 0.into(),
            check_space_at_millis: 0.into(),
        }
    }

    /// One tail's footprint has changed.
    pub(crate) fn resize_tail(&self, before: u64, after: u64) {
        if after != before {
            self.tail_bytes.fetch_add(after.wrapping_sub(before), SeqCst);
        }
    }

    pub(crate) fn add_changed_log(&self) {
        self.changed_logs.fetch_add(1, SeqCst);
    }

    pub(crate) fn remove_changed_log(&self) {
        self.changed_logs.fetch_sub(1, SeqCst);
    }

    pub(crate) fn add_unsynced(&self, bytes: u64) {
        self.unsynced_bytes.fetch_add(bytes, SeqCst);
    }

    pub(super) fn unsynced_bytes(&self) -> u64 {
        self.unsynced_bytes.load(SeqCst)
    }

    pub(super) fn remove_unsynced(&self, bytes: u64) {
        self.unsynced_bytes.fetch_sub(bytes, SeqCst);
    }

    pub(super) fn set_journal_start(&self, position: u64) {
        self.journal_start.store(position, SeqCst);
    }

    pub(super) fn journal_bytes(&self, position: u64) -> u64 {
        position.saturating_sub(self.journal_start.load(SeqCst))
    }

    /// How much tail memory to free now. Freeing much at once makes for fewer, larger writes.
    pub(super) fn tail_excess(&self) -> Option<u64> {
        let (used, max) = (self.tail_bytes.load(SeqCst), self.limits.tail_bytes_max);
        (used > max - max / 4).then(|| used - max / 4)
    }

    pub(super) fn journal_is_long(&self, position: u64) -> bool {
        self.journal_bytes(position) > self.limits.journal_bytes_max / 2
    }

    pub(super) fn much_is_unsynced(&self) -> bool {
        self.unsynced_bytes() > self.limits.unsynced_bytes_max / 2
    }

    pub(super) fn needs_relief(&self, journal_position: u64) -> bool {
        self.tail_excess().is_some()
            || self.journal_is_long(journal_position)
            || self.much_is_unsynced()
    }

    pub(super) fn reserve_bytes(&self) -> u64 {
        self.limits.reserve_bytes
    }

    pub(super) fn is_spent(&self, journal_position: u64) -> bool {
        self.tail_bytes.load(SeqCst) > self.limits.tail_bytes_max
            || self.journal_bytes(journal_position) > self.limits.journal_bytes_max
            || self.unsynced_bytes() > self.limits.unsynced_bytes_max
    }
}

impl Directory {
    /// Takes `bytes` from the free space, unless that would leave too little for the tails, the
    /// next checkpoint and the reserve.
    pub(crate) fn claim_space(
        &self,
        bytes: u64,
        origin: Origin,
        now: Monotonic,
    ) -> Result<(), StorageError> {
        let budget = &self.budget;
        let reserve_bytes = budget.tail_bytes.load(SeqCst)
            + budget.changed_logs.load(SeqCst) * BYTES_PER_CHANGED_LOG
            + match origin {
                Origin::Client => budget.limits.reserve_bytes,
                Origin::Coordinator | Origin::Bookkeeping => budget.limits.reserve_bytes / 4,
            };
        let needed = reserve_bytes.saturating_add(bytes);
        let millis = now.0.as_millis() as u64;
        let estimate = budget.free_bytes.fetch_sub(bytes as i64, SeqCst).max(0) as u64;
        if estimate >= needed && millis < budget.check_space_at_millis.load(SeqCst) {
            return Ok(());
        }
        let free_bytes = self.fs.space(&self.root).map_err(|fault| self.judge(fault))?.free_bytes;
        let left = free_bytes.saturating_sub(bytes).min(i64::MAX as u64);
        budget.free_bytes.store(left as i64, SeqCst);
        budget.check_space_at_millis.store(millis + SPACE_CHECK_MILLIS, SeqCst);
        if free_bytes < needed {
            return Err(StorageError::DiskFull { free_bytes, reserve_bytes });
        }
        Ok(())
    }
}
