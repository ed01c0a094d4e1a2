//! Checks that this broker is up to date, before it tells a client that it is ahead of a log.
//!
//! A consumer that is told so gives up its position, and a producer its sequence. A broker that was
//! frozen or cut off may not know that a partition has gone on without it, and then the client is
//! right. So unless the controller confirms the broker's view, the client is sent to ask again.

use std::sync::Arc;

use klamm_metadata::Image;
use klamm_wire::PartitionId;

use crate::cluster::Controller;
use crate::replicas::Replicas;

/// This broker's metadata before and after it asked the controller.
pub(super) struct Confirmation {
    pub(super) before: Arc<Image>,
    after: Arc<Image>,
    is_answered: bool,
}

impl Confirmation {
    pub(super) async fn ask(replicas: &Replicas, controller: &Controller) -> Confirmation {
        let before = replicas.host().image();
        // This future is large, and every request would otherwise carry it.
        let is_answered = Box::pin(controller.catch_up()).await;
        Confirmation { before, after: replicas.host().image(), is_answered }
    }

    /// Whether what this broker knew of the partition was the latest. One with no other replica
    /// has nowhere else to go on.
    pub(super) fn covers(&self, id: PartitionId) -> bool {
        self.before.partition(id).is_some_and(|state| {
            self.after.partition(id) == Some(state)
                && (self.is_answered || state.replicas.len() == 1)
        })
    }
}
