//! Measures the time for which a connection's task has a thread.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use klamm_wire::Monotonic;
use parking_lot::Mutex;

use crate::clock;

/// It counts reading, decrypting, handling and replying, and no waiting. While it is off it reads
/// no clock.
#[derive(Default)]
pub(crate) struct Stopwatch {
    is_on: AtomicBool,
    laps: Mutex<Laps>,
}

#[derive(Default)]
struct Laps {
    spent: Duration,
    /// Up to when the task's present turn is in `spent`.
    counted_to: Monotonic,
}

impl Stopwatch {
    /// Runs the task's future. Only that may switch and read the stopwatch.
    pub(crate) async fn time<F: Future>(&self, mut future: Pin<&mut F>) -> F::Output {
        poll_fn(|cx| {
            if self.is_on() {
                self.laps.lock().counted_to = clock::monotonic();
            }
            let poll = future.as_mut().poll(cx);
            if self.is_on() {
                self.laps.lock().count_to(clock::monotonic());
            }
            poll
        })
        .await
    }

    pub(super) fn switch(&self, on: bool) {
        if !self.is_on.swap(on, Ordering::Relaxed) && on {
            *self.laps.lock() = Laps { spent: Duration::ZERO, counted_to: clock::monotonic() };
        }
    }

    /// Counts work that another thread did for the task.
    pub(super) fn add(&self, spent: Duration) {
        self.laps.lock().spent += spent;
    }

    /// The time since this was last called.
    pub(super) fn take(&self, now: Monotonic) -> Duration {
        let mut laps = self.laps.lock();
        laps.count_to(now);
        std::mem::take(&mut laps.spent)
    }

    fn is_on(&self) -> bool {
        self.is_on.load(Ordering::Relaxed)
    }
}

impl Laps {
    fn count_to(&mut self, now: Monotonic) {
        self.spent += now.since(self.counted_to);
        self.counted_to = now;
    }
}
