//! The work that appends leave for the two workers, and the waking of those workers.
//!
//! A log is on each list at most once: it keeps a flag for each, under its own lock.

use std::collections::VecDeque;
use std::mem;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use klamm_wire::Monotonic;
use parking_lot::Mutex;

use crate::log::{Log, LogToken};

/// A blocking step that has work to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Worker {
    /// [`crate::DataDir::sync_journal`].
    Sync,
    /// [`crate::DataDir::maintain`].
    Maintenance,
}

type Waker = Box<dyn Fn(Worker) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Agenda {
    lists: Mutex<Lists>,
    waker: OnceLock<Waker>,
    /// For each worker, whether it has been woken since its step last began.
    woken: [AtomicBool; 2],
}

#[derive(Default)]
struct Lists {
    urgent: Vec<Log>,
    timers: Vec<Timer>,
    tending: VecDeque<Log>,
    changed: Vec<Log>,
    /// Progress that was made outside the three steps, and that maintenance passes on.
    reports: Vec<LogToken>,
}

/// All logs with one interval share a deadline, that of the first, and so share one sync.
struct Timer {
    interval: Duration,
    due: Monotonic,
    logs: Vec<Log>,
}

impl Agenda {
    pub(super) fn set_waker(&self, waker: Waker) {
        assert!(self.waker.set(waker).is_ok(), "a directory has one waker");
        for worker in [Worker::Sync, Worker::Maintenance] {
            self.begin_step(worker);
            self.wake(worker);
        }
    }

    pub(crate) fn wake(&self, worker: Worker) {
        if !self.woken[worker as usize].swap(true, SeqCst)
            && let Some(waker) = self.waker.get()
        {
            waker(worker);
        }
    }

    /// Work that arrives from now on wakes the worker again.
    pub(super) fn begin_step(&self, worker: Worker) {
        self.woken[worker as usize].store(false, SeqCst);
    }

    /// Someone is waiting for the log to be synced.
    pub(crate) fn sync_now(&self, log: Log) {
        self.lists.lock().urgent.push(log);
        self.wake(Worker::Sync);
    }

    pub(super) fn take_urgent(&self) -> Vec<Log> {
        mem::take(&mut self.lists.lock().urgent)
    }

    /// The log must be synced within `interval` of `now`.
    pub(crate) fn sync_within(&self, log: Log, interval: Duration, now: Monotonic) {
        let due = now + interval;
        let mut lists = self.lists.lock();
        match lists.timers.iter_mut().find(|timer| timer.interval == interval) {
            Some(timer) => {
                timer.logs.push(log);
                timer.due = timer.due.min(due);
            }
            None => {
                lists.timers.push(Timer { interval, due, logs: vec![log] });
                drop(lists);
                self.wake(Worker::Maintenance);
            }
        }
    }

    pub(super) fn take_due(&self, now: Monotonic) -> Vec<Log> {
        let timers = &mut self.lists.lock().timers;
        timers.extract_if(.., |timer| timer.due <= now).flat_map(|timer| timer.logs).collect()
    }

    pub(super) fn next_due(&self) -> Option<Monotonic> {
        self.lists.lock().timers.iter().map(|timer| timer.due).min()
    }

    /// The log has files to make, a tail to store or write-back to start.
    pub(crate) fn tend(&self, log: Log) {
        self.lists.lock().tending.push_back(log);
        self.wake(Worker::Maintenance);
    }

    pub(super) fn next_to_tend(&self) -> Option<Log> {
        self.lists.lock().tending.pop_front()
    }

    pub(super) fn has_tending(&self) -> bool {
        !self.lists.lock().tending.is_empty()
    }

    /// The next checkpoint must visit these logs.
    pub(crate) fn changed(&self, logs: impl IntoIterator<Item = Log>) {
        let mut lists = self.lists.lock();
        let was_idle = lists.changed.is_empty();
        lists.changed.extend(logs);
        if was_idle && !lists.changed.is_empty() {
            drop(lists);
            self.wake(Worker::Maintenance);
        }
    }

    pub(super) fn take_changed(&self) -> Vec<Log> {
        mem::take(&mut self.lists.lock().changed)
    }

    pub(super) fn has_changed(&self) -> bool {
        !self.lists.lock().changed.is_empty()
    }

    pub(crate) fn report(&self, progressed: &mut Vec<LogToken>) {
        if !progressed.is_empty() {
            self.lists.lock().reports.append(progressed);
            self.wake(Worker::Maintenance);
        }
    }

    pub(super) fn take_reports(&self, progressed: &mut Vec<LogToken>) {
        progressed.extend(mem::take(&mut self.lists.lock().reports));
    }

    pub(super) fn clear(&self) {
        let _lists = mem::take(&mut *self.lists.lock());
    }
}
