//! The two threads of a data directory. One only syncs the journal, so that a producer that waits
//! for a sync never waits behind a roll, a checkpoint or a delete.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use klamm_log::Worker;
use klamm_wire::Monotonic;
use parking_lot::{Condvar, Mutex};
use tokio::sync::watch;

use super::Directory;
use crate::clock;
use crate::fatal::AbortOnPanic;

/// How soon a directory that nothing is using is found to have failed.
const PROBE_INTERVAL: Duration = Duration::from_secs(5);

/// Dropping this stops the threads and waits for them.
pub(super) struct Workers(Vec<(Arc<Bell>, JoinHandle<()>)>);

impl Workers {
    pub(super) fn start(directory: &Arc<Directory>, offline: watch::Sender<usize>) -> Workers {
        let (sync, maintenance) = (Arc::<Bell>::default(), Arc::<Bell>::default());
        let bells = (sync.clone(), maintenance.clone());
        directory.data.set_waker(move |worker| match worker {
            Worker::Sync => bells.0.ring(Call::Work),
            Worker::Maintenance => bells.1.ring(Call::Work),
        });

        let syncing = spawn("klamm-sync", directory.clone(), sync, |directory| {
            directory.sync_journal();
            None
        });
        let (mut offline, mut probe_at) = (Some(offline), clock::monotonic() + PROBE_INTERVAL);
        let maintaining = spawn("klamm-disk", directory.clone(), maintenance, move |directory| {
            let now = clock::now();
            if probe_at <= now.monotonic {
                probe_at = now.monotonic + PROBE_INTERVAL;
                directory.data.probe();
            }
            let next = directory.maintain(now);
            directory.maintained.notify_waiters();
            if let Some(offline) = offline.take_if(|_| !directory.is_online()) {
                offline.send_modify(|count| *count += 1);
            }
            offline.is_some().then(|| next.map_or(probe_at, |next| next.min(probe_at)))
        });
        Workers(vec![syncing, maintaining])
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        for (bell, thread) in self.0.drain(..) {
            bell.ring(Call::Stop);
            thread.join().expect("a worker aborts instead of unwinding");
        }
    }
}

/// Runs `work` now, and again whenever the bell rings or the deadline that it returned passes.
fn spawn(
    name: &str,
    directory: Arc<Directory>,
    bell: Arc<Bell>,
    mut work: impl FnMut(&Directory) -> Option<Monotonic> + Send + 'static,
) -> (Arc<Bell>, JoinHandle<()>) {
    let heard = bell.clone();
    let thread = thread::Builder::new().name(name.to_owned()).spawn(move || {
        let _guard = AbortOnPanic;
        while heard.wait(work(&directory)) != Call::Stop {}
    });
    (bell, thread.expect("the system refuses a new thread"))
}

#[derive(Default)]
struct Bell {
    call: Mutex<Call>,
    rung: Condvar,
}

/// A later one overrides an earlier one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Call {
    #[default]
    None,
    Work,
    Stop,
}

impl Bell {
    fn ring(&self, call: Call) {
        {
            let mut pending = self.call.lock();
            *pending = call.max(*pending);
        }
        self.rung.notify_one();
    }

    fn wait(&self, deadline: Option<Monotonic>) -> Call {
        let mut call = self.call.lock();
        let is_silent = |call: &mut Call| *call == Call::None;
        match deadline {
            Some(deadline) => {
                self.rung.wait_while_until(&mut call, is_silent, clock::instant(deadline));
            }
            None => self.rung.wait_while(&mut call, is_silent),
        }
        std::mem::take(&mut call)
    }
}
