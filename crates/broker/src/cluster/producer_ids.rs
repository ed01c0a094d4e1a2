//! Hands out producer ids from a block that the controller gave this broker.

use std::ops::Range;

use klamm_controller::Refusal;
use klamm_wire::ProducerId;
use tokio::sync::Mutex;

use super::Controller;

/// Ids that no producer in the cluster has ever had.
pub(crate) struct ProducerIds {
    controller: Controller,
    /// Locked while the next block is fetched, so that a crowd of producers asks for just one.
    unused: Mutex<Range<i64>>,
}

impl ProducerIds {
    pub(crate) fn new(controller: Controller) -> ProducerIds {
        ProducerIds { controller, unused: Mutex::default() }
    }

    pub(crate) async fn next(&self) -> Result<ProducerId, Refusal> {
        let mut unused = self.unused.lock().await;
        loop {
            match unused.next() {
                Some(id) => return Ok(ProducerId(id)),
                None => *unused = self.controller.allocate_producer_ids().await?,
            }
        }
    }
}
