//! The open connections, and which of them gives way to a new one.
//!
//! There is always room for a new one, so clients that stall can neither use up the files that the
//! logs need nor keep a probe out. Nor can a flood of them displace the clients that are let in.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::task::{AbortHandle, JoinSet};

/// When a request on a connection was last let in. One that has had none is a stranger's.
#[derive(Clone, Default)]
pub(crate) struct Standing(Arc<Mutex<Option<Instant>>>);

impl Standing {
    pub(crate) fn renew(&self) {
        *self.0.lock() = Some(Instant::now());
    }
}

pub(crate) struct Connections {
    count_max: usize,
    tasks: JoinSet<()>,
    /// Oldest first. Some may have ended.
    by_age: VecDeque<(AbortHandle, Standing)>,
}

impl Connections {
    pub(crate) fn new(count_max: usize) -> Connections {
        Connections { count_max, tasks: JoinSet::new(), by_age: VecDeque::new() }
    }

    /// Runs a connection's `task`, once there is room for it.
    pub(crate) async fn add(
        &mut self,
        standing: Standing,
        task: impl Future<Output = ()> + Send + 'static,
    ) {
        while self.tasks.try_join_next().is_some() {}
        if self.by_age.len() >= self.count_max {
            self.by_age.retain(|(task, _)| !task.is_finished());
        }
        if self.by_age.len() >= self.count_max
            && let Some((displaced, _)) = self.weakest().and_then(|at| self.by_age.remove(at))
        {
            displaced.abort();
            // Its socket is closed only once the task has run again.
            self.tasks.join_next().await;
        }
        self.by_age.push_back((self.tasks.spawn(task), standing));
    }

    /// Every connection begins as a stranger's, so those keep a quarter of the places. Beyond that
    /// the oldest of them gives way, and otherwise the connection that has been unused for longest.
    fn weakest(&self) -> Option<usize> {
        let last_uses = || self.by_age.iter().map(|(_, standing)| *standing.0.lock());
        if last_uses().filter(Option::is_none).count() > self.count_max / 4 {
            return last_uses().position(|used| used.is_none());
        }
        last_uses().zip(0..).filter(|(used, _)| used.is_some()).min().map(|(_, at)| at)
    }
}
