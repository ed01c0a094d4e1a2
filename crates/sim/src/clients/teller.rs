//! A transactional producer. Each of its transactions is a transfer: a few records, in any
//! partitions, that must count all together or not at all.

use std::collections::BTreeMap;

use klamm_coordinator::Producer;
use klamm_metadata::Image;
use klamm_records::{Batch, BatchBuilder, BatchHeader, Compression, Verdict};
use klamm_replication::Acks;
use klamm_transactions::{Enlistment, Protocol};
use klamm_wire::{ErrorCode, NodeId, Offset, PartitionId};

use super::{Produce, REQUEST_TIMEOUT, keys};
use crate::broker::{Ask, Asker, BrokerEvent, Call, Transactional};
use crate::check::Checker;
use crate::faults::Moment;
use crate::network::Place;
use crate::plan::{TRANSACTION_TIMEOUT_MS, pick};
use crate::stage::{Event, Stage, note};

#[derive(Clone)]
pub(crate) enum TellerEvent {
    /// Time to send the next request or the last again, unless something has happened since.
    Send { after: u64 },
    /// The coordinator's answer.
    Answer { exchange: u64, result: Result<Producer, ErrorCode> },
    /// A leader's answer.
    Written { exchange: u64, result: Result<Offset, ErrorCode> },
}

enum Phase {
    /// It needs an epoch. If it is only recovering, this is what it was called.
    Starting(Option<Producer>),
    Between(Producer),
    /// Only a classic producer names its partitions first.
    Enlisting(Transfer),
    Writing(Transfer),
    Ending(Transfer, Verdict),
    Finished,
}

struct Transfer {
    number: u64,
    producer: Producer,
    /// A batch of one record each.
    legs: Vec<(PartitionId, Batch)>,
    /// How many of them are acknowledged.
    written: usize,
}

pub(crate) struct Teller {
    number: usize,
    /// Its transactional id. Two tellers that share one fence each other.
    id: usize,
    protocol: Protocol,
    partitions: Vec<PartitionId>,
    phase: Phase,
    /// The next in each partition, in the present epoch.
    sequences: BTreeMap<PartitionId, i32>,
    last_acknowledged: BTreeMap<PartitionId, Offset>,
    /// Rises with each request and each answer.
    exchange: u64,
    /// Whether it is to stop once it has committed a transfer.
    is_finishing: bool,
}

impl Teller {
    pub(crate) fn start(
        (number, id): (usize, usize),
        protocol: Protocol,
        partitions: Vec<PartitionId>,
        stage: &mut Stage,
    ) -> Teller {
        stage.within(0..300, Event::Teller(number, TellerEvent::Send { after: 0 }));
        Teller {
            number,
            id,
            protocol,
            partitions,
            phase: Phase::Starting(None),
            sequences: BTreeMap::new(),
            last_acknowledged: BTreeMap::new(),
            exchange: 0,
            is_finishing: false,
        }
    }

    /// Has it commit one last transfer, or vanish where it stands if it has another's id.
    pub(crate) fn finish(&mut self) {
        self.is_finishing = true;
        if self.id != self.number {
            self.phase = Phase::Finished;
        }
    }

    pub(crate) fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Finished)
    }

    /// As [`super::Producer::needs_records_from`].
    pub(crate) fn needs_records_from(&self, id: PartitionId) -> Offset {
        self.last_acknowledged.get(&id).copied().unwrap_or_default()
    }

    pub(crate) fn handle(
        &mut self,
        event: TellerEvent,
        image: &Image,
        checker: &mut Checker,
        stage: &mut Stage,
    ) {
        let (TellerEvent::Send { after: exchange }
        | TellerEvent::Answer { exchange, .. }
        | TellerEvent::Written { exchange, .. }) = event;
        if exchange != self.exchange || self.is_finished() {
            return;
        }
        self.exchange += 1;
        let phase = std::mem::replace(&mut self.phase, Phase::Finished);
        let (phase, has_failed) = match event {
            TellerEvent::Send { .. } => {
                self.phase = self.prepare(phase, image, checker, stage);
                self.send(image, stage);
                return stage.after(REQUEST_TIMEOUT, self.next_send());
            }
            TellerEvent::Answer { result, .. } => {
                note!(stage, "teller {} is answered {result:?}", self.number);
                (self.take_answer(phase, result, checker, stage), result.is_err())
            }
            TellerEvent::Written { result, .. } => {
                note!(stage, "teller {} has written {result:?}", self.number);
                (self.take_written(phase, result, checker, stage), result.is_err())
            }
        };
        self.phase = phase;
        let timeout = TRANSACTION_TIMEOUT_MS as u64;
        let pause = match self.phase {
            _ if !self.is_finishing && stage.one_in(100) => timeout - 100..timeout + 100,
            Phase::Starting(None) if self.id != self.number => 500..4000,
            _ if has_failed => 5..200,
            Phase::Between(_) if stage.random.bool() => 0..400,
            _ => 0..3,
        };
        stage.within(pause, self.next_send());
    }

    /// Decides what to send. It may lose patience with a transfer, or crash and start again.
    fn prepare(
        &mut self,
        phase: Phase,
        image: &Image,
        checker: &mut Checker,
        stage: &mut Stage,
    ) -> Phase {
        match phase {
            _ if !self.is_finishing && stage.one_in(60) => Phase::Starting(None),
            Phase::Between(producer) => match (self.begin(producer, stage), self.protocol) {
                (transfer, Protocol::Classic) => Phase::Enlisting(transfer),
                (transfer, Protocol::EpochPerTransaction) => Phase::Writing(transfer),
            },
            Phase::Writing(transfer) if transfer.written == transfer.legs.len() => {
                if !self.is_finishing && stage.one_in(4) {
                    return Phase::Ending(transfer, Verdict::Abort);
                }
                checker.transfers.note_asked_to_commit(transfer.number, transfer.legs.len());
                Phase::Ending(transfer, Verdict::Commit)
            }
            Phase::Writing(transfer) if stage.one_in(12) => {
                if let Some((_, write)) = self.next_write(&transfer, image, stage) {
                    stage.count("writes that were still on their way at an abort");
                    stage.within(0..40, write);
                    self.exchange += 1;
                }
                Phase::Ending(transfer, Verdict::Abort)
            }
            other => other,
        }
    }

    fn begin(&mut self, producer: Producer, stage: &mut Stage) -> Transfer {
        let number = stage.next_number();
        let legs = (0..stage.random.u8(2..=3)).map(|_| {
            let id = pick(&mut stage.random, &self.partitions);
            let sequence = self.sequences.entry(id).or_default();
            let mut builder = BatchBuilder::new(Compression::None);
            builder.set_producer(producer.id, producer.epoch, *sequence).set_transactional();
            *sequence += 1;
            keys::push_change(&mut builder, number, stage);
            (id, builder.build())
        });
        let legs = legs.collect();
        note!(stage, "teller {} begins transfer {number} as {producer:?}", self.number);
        Transfer { number, producer, legs, written: 0 }
    }

    fn send(&self, image: &Image, stage: &mut Stage) {
        let (protocol, exchange) = (self.protocol, self.exchange);
        let call = match &self.phase {
            Phase::Starting(current) => Call::Init(*current),
            Phase::Enlisting(Transfer { producer, legs, .. }) => {
                Call::Enlist(*producer, legs.iter().map(|(id, _)| *id).collect(), Enlistment::Add)
            }
            Phase::Ending(transfer, verdict) => Call::End(transfer.producer, *verdict, protocol),
            Phase::Writing(transfer) => {
                if let Some((leader, write)) = self.next_write(transfer, image, stage) {
                    stage.send(Place::Clients, Place::Broker(leader), write);
                }
                return;
            }
            Phase::Between(_) | Phase::Finished => unreachable!("there is nothing to send"),
        };
        note!(stage, "teller {} asks {call:?}", self.number);
        Ask::send(self.id, call, Asker::Teller(self.number), exchange, image, stage);
    }

    fn next_write(
        &self,
        transfer: &Transfer,
        image: &Image,
        stage: &Stage,
    ) -> Option<(NodeId, Event)> {
        let (partition, batch) = transfer.legs[transfer.written].clone();
        let leader = image.partition(partition)?.leader?;
        let Teller { number: producer, id, protocol, exchange: attempt, .. } = *self;
        let transaction = Some(Transactional { id, protocol, sent: stage.time() });
        let request =
            Produce { producer, attempt, partition, acks: Acks::InSync, batch, transaction };
        Some((leader, Event::Broker(leader, BrokerEvent::Produce(request))))
    }

    fn take_answer(
        &mut self,
        phase: Phase,
        result: Result<Producer, ErrorCode>,
        checker: &mut Checker,
        stage: &mut Stage,
    ) -> Phase {
        match (phase, result) {
            (phase, Err(code)) if !is_final(code) => phase,
            (Phase::Starting(_), Err(_)) => {
                stage.count("producers that were fenced");
                Phase::Starting(None)
            }
            (Phase::Enlisting(transfer) | Phase::Ending(transfer, _), Err(_)) => {
                Phase::Starting(Some(transfer.producer))
            }
            (Phase::Starting(_), Ok(producer)) => {
                self.sequences.clear();
                Phase::Between(producer)
            }
            (Phase::Enlisting(transfer), Ok(producer)) => {
                stage.network.note_classic_transaction(producer.id, stage.time());
                Phase::Writing(transfer)
            }
            (Phase::Ending(transfer, verdict), Ok(next)) => {
                if next != transfer.producer {
                    self.sequences.clear();
                }
                if verdict == Verdict::Abort {
                    stage.count("transactions aborted by their producer");
                    // With a write in doubt, only a new epoch tells it its sequence numbers.
                    let is_in_doubt = transfer.written < transfer.legs.len();
                    return match is_in_doubt && next == transfer.producer {
                        true => Phase::Starting(Some(next)),
                        false => Phase::Between(next),
                    };
                }
                stage.count("transactions committed");
                checker.transfers.note_promised(transfer.number);
                if self.is_finishing { Phase::Finished } else { Phase::Between(next) }
            }
            _ => unreachable!("the coordinator was not asked"),
        }
    }

    fn take_written(
        &mut self,
        phase: Phase,
        result: Result<Offset, ErrorCode>,
        checker: &mut Checker,
        stage: &mut Stage,
    ) -> Phase {
        let Phase::Writing(mut transfer) = phase else { unreachable!("nothing was written") };
        match result {
            Ok(base_offset) => {
                let (id, batch) = &transfer.legs[transfer.written];
                checker.enter(*id, &BatchHeader { base_offset, ..*batch.header() }, stage);
                self.last_acknowledged.insert(*id, base_offset);
                stage.moments.push(Moment::Acknowledged(*id));
                transfer.written += 1;
                Phase::Writing(transfer)
            }
            Err(code) if is_final(code) => Phase::Ending(transfer, Verdict::Abort),
            Err(_) => Phase::Writing(transfer),
        }
    }

    fn next_send(&self) -> Event {
        Event::Teller(self.number, TellerEvent::Send { after: self.exchange })
    }
}

/// Whether asking again is pointless.
fn is_final(code: ErrorCode) -> bool {
    [
        ErrorCode::INVALID_PRODUCER_EPOCH,
        ErrorCode::INVALID_PRODUCER_ID_MAPPING,
        ErrorCode::INVALID_TXN_STATE,
        ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER,
        ErrorCode::PRODUCER_FENCED,
        ErrorCode::TRANSACTION_ABORTABLE,
    ]
    .contains(&code)
}
