//! Runs the quorum and the controller, and publishes the cluster image.
//!
//! A change goes from a [`Controller`] handle to the proposer, which decides it and has the quorum
//! commit it. The publisher then gives the new image to the [`Subscriber`], and after that to
//! [`Images`]. Only then is the request answered.

mod controller;
mod images;
mod producer_ids;
mod proposer;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use klamm_controller::{Refusal, Registration};
use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{Delta, Endpoint, Origin};
use klamm_quorum::{Options, Quorum, QuorumError};
use klamm_wire::{NodeId, Uuid};
use tokio::sync::watch;
use tokio::task::JoinSet;

pub(crate) use controller::{Controller, Terms};
use images::Publisher;
pub(crate) use images::{Images, Subscriber};
pub(crate) use producer_ids::ProducerIds;
use proposer::Proposer;

use crate::clock;

/// The transport of a node that is alone.
struct NoPeers;

impl klamm_quorum::Transport for NoPeers {
    fn call(&self, _: &str, _: bytes::Bytes) -> klamm_quorum::Reply {
        Box::pin(async { Err(std::io::ErrorKind::NotConnected.into()) })
    }
}

/// What a node knows about itself before it has any metadata.
pub(crate) struct Startup {
    pub(crate) settings: Arc<BrokerSettings>,
    /// The directory that holds `__cluster_metadata`. The caller has locked it.
    pub(crate) metadata_dir: PathBuf,
    /// The ids of the data directories.
    pub(crate) directories: Vec<Uuid>,
    /// The cluster id that the data directories carry, unless they are all new.
    pub(crate) cluster_id: Option<String>,
    /// What each listener advertises.
    pub(crate) endpoints: Vec<Endpoint>,
}

/// Why a node cannot join its cluster.
#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    /// There is data, but no record of which topics it belongs to.
    #[error(
        "the data belongs to cluster {cluster_id:?}, but {directory:?} holds no metadata: check \
         log.dirs and metadata.log.dir, or restore that directory from a backup"
    )]
    MetadataLost {
        /// The cluster of the data.
        cluster_id: String,
        /// Where its metadata should be.
        directory: PathBuf,
    },
    /// `CLUSTER_ID` contradicts the data.
    #[error(
        "the cluster id is set to {configured:?}, but the data belongs to cluster {stored:?}: \
         change CLUSTER_ID, or use another data directory"
    )]
    OtherCluster {
        /// The id in the settings.
        configured: String,
        /// The id in the data directories.
        stored: String,
    },
    /// The metadata log cannot be used.
    #[error(transparent)]
    Quorum(#[from] QuorumError),
    /// The controller did not admit this node.
    #[error("{}", .0.message)]
    Refused(#[from] Refusal),
}

/// This node's part in the cluster.
pub(crate) struct Cluster {
    pub(crate) images: Images,
    pub(crate) controller: Controller,
    quorum: Arc<Quorum>,
    /// Waits here until there is a subscriber.
    publisher: Option<Publisher>,
    stop: watch::Sender<()>,
    tasks: JoinSet<()>,
}

/// Recovers the metadata, or founds a cluster if there is none, and registers this broker.
///
/// `images` then holds an image with the cluster's id and this broker in it. It stays at that image,
/// and no change is answered, until [`Cluster::serve`].
pub(crate) async fn start(startup: Startup) -> Result<Cluster, ClusterError> {
    let Startup { settings, metadata_dir, directories, cluster_id: stored, endpoints } = startup;
    let node = settings.node_id;
    if let (Some(configured), Some(stored)) = (settings.cluster_id.clone(), stored.clone())
        && configured != stored
    {
        return Err(ClusterError::OtherCluster { configured, stored });
    }

    let directory = metadata_dir.join(klamm_controller::METADATA_TOPIC);
    if let Some(cluster_id) = stored.clone().filter(|_| !directory.exists()) {
        // Starting the quorum would put an empty log where the backup has to go.
        return Err(ClusterError::MetadataLost { cluster_id, directory });
    }
    let options = Options {
        directory: directory.clone(),
        node,
        is_controller: true,
        is_broker: true,
        address: None,
        seeds: Vec::new(),
        cluster_id: None,
        holds_data: false,
        transport: Arc::new(NoPeers),
    };
    let quorum = Arc::new(Quorum::start(options).await?);
    let core = klamm_controller::Controller::new(
        settings.clone(),
        BTreeSet::from([node]),
        fastrand::u64(..),
    );
    let mut proposer = Proposer { core, quorum: quorum.clone() };
    let registered = match stored {
        Some(cluster_id) if quorum.image().cluster_id().is_empty() => {
            Err(ClusterError::MetadataLost { cluster_id, directory })
        }
        _ => {
            let (cluster_id, rack) =
                (stored.or(settings.cluster_id.clone()), settings.broker_rack.clone());
            let registration = Registration {
                id: node,
                incarnation: klamm_wire::Uuid::from_random(fastrand::u128(..)),
                cluster_id,
                rack,
                tags: settings.klamm_tags.clone(),
                endpoints,
                directories,
                clean_epoch: None,
                leads_quorum: true,
            };
            proposer.register(own_origin(node), registration).await.map_err(Into::into)
        }
    };
    if registered.is_err() {
        quorum.shutdown().await;
    }
    let broker_epoch = registered?;

    let (publisher, images) = Publisher::new(&quorum);
    let (controller, jobs) = Controller::new(node, broker_epoch, images.clone());
    let (stop, mut tasks) = (watch::Sender::new(()), JoinSet::new());
    tasks.spawn(proposer.run(jobs, stop.subscribe()));
    Ok(Cluster { images, controller, quorum, publisher: Some(publisher), stop, tasks })
}

impl Cluster {
    /// Gives `subscriber` the whole image and returns once it has adopted it. Every later change
    /// goes to it too. Call this once.
    pub(crate) async fn serve(&mut self, subscriber: impl Subscriber) {
        let publisher = self.publisher.take().expect("a cluster has one subscriber");
        let image = self.images.load();
        subscriber.adopt(image.clone(), Delta::everything(&image)).await;
        self.tasks.spawn(publisher.run(subscriber, self.stop.subscribe()));
    }

    /// Lets the change in hand finish, refuses the rest, and stops the quorum.
    pub(crate) async fn shutdown(self) {
        drop(self.stop);
        self.tasks.join_all().await;
        self.quorum.shutdown().await;
    }
}

/// The origin of a change that a node makes on its own.
fn own_origin(node: NodeId) -> Origin {
    Origin { principal: format!("Node:{node}"), at: clock::now().wall, ..Origin::default() }
}
