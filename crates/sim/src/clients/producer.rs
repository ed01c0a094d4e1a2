//! A producer of one partition: idempotent with acks=all, or careless with acks=1.

use std::collections::VecDeque;

use klamm_metadata::Image;
use klamm_records::{Batch, BatchBuilder, BatchHeader, Compression};
use klamm_replication::Acks;
use klamm_wire::{ErrorCode, NodeId, Offset, PartitionId, ProducerEpoch, ProducerId};

use super::{REQUEST_TIMEOUT, keys};
use crate::broker::{BrokerEvent, Transactional};
use crate::check::Checker;
use crate::faults::Moment;
use crate::network::Place;
use crate::plan::TopicPlan;
use crate::stage::{Event, Stage, note};

const IN_FLIGHT_MAX: usize = 3;
/// Enough to bypass the journal.
const LARGE_VALUE_BYTES: usize = 4200;

#[derive(Clone)]
pub(crate) struct Produce {
    /// The number of a producer, or in a transaction of a teller.
    pub(crate) producer: usize,
    pub(crate) attempt: u64,
    pub(crate) partition: PartitionId,
    pub(crate) acks: Acks,
    pub(crate) batch: Batch,
    pub(crate) transaction: Option<Transactional>,
}

#[derive(Clone)]
pub(crate) enum ProducerEvent {
    /// Its application has more to write.
    Write,
    /// The batch with this checksum has this base offset, or was refused.
    Answer { attempt: u64, checksum: u32, result: Result<Offset, ErrorCode> },
    /// Time to start again from the first unanswered batch, if `attempt` is still the last.
    Retry { attempt: u64 },
    /// The batch with this checksum has been waiting for too long, if it still is.
    Timeout { attempt: u64, checksum: u32 },
}

pub(crate) struct Producer {
    number: usize,
    pub(crate) partition: PartitionId,
    acks: Acks,
    writes_large_batches: bool,
    writes_keys: bool,
    id: ProducerId,
    next_sequence: i32,
    /// Oldest first.
    unanswered: VecDeque<Batch>,
    /// Answers to earlier attempts are ignored, as if their connection had been closed.
    attempt: u64,
    leader: Option<NodeId>,
    /// The base offset of the last batch that was acknowledged under `id`.
    last_acknowledged: Option<Offset>,
    /// Once it has been told to finish, how many more batches it makes.
    batches_left: Option<usize>,
}

impl Producer {
    pub(crate) fn start(
        number: usize,
        partition: PartitionId,
        acks: Acks,
        topic: &TopicPlan,
        stage: &mut Stage,
    ) -> Producer {
        stage.within(0..100, Event::Producer(number, ProducerEvent::Retry { attempt: 0 }));
        stage.within(0..300, Event::Producer(number, ProducerEvent::Write));
        Producer {
            number,
            partition,
            acks,
            writes_large_batches: topic.takes_large_batches(),
            writes_keys: topic.is_compacted,
            id: ProducerId(stage.next_number() as i64),
            next_sequence: 0,
            unanswered: VecDeque::new(),
            attempt: 0,
            leader: None,
            last_acknowledged: None,
            batches_left: None,
        }
    }

    /// Has it write one last batch, which shows that its partition takes writes.
    pub(crate) fn finish(&mut self) {
        self.batches_left = Some(1);
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.batches_left == Some(0) && self.unanswered.is_empty()
    }

    /// Deleting this offset could make a new replica forget the producer, and so take a resend for
    /// a new batch. Kafka has the same limit.
    pub(crate) fn needs_records_from(&self) -> Option<Offset> {
        (self.acks == Acks::InSync).then(|| self.last_acknowledged.unwrap_or_default())
    }

    pub(crate) fn handle(
        &mut self,
        event: ProducerEvent,
        image: &Image,
        checker: &mut Checker,
        stage: &mut Stage,
    ) {
        match event {
            ProducerEvent::Write => {
                self.write(stage);
                let pause = if stage.one_in(3) { 0..5 } else { 5..1200 };
                stage.within(pause, self.event(ProducerEvent::Write));
            }
            ProducerEvent::Answer { attempt, checksum, result }
                if self.awaits(attempt, checksum) =>
            {
                match result {
                    Ok(base) => self.acknowledge(checksum, base, checker, stage),
                    Err(code) => self.back_off(code, checker, stage),
                }
            }
            ProducerEvent::Timeout { attempt, checksum } if self.awaits(attempt, checksum) => {
                self.back_off(ErrorCode::REQUEST_TIMED_OUT, checker, stage);
            }
            ProducerEvent::Retry { attempt } if attempt == self.attempt => {
                self.leader = image.partition(self.partition).and_then(|state| state.leader);
                if self.leader.is_none() {
                    stage.within(100..400, self.event(ProducerEvent::Retry { attempt }));
                }
                self.unanswered.iter().for_each(|batch| self.send(batch, stage));
            }
            _ => {}
        }
    }

    /// Makes and sends a batch, if there is room for one.
    pub(crate) fn write(&mut self, stage: &mut Stage) {
        // A log lets a producer that it does not know start at any sequence, as Kafka's does.
        let in_flight_max = if self.last_acknowledged.is_some() { IN_FLIGHT_MAX } else { 1 };
        if self.unanswered.len() >= in_flight_max || self.batches_left == Some(0) {
            return;
        }
        self.batches_left = self.batches_left.map(|left| left - 1);
        let mut builder = self.fill(stage);
        if self.acks == Acks::InSync {
            builder.set_producer(self.id, ProducerEpoch(0), self.next_sequence);
            self.next_sequence += builder.record_count();
        }
        let batch = builder.build();
        self.send(&batch, stage);
        self.unanswered.push_back(batch);
    }

    fn fill(&self, stage: &mut Stage) -> BatchBuilder {
        let (mut builder, number) = (BatchBuilder::new(Compression::None), stage.next_number());
        let mut value = number.to_be_bytes().to_vec();
        for left in (0..=stage.random.u8(..3)).rev() {
            if left == 0 && self.writes_large_batches && stage.one_in(16) {
                value.resize(LARGE_VALUE_BYTES, 1);
            }
            match self.writes_keys {
                true => keys::push_change(&mut builder, number, stage),
                false => _ = builder.push(stage.now().wall, None, Some(&value), &[]),
            }
        }
        builder
    }

    fn send(&self, batch: &Batch, stage: &mut Stage) {
        let Some(leader) = self.leader else { return };
        let Producer { number: producer, attempt, partition, acks, .. } = *self;
        let request =
            Produce { producer, attempt, partition, acks, batch: batch.clone(), transaction: None };
        let message = Event::Broker(leader, BrokerEvent::Produce(request));
        stage.send(Place::Clients, Place::Broker(leader), message);
        let timeout = ProducerEvent::Timeout { attempt, checksum: batch.header().checksum };
        stage.after(REQUEST_TIMEOUT, self.event(timeout));
    }

    fn awaits(&self, attempt: u64, checksum: u32) -> bool {
        attempt == self.attempt && self.position_of(checksum).is_some()
    }

    fn position_of(&self, checksum: u32) -> Option<usize> {
        self.unanswered.iter().position(|batch| batch.header().checksum == checksum)
    }

    /// An answer can overtake those before it, and then stands for them too.
    fn acknowledge(
        &mut self,
        checksum: u32,
        base: Offset,
        checker: &mut Checker,
        stage: &mut Stage,
    ) {
        let position = self.position_of(checksum).expect("it is awaited");
        let header = BatchHeader { base_offset: base, ..*self.unanswered[position].header() };
        self.unanswered.drain(..=position);
        self.last_acknowledged = Some(base);
        note!(stage, "producer {} is acknowledged {base}..{}", self.number, header.next_offset());
        if self.acks == Acks::InSync {
            stage.count("batches acknowledged with acks=all");
            checker.enter(self.partition, &header, stage);
            stage.moments.push(Moment::Acknowledged(self.partition));
        }
    }

    fn back_off(&mut self, code: ErrorCode, checker: &Checker, stage: &mut Stage) {
        note!(stage, "producer {} fails with {code}", self.number);
        if code == ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER && checker.is_excused(self.partition) {
            // Its earlier batches may be gone for good. A real producer starts afresh too.
            (self.id, self.next_sequence) = (ProducerId(stage.next_number() as i64), 0);
            self.last_acknowledged = None;
            self.unanswered.clear();
            self.batches_left = self.batches_left.map(|_| 1);
        }
        (self.leader, self.attempt) = (None, self.attempt + 1);
        stage.within(10..500, self.event(ProducerEvent::Retry { attempt: self.attempt }));
    }

    fn event(&self, event: ProducerEvent) -> Event {
        Event::Producer(self.number, event)
    }
}
