//! The requests that a transaction coordinator is sent, and their answers.

use std::time::Duration;

use klamm_coordinator::{Producer, Verdict, partition_for};
use klamm_metadata::{Image, TRANSACTIONS_TOPIC};
use klamm_transactions::{Enlistment, Protocol};
use klamm_wire::{ErrorCode, NodeId, PartitionId};

use super::BrokerEvent;
use crate::clients::TellerEvent;
use crate::faults::Moment;
use crate::network::Place;
use crate::stage::{Event, Stage};

#[derive(Clone)]
pub(crate) struct Ask {
    pub(super) id: String,
    /// The partition of `__transaction_state` that holds `id`.
    pub(super) shard: PartitionId,
    pub(super) call: Call,
    pub(super) sent: Duration,
    from: Asker,
    exchange: u64,
}

#[derive(Clone, Debug)]
pub(crate) enum Call {
    Init(Option<Producer>),
    Enlist(Producer, Vec<PartitionId>, Enlistment),
    End(Producer, Verdict, Protocol),
}

#[derive(Clone, Copy)]
pub(crate) enum Asker {
    Teller(usize),
    Broker(NodeId),
}

impl Ask {
    /// Sends `call` to the coordinator of the transactional id numbered `id`, if it has one.
    pub(crate) fn send(
        id: usize,
        call: Call,
        from: Asker,
        exchange: u64,
        image: &Image,
        stage: &mut Stage,
    ) {
        let Some(topic) = image.topic_named(TRANSACTIONS_TOPIC) else { return };
        let id = format!("teller-{id}");
        let index = partition_for(&id, topic.partition_count());
        let Some(node) = topic.partition(index).and_then(|state| state.leader) else { return };
        let shard = PartitionId { topic: topic.id, index };
        let is_end = matches!(call, Call::End(..));
        let ask = Ask { id, shard, call, sent: stage.time(), from, exchange };
        let message = Event::Broker(node, BrokerEvent::Ask(ask));
        if is_end {
            stage.moments.push(Moment::Ending(shard));
        }
        // This stands for an earlier try, which turns up after the one that was answered.
        if is_end && stage.one_in(4) {
            stage.within(0..60, message.clone());
        }
        stage.send(from.place(), Place::Broker(node), message);
    }

    /// A success says what the producer is called from now on.
    pub(super) fn answer(
        &self,
        node: NodeId,
        result: Result<Producer, ErrorCode>,
        stage: &mut Stage,
    ) {
        let exchange = self.exchange;
        let message = match self.from {
            Asker::Teller(number) => {
                Event::Teller(number, TellerEvent::Answer { exchange, result })
            }
            Asker::Broker(to) => {
                Event::Broker(to, BrokerEvent::Enlisted(exchange, result.map(drop)))
            }
        };
        stage.send(Place::Broker(node), self.from.place(), message);
    }
}

impl Asker {
    fn place(self) -> Place {
        match self {
            Asker::Teller(_) => Place::Clients,
            Asker::Broker(node) => Place::Broker(node),
        }
    }
}
