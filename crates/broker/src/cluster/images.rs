//! The image that requests see, and how it advances.

use std::sync::Arc;

use arc_swap::{ArcSwap, Guard};
use klamm_metadata::settings::{BrokerSettings, Defaults, LiveSettings};
use klamm_metadata::{Delta, Image, ImageVersion};
use klamm_quorum::Commit;
use klamm_wire::{BrokerEpoch, NodeId};
use tokio::sync::{mpsc, watch};

use super::ClusterError;
use crate::fatal::AbortOnPanic;

/// Whatever has to act on a change before clients may know of it.
pub(crate) trait Subscriber: Send + Sync + 'static {
    /// Calls come one at a time, in order, and the first names everything in the image.
    ///
    /// Requests to the controller are answered only after this returns, so it must not await one.
    fn adopt(&self, image: Arc<Image>, delta: Delta) -> impl Future<Output = ()> + Send;
}

/// The latest image that this node has adopted. A partition that it shows this node to lead is
/// ready for requests, and it shows this broker in its present epoch.
#[derive(Clone)]
pub(crate) struct Images {
    current: Arc<ArcSwap<Image>>,
    version: watch::Receiver<ImageVersion>,
}

impl Images {
    /// The image, to keep for as long as is needed.
    pub(crate) fn load(&self) -> Arc<Image> {
        self.current.load_full()
    }

    /// The image, for a moment. This writes to no memory that other threads share.
    pub(crate) fn peek(&self) -> Guard<Arc<Image>> {
        self.current.load()
    }

    /// What is now in force on the broker that was started with `settings`.
    pub(crate) fn live(&self, settings: &BrokerSettings) -> LiveSettings {
        LiveSettings::resolve(Defaults::of(&self.peek(), settings))
    }

    /// Waits for the image to be at `version` or later. Returns false if the node stops first.
    pub(crate) async fn reach(&self, version: ImageVersion) -> bool {
        self.version.clone().wait_for(|&current| current >= version).await.is_ok()
    }

    /// Waits for an image later than `image`. Returns false if the node stops first.
    pub(crate) async fn pass(&self, image: &Image) -> bool {
        self.reach(ImageVersion(image.version().0 + 1)).await
    }
}

/// Moves commits from the quorum to the subscriber and then to [`Images`].
pub(super) struct Publisher {
    commits: mpsc::UnboundedReceiver<Commit>,
    current: Arc<ArcSwap<Image>>,
    version: watch::Sender<ImageVersion>,
}

impl Publisher {
    pub(super) fn new(
        image: Arc<Image>,
        commits: mpsc::UnboundedReceiver<Commit>,
    ) -> (Publisher, Images) {
        let version = watch::Sender::new(image.version());
        let images =
            Images { current: Arc::new(ArcSwap::new(image)), version: version.subscribe() };
        (Publisher { commits, current: images.current.clone(), version }, images)
    }

    /// Runs until `stop`, or until an image shows that the registration is over.
    pub(super) async fn run(
        mut self,
        subscriber: impl Subscriber,
        registration: (NodeId, BrokerEpoch),
        mut stop: watch::Receiver<()>,
    ) -> Result<(), ClusterError> {
        let _guard = AbortOnPanic;
        loop {
            let Commit { image, delta } = tokio::select! {
                Some(commit) = self.commits.recv() => commit,
                _ = stop.changed() => return Ok(()),
            };
            check_registration(&image, registration)?;
            subscriber.adopt(image.clone(), delta).await;
            self.current.store(image.clone());
            self.version.send_replace(image.version());
        }
    }
}

/// What an image gives to a later registration of a node's id is not this process's to take.
pub(super) fn check_registration(
    image: &Image,
    (node, epoch): (NodeId, BrokerEpoch),
) -> Result<(), ClusterError> {
    match image.broker(node) {
        Some(broker) if broker.epoch == epoch => Ok(()),
        Some(_) => Err(ClusterError::Superseded(node)),
        None => Err(ClusterError::Unregistered(node)),
    }
}
