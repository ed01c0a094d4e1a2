//! The background worker's step. It does a bounded slice of each kind of work, so that a
//! checkpoint of thousands of logs holds up no roll and no timed sync.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use klamm_wire::{BrokerEpoch, Monotonic};

use super::checkpoint::{Checkpoint, Scope};
use super::{Directory, Worker};
use crate::error::StorageError;
use crate::log::{Log, LogToken};

const LOGS_PER_STEP: usize = 64;
/// Removing a directory can take milliseconds, where the file system discards blocks as it goes.
const REMOVALS_PER_STEP: usize = 4;
/// How often a directory that is in use takes a checkpoint and frees what idle logs hold.
const TIDY_INTERVAL: Duration = Duration::from_secs(60);
/// How long to wait after space or file descriptors ran out.
const RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Maintenance {
    checkpoint: Option<Checkpoint>,
    checkpoint_is_due: bool,
    tidy_at: Option<Monotonic>,
    /// Logs that a checkpoint has visited, and that may hold buffers that they no longer need.
    warm: BTreeMap<LogToken, Log>,
    retry_at: Option<Monotonic>,
    /// Logs to be tended again at `retry_at`.
    postponed: Vec<Log>,
    closed: bool,
}

impl Maintenance {
    pub(super) fn step(
        &mut self,
        dir: &Directory,
        now: Monotonic,
        progressed: &mut Vec<LogToken>,
    ) -> Option<Monotonic> {
        dir.agenda.begin_step(Worker::Maintenance);
        dir.check_open().ok()?;
        if self.retry_at.take_if(|at| *at <= now).is_some() {
            mem::take(&mut self.postponed).into_iter().for_each(|log| dir.agenda.tend(log));
        }

        // Deleting comes first and is never put off, since it is what frees space.
        let deleting = dir.finish_deletions().and_then(|()| dir.empty_trash(REMOVALS_PER_STEP));
        let mut busy = self.or_retry(deleting, now).unwrap_or(false);
        self.sync_due(dir, now, progressed);
        self.tend(dir, now);
        if self.tidy_at.take_if(|at| *at <= now).is_some() {
            self.tidy(dir);
        }
        if self.retry_at.is_none() {
            let outcome = self.advance_checkpoint(dir, progressed);
            self.or_retry(outcome, now);
        }
        dir.check_open().ok()?;

        // Cleared before looking, so that a writer who crosses a limit meanwhile is heard.
        dir.budget.alerted.store(false, SeqCst);
        let pressed = dir.budget.needs_relief(dir.journal.position());
        dir.budget.alerted.fetch_or(pressed, SeqCst);
        busy |= dir.agenda.has_tending();
        busy |= self.retry_at.is_none()
            && (pressed || self.checkpoint.is_some() || self.checkpoint_is_due);
        if has_changes(dir) || !self.warm.is_empty() || !dir.open_files.is_empty() {
            self.tidy_at.get_or_insert(now + TIDY_INTERVAL);
        }
        [busy.then_some(now), dir.agenda.next_due(), self.retry_at, self.tidy_at]
            .into_iter()
            .flatten()
            .min()
    }

    /// Any other error has taken the directory offline, which has been logged.
    fn or_retry<T>(&mut self, outcome: Result<T, StorageError>, now: Monotonic) -> Option<T> {
        if let (Err(StorageError::Unavailable(cause)), None) = (&outcome, self.retry_at) {
            tracing::warn!("{cause}; trying again in a second");
            self.retry_at = Some(now + RETRY_DELAY);
        }
        outcome.ok()
    }

    fn sync_due(&mut self, dir: &Directory, now: Monotonic, progressed: &mut Vec<LogToken>) {
        let logs = dir.agenda.take_due(now);
        // Whatever is appended after this sets a new timer, and whatever came before is staged.
        logs.iter().for_each(Log::leave_timer);
        if !logs.is_empty() && self.or_retry(dir.sync_logs(&logs, progressed), now).is_none() {
            logs.into_iter().for_each(|log| dir.agenda.sync_within(log, RETRY_DELAY, now));
        }
    }

    fn tend(&mut self, dir: &Directory, now: Monotonic) {
        if let Some(excess) = dir.budget.tail_excess().filter(|_| !dir.agenda.has_tending()) {
            free_tails(dir, excess);
        }
        for _ in 0..LOGS_PER_STEP {
            let Some(log) = dir.agenda.next_to_tend() else { break };
            if self.or_retry(log.tend(), now).is_none() {
                self.postponed.push(log);
            }
        }
    }

    fn tidy(&mut self, dir: &Directory) {
        mem::take(&mut self.warm).values().for_each(Log::cool);
        dir.open_files.close_idle();
        self.checkpoint_is_due |= has_changes(dir);
    }

    fn advance_checkpoint(
        &mut self,
        dir: &Directory,
        progressed: &mut Vec<LogToken>,
    ) -> Result<(), StorageError> {
        let mut checkpoint = match self.checkpoint.take() {
            Some(running) => running,
            None if self.checkpoint_is_due
                || dir.budget.journal_is_long(dir.journal.position()) =>
            {
                let checkpoint = Checkpoint::begin(dir, Scope::Journal)?;
                self.checkpoint_is_due = false;
                checkpoint
            }
            None if dir.budget.much_is_unsynced() => Checkpoint::begin(dir, Scope::Segments)?,
            None => return Ok(()),
        };
        let outcome = checkpoint.advance(LOGS_PER_STEP).and_then(|done| {
            if done {
                checkpoint.commit(dir, progressed)?;
            }
            Ok(done)
        });
        match outcome {
            Ok(true) => self.warm.extend(checkpoint.into_visited().map(|log| (log.token(), log))),
            Ok(false) => self.checkpoint = Some(checkpoint),
            Err(_) => checkpoint.abandon(dir),
        }
        outcome.map(drop)
    }

    pub(super) fn close(
        &mut self,
        dir: &Directory,
        epoch: Option<BrokerEpoch>,
    ) -> Result<(), StorageError> {
        if self.closed {
            return Ok(());
        }
        dir.refuse_callers();
        dir.logs().iter().for_each(Log::await_quiet);
        dir.check_sound()?;
        if let Some(running) = self.checkpoint.take() {
            running.abandon(dir);
        }
        dir.finish_deletions()?;
        // The next start removes any more than these.
        dir.empty_trash(LOGS_PER_STEP)?;
        // The next open does not read enough to find all damage again.
        let epoch = epoch.filter(|_| !dir.logs().iter().any(Log::is_damaged));
        let mut checkpoint = Checkpoint::begin(dir, Scope::Final(epoch))?;
        let outcome =
            checkpoint.advance(usize::MAX).and_then(|_| checkpoint.commit(dir, &mut Vec::new()));
        if outcome.is_err() {
            checkpoint.abandon(dir);
        }
        dir.open_files.close_all();
        self.closed = outcome.is_ok();
        outcome
    }
}

fn has_changes(dir: &Directory) -> bool {
    dir.agenda.has_changed() || dir.budget.journal_bytes(dir.journal.position()) > 0
}

/// Has the largest tails stored, until `bytes` of memory will be free.
fn free_tails(dir: &Directory, mut bytes: u64) {
    let sized = dir.logs().into_iter().map(|log| (log.tail_footprint(), log));
    let mut tails: Vec<_> = sized.filter(|&(size, _)| size > 0).collect();
    tails.sort_by_key(|&(size, _)| Reverse(size));
    for (size, log) in tails {
        log.ask_for_tending();
        bytes = bytes.saturating_sub(size);
        if bytes == 0 {
            break;
        }
    }
}
