//! A node's life, on the thread that owns its runtime.

use std::num::NonZero;
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::thread;

use klamm_metadata::Endpoint;
use klamm_metadata::settings::BrokerSettings;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{oneshot, watch};

use super::running::{Ending, Running};
use super::{StartError, StopError};

/// The most threads that wait on disks or do expensive work for requests at one time.
const BLOCKING_THREADS_MAX: usize = 32;

/// How a node's thread and its owner talk.
pub(super) struct Channels {
    /// Told how the start ends: serving at these addresses, abandoned, or refused.
    pub(super) started: mpsc::Sender<Result<Option<Vec<Endpoint>>, StartError>>,
    pub(super) is_in_sync: watch::Sender<bool>,
    pub(super) stopped: oneshot::Receiver<()>,
}

/// Serves until the node is told to stop or cannot go on.
///
/// A node cannot follow the metadata without a disk for it. If that disk fails and the node has
/// another, it starts over there, as a member that has lost its log.
pub(super) fn run(
    mut settings: BrokerSettings,
    abandoned: impl Future<Output = ()>,
    Channels { started, is_in_sync, mut stopped }: Channels,
) -> Result<(), StopError> {
    let (mut abandoned, mut started) = (pin!(abandoned), Some(started));
    let mut spare_disks = settings.log_dirs.len() - 1;
    loop {
        let is_first = started.is_some();
        let run = run_once(&settings, async |running| {
            let start = tokio::select! {
                start = running.start() => start.map(Some),
                () = &mut abandoned, if is_first => Ok(None),
                _ = &mut stopped, if !is_first => Ok(None),
            };
            let Some(endpoints) = start? else { return Ok(None) };
            if let Some(started) = started.take() {
                started.send(Ok(Some(endpoints))).ok();
            }
            let ending = tokio::select! {
                ending = running.serve(&is_in_sync, spare_disks > 0) => ending,
                _ = &mut stopped => Ending::Asked,
            };
            if matches!(ending, Ending::Asked | Ending::MovingMetadata(_)) {
                running.hand_over().await;
            }
            Ok(Some(ending))
        });
        let (ending, closed) = match (run, started.take()) {
            (Ok((Some(ending), closed)), _) => (ending, closed),
            (Ok((None, closed)), None) => return closed,
            (Err(error), None) => return Err(StopError::Restart(error.into())),
            (unstarted, Some(started)) => {
                started.send(unstarted.map(|_| None)).ok();
                return Ok(());
            }
        };
        match ending {
            Ending::Asked | Ending::AllOffline => return closed,
            Ending::Expelled(error) => return Err(error.into()),
            Ending::MovingMetadata(directory) => {
                tracing::warn!(
                    "the metadata's disk has failed: rejoining with it in {directory:?}"
                );
                settings.metadata_log_dir = Some(directory);
                spare_disks -= 1;
            }
        }
    }
}

/// Opens the node, lets `live` run it, and stops it. Also gives how closing its logs went.
fn run_once<T>(
    settings: &BrokerSettings,
    live: impl AsyncFnOnce(&mut Running) -> Result<T, StartError>,
) -> Result<(T, Result<(), StopError>), StartError> {
    let runtime = runtime(settings).map_err(StartError::Threads)?;
    let mut running = runtime.block_on(Running::open(Arc::new(settings.clone())))?;
    let lived = runtime.block_on(live(&mut running));
    let directories = runtime.block_on(running.stop_serving());
    // This ends every connection and waits for blocking work, so nothing touches a log afterwards.
    drop(runtime);
    let closed = directories.close().map_err(Into::into);
    Ok((lived?, closed))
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
