//! Producer ids, which brokers take a block at a time.

use std::ops::Range;

use klamm_metadata::Record;
use klamm_wire::{BrokerEpoch, NodeId, ProducerId};
use serde::{Deserialize, Serialize};

use crate::brokers::check_broker_epoch;
use crate::{Draft, Operation, Refusal};

/// How many ids a broker takes at once. What it has not used when it stops is never used.
pub const PRODUCER_ID_BLOCK: i64 = 1000;

/// A cluster's ids start at random in here. That is far from those of Kafka, which start at 0, and
/// of any other cluster whose records are mirrored in, yet exact in a client's double.
const FIRST_ID: Range<i64> = 1 << 40..1 << 52;

/// Gives a broker ids that nobody has had before.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AllocateProducerIds {
    /// The broker.
    pub broker: NodeId,
    /// Its registration.
    pub epoch: BrokerEpoch,
}

impl Operation for AllocateProducerIds {
    const NAME: &'static str = "AllocateProducerIds";
    const IS_ADMINISTRATIVE: bool = false;
    type Outcome = Result<Range<i64>, Refusal>;

    fn decide(self, draft: &mut Draft<'_>) -> Self::Outcome {
        draft.allocate_producer_ids(self.broker, self.epoch)
    }
}

impl Draft<'_> {
    /// Gives a broker ids that nobody has had before.
    pub fn allocate_producer_ids(
        &mut self,
        broker: NodeId,
        epoch: BrokerEpoch,
    ) -> Result<Range<i64>, Refusal> {
        check_broker_epoch(&self.image, broker, epoch)?;
        let first = match self.image.next_producer_id() {
            ProducerId(0) => self.controller.random.i64(FIRST_ID),
            ProducerId(next) => next,
        };
        self.record(Record::NextProducerId(ProducerId(first + PRODUCER_ID_BLOCK)));
        Ok(first..first + PRODUCER_ID_BLOCK)
    }
}
