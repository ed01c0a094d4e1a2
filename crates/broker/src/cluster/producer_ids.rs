//! Hands out producer ids from blocks that the controller gave this broker.

use std::ops::Range;
use std::time::Duration;

use klamm_controller::{AllocateProducerIds, Refusal};
use klamm_wire::{ErrorCode, ProducerId};
use tokio::sync::{Mutex, mpsc};
use tokio::time::{sleep, timeout};

use super::Controller;

/// How long a producer waits for an id before it is told to ask again.
const PATIENCE: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Ids that no producer in the cluster has ever had.
///
/// A whole block is always in reserve, so new producers can start while the quorum is down.
pub(crate) struct ProducerIds(Mutex<Stock>);

struct Stock {
    unused: Range<i64>,
    next_block: mpsc::Receiver<Range<i64>>,
}

impl ProducerIds {
    pub(crate) fn new(controller: Controller) -> ProducerIds {
        let (blocks, next_block) = mpsc::channel(1);
        tokio::spawn(restock(controller, blocks));
        ProducerIds(Mutex::new(Stock { unused: 0..0, next_block }))
    }

    pub(crate) async fn next(&self) -> Result<ProducerId, Refusal> {
        let next = async {
            let mut stock = self.0.lock().await;
            if stock.unused.is_empty() {
                stock.unused = stock.next_block.recv().await?;
            }
            stock.unused.next().map(ProducerId)
        };
        timeout(PATIENCE, next).await.ok().flatten().ok_or_else(|| {
            let message = "this broker has used all its ids, and the controller gives it no more";
            Refusal::new(ErrorCode::REQUEST_TIMED_OUT, message)
        })
    }
}

async fn restock(controller: Controller, blocks: mpsc::Sender<Range<i64>>) {
    while let Ok(place) = blocks.reserve().await {
        let wish =
            AllocateProducerIds { broker: controller.node(), epoch: controller.broker_epoch() };
        match controller.run(controller.own_terms(), wish).await.flatten() {
            Ok(block) => place.send(block),
            Err(_) => sleep(RETRY_AFTER).await,
        }
    }
}
