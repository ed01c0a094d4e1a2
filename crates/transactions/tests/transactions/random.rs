//! Producers, partitions and failovers in a seeded order, with replies and markers lost or late.
//!
//! The coordinator is real. Partitions are a model that fences markers as a log does, and that
//! requires every transaction to end the same way everywhere, and as its producer was told.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::time::Duration;

use fastrand::Rng;
use klamm_coordinator::{Held, Producer};
use klamm_transactions::{End, Enlistment, Errand, Init, Setback};
use klamm_wire::Offset;
use klamm_wire::messages::write_txn_markers::WritableTxnMarker;

use crate::node::*;

const TOPIC: &str = "debits";
const CLIENTS: [(&str, Protocol); 3] =
    [("classic", Classic), ("modern", EpochPerTransaction), ("worn", EpochPerTransaction)];

/// A bug in the driver, which the checks must catch.
#[derive(Clone, Copy, PartialEq)]
enum Plant {
    MarkersBeforeCommit,
    SilenceTakenForSuccess,
}

#[derive(Clone, Copy)]
enum Request {
    Init(Option<Producer>),
    Add(Producer, i32),
    End(Producer, Verdict),
}

type Reply = Result<Producer, Setback>;

/// Sends one request at a time, and repeats it until it has a lasting answer.
struct Client {
    request: Request,
    reply: Option<Held<Reply>>,
    /// Its place in `World::transactions`.
    transaction: usize,
}

#[derive(Default)]
struct Transaction {
    may_commit: bool,
    verdict: Option<Verdict>,
}

/// What one partition knows of one producer id.
#[derive(Default)]
struct Trace {
    epoch: i16,
    coordinator_epoch: i32,
    open: Option<usize>,
}

struct World {
    random: Rng,
    plant: Option<Plant>,
    node: Node,
    committed: Offset,
    clients: Vec<Client>,
    /// Copies of requests that may yet arrive, from the clients whose protocol allows for that.
    delayed: Vec<(usize, Request)>,
    held: Vec<Held<Vec<Errand>>>,
    sent: Vec<Errand>,
    transactions: Vec<Transaction>,
    traces: BTreeMap<(i32, i64), Trace>,
    /// The states in which some id has seen a failover.
    survived: BTreeSet<String>,
}

impl World {
    fn new(seed: u64, plant: Option<Plant>) -> World {
        let mut node = Node::new();
        node.plant("worn", LAST_EPOCH - 4);
        let client =
            |transaction| Client { request: Request::Init(None), reply: None, transaction };
        World {
            random: Rng::with_seed(seed),
            plant,
            committed: node.log.end(),
            node,
            clients: (0..CLIENTS.len()).map(client).collect(),
            delayed: Vec::new(),
            held: Vec::new(),
            sent: Vec::new(),
            transactions: CLIENTS.iter().map(|_| Transaction::default()).collect(),
            traces: BTreeMap::new(),
            survived: BTreeSet::new(),
        }
    }

    fn step(&mut self) {
        let who = self.random.usize(..CLIENTS.len());
        match self.random.u8(..100) {
            0..45 => self.run_client(who),
            45..60 => self.committed = self.node.log.end(),
            60..80 => self.deliver_errand(true),
            80..84 => self.node.wait(Duration::from_millis(self.random.u64(..300))),
            84 => self.node.wait(TIMEOUT),
            85..89 => self.fail_over(),
            89..92 => {
                let leader = self.random.i32(-1..PARTITIONS * 2);
                self.node.elect(TOPIC, who as i32, (leader >= 0).then_some(leader));
            }
            92..96 if !self.delayed.is_empty() => {
                let (who, request) = self.delayed[self.random.usize(..self.delayed.len())];
                _ = self.send(who, request);
            }
            96 => self.restart_client(who, None),
            _ => self.clients[who].reply = None,
        }
        self.release_errands();
    }

    fn send(&mut self, who: usize, request: Request) -> Held<Reply> {
        let ((id, protocol), unused) = (CLIENTS[who], Some(self.node.unused_id()));
        self.node.hold(|machine, step| match request {
            Request::Init(current) => {
                let timeout_ms = TIMEOUT.as_millis() as i32;
                machine.init(step, Init { id, timeout_ms, current }, unused)
            }
            Request::Add(producer, index) => {
                machine.enlist(step, id, producer, &[(TOPIC, index)], Enlistment::Add)[0]?;
                Ok(producer)
            }
            Request::End(producer, verdict) => {
                machine.end(step, End { id, producer, verdict, protocol }, unused)
            }
        })
    }

    fn run_client(&mut self, who: usize) {
        let Client { request, transaction, .. } = self.clients[who];
        if self.clients[who].reply.is_none() {
            let is_modern = CLIENTS[who].1 == EpochPerTransaction;
            if is_modern && !matches!(request, Request::Init(_)) {
                self.delayed.push((who, request));
            }
            self.transactions[transaction].may_commit |= matches!(request, Request::End(_, Commit));
            self.clients[who].reply = Some(self.send(who, request));
        }
        let reply = self.clients[who].reply.take_if(|held| held.until().end <= self.committed);
        match (request, reply.map(release)) {
            (_, None | Some(Err(Setback::Refused(ErrorCode::CONCURRENT_TRANSACTIONS)))) => {}
            (Request::Init(_), Some(Ok(producer))) => self.begin(who, producer),
            (Request::Add(producer, index), Some(Ok(_))) => {
                let has_written = self.write(index, producer, transaction);
                self.clients[who].request = match self.random.u8(..4) {
                    0 | 1 if has_written => Request::Add(producer, self.random.i32(0..PARTITIONS)),
                    2 if has_written => Request::End(producer, Commit),
                    _ => Request::End(producer, Abort),
                };
            }
            (Request::End(_, verdict), Some(Ok(next))) => {
                self.conclude(transaction, verdict);
                self.begin(who, next);
            }
            (
                Request::Add(producer, _) | Request::End(producer, _),
                Some(Err(Setback::Refused(ErrorCode::PRODUCER_FENCED))),
            ) => {
                self.conclude(transaction, Abort);
                self.restart_client(who, Some(producer));
            }
            (_, Some(Err(other))) => panic!("{} would give up at {other:?}", CLIENTS[who].0),
        }
    }

    fn begin(&mut self, who: usize, producer: Producer) {
        assert!(producer.epoch.0 <= LAST_EPOCH, "no epoch is left to fence {producer:?}");
        self.clients[who].request = Request::Add(producer, self.random.i32(0..PARTITIONS));
        self.clients[who].transaction = self.transactions.len();
        self.transactions.push(Transaction::default());
    }

    fn restart_client(&mut self, who: usize, current: Option<Producer>) {
        (self.clients[who].request, self.clients[who].reply) = (Request::Init(current), None);
    }

    fn write(&mut self, index: i32, producer: Producer, transaction: usize) -> bool {
        let trace = self.traces.entry((index, producer.id.0)).or_default();
        let is_current = producer.epoch.0 >= trace.epoch;
        if is_current {
            trace.epoch = producer.epoch.0;
            let earlier = trace.open.replace(transaction);
            assert!(earlier.is_none_or(|it| it == transaction), "a transaction got no marker");
        }
        is_current
    }

    fn conclude(&mut self, number: usize, verdict: Verdict) {
        let transaction = &mut self.transactions[number];
        assert!(verdict == Abort || transaction.may_commit, "nobody asked to commit {number}");
        assert_eq!(*transaction.verdict.get_or_insert(verdict), verdict, "{number} is torn");
    }

    fn mark(&mut self, index: i32, marker: &WritableTxnMarker) -> ErrorCode {
        let trace = self.traces.entry((index, marker.producer_id)).or_default();
        let must_be_above = marker.transaction_version == 2 && trace.open.is_some();
        if i32::from(marker.producer_epoch) < i32::from(trace.epoch) + i32::from(must_be_above) {
            return ErrorCode::INVALID_PRODUCER_EPOCH;
        }
        if marker.coordinator_epoch < trace.coordinator_epoch {
            return ErrorCode::TRANSACTION_COORDINATOR_FENCED;
        }
        (trace.epoch, trace.coordinator_epoch) = (marker.producer_epoch, marker.coordinator_epoch);
        if let Some(transaction) = trace.open.take() {
            self.conclude(transaction, Verdict::from_wire(marker.transaction_result));
        }
        ErrorCode::NONE
    }

    fn release_errands(&mut self) {
        self.held.extend(self.node.held_errands());
        let is_hasty = self.plant == Some(Plant::MarkersBeforeCommit);
        let ready = self.held.extract_if(.., |held| is_hasty || held.until().end <= self.committed);
        self.sent.extend(ready.flat_map(release));
    }

    fn deliver_errand(&mut self, is_lossy: bool) {
        if self.sent.is_empty() {
            return;
        }
        let errand = self.sent.swap_remove(self.random.usize(..self.sent.len()));
        let (arrives, is_answered) = match self.random.u8(..8) {
            0 if is_lossy => (false, self.plant == Some(Plant::SilenceTakenForSuccess)),
            1 if is_lossy => (true, false),
            _ => (true, true),
        };
        let response = respond(&errand, |marker, _, index| match self.node.leader(TOPIC, index) {
            _ if !arrives => ErrorCode::NONE,
            leader if leader == Some(errand.to) => self.mark(index, marker),
            _ => ErrorCode::NOT_LEADER_OR_FOLLOWER,
        });
        let response = is_answered.then_some(&response);
        self.node.run(|machine, step| machine.handle_errand(step, &errand, response));
    }

    /// The next leader has all that was committed, and perhaps more. Errands that have left go on.
    fn fail_over(&mut self) {
        let kept = Offset(self.random.i64(self.committed.0..=self.node.log.end().0));
        self.node.log.batches.retain(|batch| batch.header().base_offset < kept);
        self.node.fail_over();
        self.held.clear();
        self.clients.iter_mut().for_each(|client| client.reply = None);
        let states = self.node.run(|machine, _| CLIENTS.map(|(id, _)| machine.describe(id)));
        self.survived.extend(states.iter().flatten().map(|it| it.transaction_state.to_string()));
    }

    /// With the producers gone and the faults over, every transaction must end.
    fn settle(&mut self) {
        (0..PARTITIONS).for_each(|index| self.node.elect(TOPIC, index, Some(9)));
        for _ in 0..3 {
            self.node.wait(TIMEOUT);
            self.committed = self.node.log.end();
            self.release_errands();
            (0..self.sent.len()).for_each(|_| self.deliver_errand(false));
        }
        assert!(self.traces.values().all(|trace| trace.open.is_none()), "a transaction hangs");
    }
}

fn run(seed: u64, plant: Option<Plant>) -> World {
    let mut world = World::new(seed, plant);
    (0..1500).for_each(|_| world.step());
    world.settle();
    world
}

#[test]
fn no_transaction_is_torn_or_left_open_whenever_its_coordinator_fails() {
    let (mut survived, mut commits) = (BTreeSet::new(), 0);
    for seed in 0..50 {
        println!("seed {seed}");
        let mut world = run(seed, None);
        survived.extend(mem::take(&mut world.survived));
        commits += world.transactions.iter().filter(|it| it.verdict == Some(Commit)).count();
    }
    assert_eq!(survived.len(), 6, "{survived:?}");
    assert!(commits > 100, "{commits}");
}

#[test]
fn the_checks_catch_a_careless_driver() {
    for plant in [Plant::MarkersBeforeCommit, Plant::SilenceTakenForSuccess] {
        assert!((0..50).any(|seed| std::panic::catch_unwind(|| run(seed, Some(plant))).is_err()));
    }
}
