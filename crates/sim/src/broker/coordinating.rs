//! Runs the transaction coordinator on the partitions of `__transaction_state` that a broker leads.

use std::collections::BTreeMap;
use std::task::{Context, Poll};
use std::time::Duration;

use klamm_coordinator::{BatchRules, Held, Log, Outcome, Producer, Shard};
use klamm_log::Origin;
use klamm_metadata::{Image, TRANSACTIONS_TOPIC};
use klamm_records::{Batch, Compression};
use klamm_replication::{Acks, Host, Replica};
use klamm_transactions::{
    End, Errand, Init, Protocol, Setback, Step, TransactionCoordinator, TransactionSettings,
};
use klamm_wire::messages::write_txn_markers::WriteTxnMarkersResponse;
use klamm_wire::{ErrorCode, LeaderEpoch, Monotonic, NodeId, Now, Offset, PartitionId, ProducerId};

use super::task::Task;
use super::{Ask, BrokerEvent, Call, Markers};
use crate::Bug;
use crate::check::read_between;
use crate::faults::Moment;
use crate::network::Place;
use crate::plan::TRANSACTION_TIMEOUT_MS;
use crate::stage::{Event, Stage, note};

const ERRAND_TIMEOUT: Duration = Duration::from_millis(1500);
const RELOAD_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Coordinating {
    node: NodeId,
    settings: TransactionSettings,
    shards: BTreeMap<PartitionId, Led>,
    task: Task,
}

/// One partition, in one leader epoch.
struct Led {
    node: NodeId,
    epoch: LeaderEpoch,
    shard: Shard<TransactionCoordinator, ()>,
    replica: Replica,
    /// When to load it, while it is not loaded.
    load_at: Option<Monotonic>,
    answers: Vec<(Ask, Held<Result<Producer, ErrorCode>>)>,
    unsent: Vec<Held<Vec<Errand>>>,
    /// By exchange, with when each is given up.
    sent: BTreeMap<u64, (Errand, Monotonic)>,
}

struct ShardLog<'a> {
    replica: &'a Replica,
    now: Now,
    /// Of the records that the coordinator cannot do without.
    origin: Origin,
}

impl ShardLog<'_> {
    fn of<'a>(replica: &'a Replica, stage: &Stage) -> ShardLog<'a> {
        let is_careless = stage.bug == Some(Bug::SkipCoordinatorSyncs);
        let origin = if is_careless { Origin::Bookkeeping } else { Origin::Coordinator };
        ShardLog { replica, now: stage.now(), origin }
    }
}

impl Log for ShardLog<'_> {
    fn rules(&self) -> BatchRules {
        BatchRules { compression: Compression::None, bytes_max: 1 << 20 }
    }

    fn append(&mut self, batch: Batch, epoch: LeaderEpoch) -> Result<Offset, ErrorCode> {
        let ticket = self.replica.append(batch, Acks::InSync, self.origin, Some(epoch), self.now);
        ticket.map(|ticket| ticket.end).map_err(|error| error.code())
    }

    fn append_dispensable(
        &mut self,
        batch: Batch,
        epoch: LeaderEpoch,
    ) -> Result<Offset, ErrorCode> {
        ShardLog { origin: Origin::Bookkeeping, ..*self }.append(batch, epoch)
    }
}

impl Coordinating {
    pub(super) fn new(node: NodeId, settings: TransactionSettings) -> Coordinating {
        Coordinating { node, settings, shards: BTreeMap::new(), task: Task::new() }
    }

    pub(super) fn due(&self) -> Option<Monotonic> {
        self.task.due()
    }

    pub(super) fn handle_image(&mut self, host: &Host, stage: &mut Stage) {
        let image = host.image();
        let Some(topic) = image.topic_named(TRANSACTIONS_TOPIC) else { return };
        for (index, state) in topic.partitions() {
            let id = PartitionId { topic: topic.id, index };
            let epoch = (state.leader == Some(self.node)).then_some(state.leader_epoch);
            if let Some(led) = self.shards.get_mut(&id).filter(|led| Some(led.epoch) == epoch) {
                _ = led.run(stage, |coordinator, step| coordinator.adopt(step, &image));
                continue;
            }
            for (ask, _) in self.shards.remove(&id).into_iter().flat_map(|led| led.answers) {
                ask.answer(self.node, Err(ErrorCode::NOT_COORDINATOR), stage);
            }
            if let Some((epoch, hosted)) = epoch.zip(host.get(id)) {
                self.shards.insert(id, Led::new(self.node, epoch, hosted.replica, stage));
            }
        }
        self.task.wake();
    }

    pub(super) fn handle_ask(&mut self, ask: Ask, image: &Image, stage: &mut Stage) {
        let Some(led) = self.shards.get_mut(&ask.shard) else {
            return ask.answer(self.node, Err(ErrorCode::NOT_COORDINATOR), stage);
        };
        if let Call::End(producer, _, Protocol::Classic) = ask.call
            && stage.is_too_late_for_classic(producer.id, ask.sent)
        {
            return;
        }
        let unused_id = ProducerId(stage.next_number() as i64);
        match led.run(stage, |coordinator, step| decide(coordinator, step, &ask, image, unused_id))
        {
            Ok(held) => {
                if matches!(ask.call, Call::End(..)) {
                    stage.moments.push(Moment::Decided(ask.shard));
                }
                led.answers.push((ask, held));
            }
            Err(reason) => ask.answer(self.node, Err(reason.into()), stage),
        }
        self.task.wake();
    }

    pub(super) fn handle_marked(
        &mut self,
        exchange: u64,
        response: Option<&WriteTxnMarkersResponse>,
        stage: &mut Stage,
    ) {
        for led in self.shards.values_mut() {
            if let Some((errand, _)) = led.sent.remove(&exchange) {
                led.take_back(&errand, response, stage);
                self.task.wake();
            }
        }
    }

    /// Says whether it ran, and so may have appended.
    pub(super) fn run(&mut self, host: &Host, stage: &mut Stage) -> bool {
        if !self.task.take_turn(stage.monotonic()) || self.shards.is_empty() {
            return false;
        }
        let cx = &mut Context::from_waker(&self.task.waker);
        for led in self.shards.values_mut() {
            led.keep_deadlines(self.settings, host, stage);
            led.release(cx, stage);
        }
        let now = stage.monotonic();
        self.task.deadline = self.shards.values_mut().filter_map(|led| led.due(now)).min();
        true
    }
}

impl Led {
    fn new(node: NodeId, epoch: LeaderEpoch, replica: Replica, stage: &mut Stage) -> Led {
        let load_at = Some(stage.monotonic() + stage.millis(0..30));
        let (shard, answers, unsent, sent) = Default::default();
        Led { node, epoch, shard, replica, load_at, answers, unsent, sent }
    }

    fn run<T>(
        &mut self,
        stage: &Stage,
        operation: impl FnOnce(&mut TransactionCoordinator, &mut Step) -> T,
    ) -> Outcome<T> {
        self.shard.run(stage.now(), &mut ShardLog::of(&self.replica, stage), operation)
    }

    fn take_back(&mut self, errand: &Errand, got: Option<&WriteTxnMarkersResponse>, stage: &Stage) {
        _ = self.run(stage, |coordinator, step| coordinator.handle_errand(step, errand, got));
    }

    fn due(&mut self, now: Monotonic) -> Option<Monotonic> {
        if self.shard.active_epoch().is_err() {
            self.load_at.get_or_insert(now + RELOAD_PAUSE);
        }
        let errands = self.sent.values().map(|(_, deadline)| *deadline);
        errands.chain(self.load_at).chain(self.shard.poll_deadline()).min()
    }

    fn keep_deadlines(&mut self, settings: TransactionSettings, host: &Host, stage: &mut Stage) {
        let now = stage.now();
        if self.load_at.take_if(|at| *at <= now.monotonic).is_some() {
            self.load(TransactionCoordinator::new(settings, self.epoch, host.image()), stage);
        }
        let given_up = self.sent.extract_if(.., |_, (_, deadline)| *deadline <= now.monotonic);
        for (_, (errand, _)) in given_up.collect::<Vec<_>>() {
            self.take_back(&errand, None, stage);
        }
        self.shard.handle_timeout(now, &mut ShardLog::of(&self.replica, stage));
    }

    fn load(&mut self, empty: TransactionCoordinator, stage: &mut Stage) {
        let offsets = self.replica.log().offsets();
        let bytes = read_between(self.replica.log(), offsets.start, offsets.written);
        let Some(bytes) = bytes.ok().filter(|_| offsets.written == offsets.end) else { return };
        note!(stage, "{} loads {:?} in epoch {}", self.node, self.replica.log(), self.epoch);
        let mut loader = self.shard.begin_load(self.epoch, empty);
        loader.replay(&bytes).expect("a coordinator can read its own records");
        self.shard.finish_load(stage.now(), &mut ShardLog::of(&self.replica, stage), loader);
        if let Some(errands) = self.shard.poll_effect(TransactionCoordinator::take_errands) {
            stage.count("prepared transactions that a new coordinator took over");
            self.unsent.push(errands);
        }
    }

    /// Sends the answers and markers for which the log is committed.
    fn release(&mut self, cx: &mut Context<'_>, stage: &mut Stage) {
        let is_hasty = stage.bug == Some(Bug::DecideBeforeCommitting);
        let replica = self.replica.clone();
        let mut poll = |klamm_coordinator::CommitPoint { epoch, end }| match is_hasty {
            true => Poll::Ready(true),
            false => replica.poll_acknowledged(epoch, end, Acks::InSync, cx).map(|it| it.is_ok()),
        };
        for (ask, held) in std::mem::take(&mut self.answers) {
            let until = held.until();
            match poll(until) {
                Poll::Ready(true) => ask.answer(self.node, held.release(until), stage),
                Poll::Ready(false) => ask.answer(self.node, Err(ErrorCode::NOT_COORDINATOR), stage),
                Poll::Pending => self.answers.push((ask, held)),
            }
        }
        self.unsent.extend(self.shard.poll_effect(TransactionCoordinator::take_errands));
        for held in std::mem::take(&mut self.unsent) {
            let until = held.until();
            match poll(until) {
                Poll::Ready(true) => {
                    held.release(until).into_iter().for_each(|it| self.send(it, stage));
                }
                Poll::Ready(false) => {
                    held.withdraw().iter().for_each(|it| self.take_back(it, None, stage));
                }
                Poll::Pending => self.unsent.push(held),
            }
        }
    }

    fn send(&mut self, errand: Errand, stage: &mut Stage) {
        let (from, exchange, request) = (self.node, stage.next_number(), errand.request());
        note!(stage, "{from} sends {} {:?}", errand.to, request.markers);
        let markers = Markers { from, exchange, request, sent: stage.time() };
        let message = Event::Broker(errand.to, BrokerEvent::Markers(markers));
        stage.send(Place::Broker(from), Place::Broker(errand.to), message);
        self.sent.insert(exchange, (errand, stage.monotonic() + ERRAND_TIMEOUT));
    }
}

fn decide(
    coordinator: &mut TransactionCoordinator,
    step: &mut Step,
    Ask { id, call, .. }: &Ask,
    image: &Image,
    unused_id: ProducerId,
) -> Result<Producer, ErrorCode> {
    let outcome = match *call {
        Call::Init(current) => {
            let init = Init { id, timeout_ms: TRANSACTION_TIMEOUT_MS, current };
            coordinator.init(step, init, Some(unused_id))
        }
        Call::End(producer, verdict, protocol) => {
            coordinator.end(step, End { id, producer, verdict, protocol }, Some(unused_id))
        }
        Call::Enlist(producer, ref partitions, enlistment) => {
            let named = partitions.iter().map(|partition| {
                let topic = image.topic(partition.topic).map(|topic| topic.name.clone());
                (topic.unwrap_or_default(), partition.index)
            });
            let results =
                coordinator.enlist(step, id, producer, &Vec::from_iter(named), enlistment);
            return results.into_iter().collect::<Result<(), _>>().map(|()| producer);
        }
    };
    outcome.map_err(|setback| match setback {
        Setback::Refused(code) => code,
        Setback::NeedsProducerId => unreachable!("it was given one"),
    })
}
