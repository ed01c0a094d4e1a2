//! A running node, as its owner holds it.

mod data_plane;
mod directories;
mod error;
mod listeners;
mod running;
mod serving;

use std::future::pending;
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

use crate::ClusterError;

/// The most threads that wait on disks or do expensive work for requests at one time.
const BLOCKING_THREADS_MAX: usize = 32;

/// A broker, a controller or both, on threads of its own. Dropping it stops it.
pub struct Node {
    endpoints: Vec<Endpoint>,
    /// Closed when the node has stopped serving.
    is_in_sync: watch::Receiver<bool>,
    /// Dropping this is the order to stop.
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<Result<(), StopError>>>,
}

/// How a start ends: serving at these addresses, abandoned, or refused.
type Started = Result<Option<Vec<Endpoint>>, StartError>;

/// How a node's thread and its owner talk.
struct Channels {
    started: mpsc::Sender<Started>,
    is_in_sync: watch::Sender<bool>,
    stopped: oneshot::Receiver<()>,
}

impl Node {
    /// Joins the cluster, recovers the data and returns once clients are being served.
    ///
    /// This blocks, for as long as most of the controllers are down. It uses no runtime of the
    /// caller's, so it may be called inside one.
    pub fn start(settings: BrokerSettings) -> Result<Node, StartError> {
        Ok(Node::start_unless(settings, pending())?.expect("nothing abandons this start"))
    }

    /// Like [`Node::start`], but stops cleanly and gives `None` if `abandoned` completes first.
    pub fn start_unless(
        settings: BrokerSettings,
        abandoned: impl Future<Output = ()> + Send + 'static,
    ) -> Result<Option<Node>, StartError> {
        let (started, start) = mpsc::channel();
        let (tell_in_sync, is_in_sync) = watch::channel(false);
        let (stop, stopped) = oneshot::channel();
        let channels = Channels { started, is_in_sync: tell_in_sync, stopped };
        let thread = thread::Builder::new()
            .name("klamm-net".into())
            .spawn(move || run(Arc::new(settings), abandoned, channels))
            .map_err(StartError::Threads)?;

        let mut node =
            Node { endpoints: Vec::new(), is_in_sync, stop: Some(stop), thread: Some(thread) };
        Ok(start.recv().expect("start-up panicked")?.map(|endpoints| {
            node.endpoints = endpoints;
            node
        }))
    }

    /// The address that each listener for clients advertises, in the order of the settings.
    pub fn endpoints(&self) -> &[Endpoint] {
        &self.endpoints
    }

    /// Completes once the node's replicas have caught up on what they missed while it was down.
    pub fn in_sync(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut is_in_sync = self.is_in_sync.clone();
        async move {
            if is_in_sync.wait_for(|&is_in_sync| is_in_sync).await.is_err() {
                pending().await
            }
        }
    }

    /// Completes if the node can serve nothing: every data directory is offline, or it is no longer
    /// part of its cluster. [`Node::stop`] then gives the cause.
    pub fn failed(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut is_in_sync = self.is_in_sync.clone();
        async move { drop(is_in_sync.wait_for(|_| false).await) }
    }

    /// Hands over its partitions, closes the connections, syncs all data and releases the
    /// directories.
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
    abandoned: impl Future<Output = ()>,
    channels: Channels,
) -> Result<(), StopError> {
    let data_directories = settings.log_dirs.len();
    let opened = runtime(&settings)
        .map_err(StartError::Threads)
        .and_then(|runtime| Ok((runtime.block_on(Running::open(settings))?, runtime)));
    let (mut running, runtime) = match opened {
        Ok(opened) => opened,
        Err(error) => {
            channels.started.send(Err(error)).ok();
            return Ok(());
        }
    };
    let (ended, directories) = runtime.block_on(async {
        let ended = live(&mut running, data_directories, abandoned, channels).await;
        (ended, running.stop_serving().await)
    });
    // This ends every connection and waits for blocking work, so nothing touches a log afterwards.
    drop(runtime);
    directories.close()?;
    Ok(ended?)
}

/// Starts the node and serves until it is told to stop or cannot go on.
async fn live(
    running: &mut Running,
    data_directories: usize,
    abandoned: impl Future<Output = ()>,
    Channels { started, is_in_sync, stopped }: Channels,
) -> Result<(), ClusterError> {
    let (count_offline, mut offline) = watch::channel(0);
    let start = tokio::select! {
        start = running.start(&count_offline) => start.map(Some),
        () = abandoned => Ok(None),
    };
    let is_serving = matches!(start, Ok(Some(_)));
    started.send(start).ok();
    if is_serving {
        tokio::select! {
            error = running.serve(&is_in_sync) => return Err(error),
            _ = offline.wait_for(|&offline| offline == data_directories) => {}
            _ = stopped => running.hand_over().await,
        }
    }
    Ok(())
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
