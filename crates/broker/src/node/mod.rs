//! A running node, as its owner holds it.

mod data_plane;
mod directories;
mod error;
mod running;

use std::num::NonZero;
use std::panic::resume_unwind;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use klamm_metadata::Endpoint;
use klamm_metadata::settings::BrokerSettings;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{oneshot, watch};

pub use error::{StartError, StopError};
use running::Running;

/// The most threads that wait on disks or do expensive work for requests at one time.
const BLOCKING_THREADS_MAX: usize = 32;

/// A broker and controller, on threads of its own. Dropping it stops it.
pub struct Node {
    endpoints: Vec<Endpoint>,
    /// How many of the `data_directories` are offline.
    offline: watch::Receiver<usize>,
    data_directories: usize,
    /// Dropping this is the order to stop.
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<Result<(), StopError>>>,
}

impl Node {
    /// Recovers the data and returns once clients are being served.
    ///
    /// This blocks. It uses no runtime of the caller's, so it may be called inside one.
    pub fn start(settings: BrokerSettings) -> Result<Node, StartError> {
        let data_directories = settings.log_dirs.len();
        let (count_offline, offline) = watch::channel(0);
        let (report, started) = mpsc::channel();
        let (stop, stopped) = oneshot::channel();
        let run = move || run(Arc::new(settings), &count_offline, &report, stopped);
        let thread = thread::Builder::new()
            .name("klamm-net".into())
            .spawn(run)
            .map_err(StartError::Threads)?;

        let mut node = Node {
            endpoints: Vec::new(),
            offline,
            data_directories,
            stop: Some(stop),
            thread: Some(thread),
        };
        node.endpoints = started.recv().expect("start-up panicked")?;
        Ok(node)
    }

    /// The address that each listener advertises, in the order of the settings.
    pub fn endpoints(&self) -> &[Endpoint] {
        &self.endpoints
    }

    /// Completes once every data directory is offline, so that the node can serve nothing.
    /// [`Node::stop`] then gives the cause.
    pub fn failed(&self) -> impl Future<Output = ()> + Send + use<> {
        let (mut offline, all) = (self.offline.clone(), self.data_directories);
        async move { drop(offline.wait_for(|offline| *offline == all).await) }
    }

    /// Closes the connections, syncs all data and releases the directories.
    pub fn stop(mut self) -> Result<(), StopError> {
        self.join().unwrap_or_else(|panic| resume_unwind(panic))
    }

    fn join(&mut self) -> thread::Result<Result<(), StopError>> {
        self.stop = None;
        self.thread.take().map_or(Ok(Ok(())), JoinHandle::join)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Ok(Err(error)) = self.join() {
            tracing::error!("{error}");
        }
    }
}

/// A node's life, on the thread that owns its runtime.
fn run(
    settings: Arc<BrokerSettings>,
    offline: &watch::Sender<usize>,
    report: &mpsc::Sender<Result<Vec<Endpoint>, StartError>>,
    stopped: oneshot::Receiver<()>,
) -> Result<(), StopError> {
    let started = runtime(&settings)
        .map_err(StartError::Threads)
        .and_then(|runtime| Ok((runtime.block_on(Running::start(settings, offline))?, runtime)));
    let (running, runtime) = match started {
        Ok(started) => started,
        Err(error) => {
            report.send(Err(error)).ok();
            return Ok(());
        }
    };
    report.send(Ok(running.endpoints.clone())).ok();
    let directories = runtime.block_on(async {
        stopped.await.ok();
        running.stop_serving().await
    });
    // This ends every connection and waits for blocking work, so nothing touches a log afterwards.
    drop(runtime);
    Ok(directories.close()?)
}

/// Waking a task on another thread costs a system call and a wake-up, as much as a small request
/// does. Half the cores also leaves the rest to the disk threads and the kernel's write-back.
fn runtime(settings: &BrokerSettings) -> std::io::Result<Runtime> {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let mut builder = match settings.klamm_network_threads.unwrap_or(cores / 2) {
        0 | 1 => Builder::new_current_thread(),
        threads => {
            let mut builder = Builder::new_multi_thread();
            builder.worker_threads(threads);
            builder
        }
    };
    builder
        .max_blocking_threads(BLOCKING_THREADS_MAX)
        .thread_name("klamm-pool")
        .enable_all()
        .build()
}
