//! One member's handle on the quorum.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use klamm_metadata::{Entry, Image};
use klamm_wire::NodeId;
use openraft::error::RaftError;
use openraft::{BasicNode, LogIdOptionExt, RaftMetrics};
use tokio::sync::mpsc;

use crate::thread::RaftThread;
use crate::{Commit, Member, ProposeError, QuorumError, Transport, network};

/// What a member starts from.
pub struct Options {
    /// Where its log and snapshot are kept. It is created if need be.
    pub directory: PathBuf,
    /// Its `node.id`.
    pub node: NodeId,
    /// How it reaches its peers. With none, it is a quorum of one: it founds itself, leads from the
    /// start, and sets no timers.
    pub transport: Option<Arc<dyn Transport>>,
}

/// One member of the quorum. It stops when dropped; [`Quorum::shutdown`] also waits for that.
pub struct Quorum(RaftThread);

impl Quorum {
    /// Recovers the log and starts Raft. A member that is alone returns as the leader, with its
    /// whole log replayed.
    pub async fn start(options: Options) -> Result<Quorum, QuorumError> {
        let is_alone = options.transport.is_none();
        let quorum = Quorum(RaftThread::spawn(options).await?);
        if is_alone && let Err(error) = quorum.lead_alone().await {
            quorum.shutdown().await;
            return Err(error);
        }
        Ok(quorum)
    }

    async fn lead_alone(&self) -> Result<(), QuorumError> {
        let raft = &self.0.raft;
        let voters = raft.with_raft_state(|state| state.membership_state.effective().clone()).await;
        let voters: Vec<_> = voters.map_err(QuorumError::stopped)?.voter_ids().collect();
        if let Some(&other) = voters.iter().find(|&&voter| voter != self.member()) {
            return Err(QuorumError::NotAlone(other));
        }
        if voters.is_empty() {
            self.found(BTreeMap::from([(self.member(), String::new())])).await?;
        } else {
            // A leader resumes by itself, so this matters only after a crash during the election.
            raft.trigger().elect().await.map_err(QuorumError::stopped)?;
        }
        self.leading().await
    }

    /// Who this is.
    pub fn member(&self) -> Member {
        self.0.member
    }

    /// Begins a new quorum of these voters at these addresses. Just one of them does this, once it
    /// knows that all their logs are empty.
    pub async fn found(&self, voters: BTreeMap<Member, String>) -> Result<(), QuorumError> {
        let voters = voters.into_iter().map(|(member, addr)| (member, BasicNode { addr }));
        let voters: BTreeMap<_, _> = voters.collect();
        self.0.raft.initialize(voters).await.map_err(QuorumError::stopped)
    }

    /// Waits until this member leads and has replayed every entry that it inherited.
    pub async fn leading(&self) -> Result<(), QuorumError> {
        let is_settled = |metrics: &RaftMetrics<_, _>| {
            let is_replayed = metrics.last_applied.index() == metrics.last_log_index;
            metrics.running_state.is_err() || metrics.state.is_leader() && is_replayed
        };
        let mut metrics = self.0.raft.metrics();
        let metrics = metrics.wait_for(is_settled).await.map_err(QuorumError::stopped)?;
        metrics.running_state.clone().map_err(QuorumError::stopped)
    }

    /// The image of all that this member has seen committed.
    pub fn image(&self) -> Arc<Image> {
        self.0.applied.image()
    }

    /// The image, and every later commit in order.
    pub fn subscribe(&self) -> (Arc<Image>, mpsc::UnboundedReceiver<Commit>) {
        self.0.applied.subscribe()
    }

    /// Returns once `entry` is on the disks of a majority and in this member's image.
    pub async fn propose(&self, entry: &Entry) -> Result<(), ProposeError> {
        match self.0.raft.client_write(entry.to_bytes().into()).await {
            Ok(response) if response.data => Ok(()),
            Ok(_) => Err(ProposeError::Stale),
            Err(RaftError::APIError(_)) => Err(ProposeError::NotLeader),
            Err(RaftError::Fatal(error)) => Err(ProposeError::Stopped(error.to_string())),
        }
    }

    /// Answers what a peer gave to its [`Transport`].
    pub async fn handle(&self, request: Bytes) -> Result<Bytes, QuorumError> {
        network::handle(&self.0.raft, self.member(), request).await
    }

    /// Stops Raft, and returns once nothing more will be written.
    pub async fn shutdown(&self) {
        self.0.stop().await;
    }
}
