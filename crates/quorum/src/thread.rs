//! The thread that Raft runs on, so that busy request threads never delay a heartbeat and a slow
//! sync never delays a request.

use std::sync::Arc;

use openraft::{Config, SnapshotPolicy};
use tokio::sync::{oneshot, watch};

use crate::network::Network;
use crate::storage::{self, Applied};
use crate::{Member, Options, QuorumError, Raft};

/// Raft, running. It stops when this is dropped.
pub(crate) struct RaftThread {
    pub(crate) raft: Raft,
    pub(crate) member: Member,
    pub(crate) applied: Arc<Applied>,
    /// The thread drops its end last of all.
    stop: watch::Sender<bool>,
}

impl RaftThread {
    pub(crate) async fn spawn(options: Options) -> Result<RaftThread, QuorumError> {
        let (started, start) = oneshot::channel();
        let (stop, mut stopping) = watch::channel(false);
        let run = move || {
            let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => runtime,
                Err(error) => return drop(started.send(Err(QuorumError::Thread(error)))),
            };
            let outcome = runtime.block_on(open(options));
            let running = outcome.as_ref().ok().cloned();
            drop(started.send(outcome));
            if let Some((raft, _, applied)) = running {
                runtime.block_on(run(&raft, &applied, &mut stopping));
            }
            // This waits for a snapshot that is being written.
            drop(runtime);
            drop(stopping);
        };
        std::thread::Builder::new()
            .name("quorum".into())
            .spawn(run)
            .map_err(QuorumError::Thread)?;
        let (raft, member, applied) = start.await.map_err(QuorumError::stopped)??;
        Ok(RaftThread { raft, member, applied, stop })
    }

    /// Returns once nothing more will be written.
    pub(crate) async fn stop(&self) {
        self.stop.send_replace(true);
        self.stop.closed().await;
    }
}

async fn open(options: Options) -> Result<(Raft, Member, Arc<Applied>), QuorumError> {
    let (log, machine) = storage::open(&options.directory, options.node)?;
    let (member, applied) = (log.owner(), machine.applied.clone());
    let config = Arc::new(config(options.transport.is_some()));
    let raft = Raft::new(member, config, Network(options.transport), log, machine).await;
    Ok((raft.map_err(QuorumError::stopped)?, member, applied))
}

async fn run(raft: &Raft, applied: &Applied, stopping: &mut watch::Receiver<bool>) {
    let take_snapshots = async {
        loop {
            applied.snapshot_due.notified().await;
            if raft.trigger().snapshot().await.is_err() {
                break;
            }
        }
    };
    tokio::select! {
        _ = stopping.wait_for(|&stop| stop) => {}
        () = take_snapshots => {}
    }
    if let Err(error) = raft.shutdown().await {
        tracing::error!("the metadata quorum did not stop cleanly: {error}");
    }
}

fn config(has_peers: bool) -> Config {
    // openraft's timer ticks at the heartbeat's pace even when there is nobody to send one to, and
    // an idle node should sleep.
    let heartbeat_ms = if has_peers { 100 } else { 24 * 60 * 60 * 1000 };
    Config {
        heartbeat_interval: heartbeat_ms,
        election_timeout_min: 3 * heartbeat_ms,
        election_timeout_max: 6 * heartbeat_ms,
        install_snapshot_timeout: 10_000,
        // The state machine asks for snapshots by size, which a count of entries does not bound.
        snapshot_policy: SnapshotPolicy::Never,
        // Enough that a follower which is a moment behind is not sent the whole image.
        max_in_snapshot_log_to_keep: if has_peers { 16 } else { 0 },
        ..Config::default()
    }
}
