//! The runtime, shown with a machine that keeps a list of names.

use std::time::Duration;

use klamm_coordinator::{
    BadRecord, BatchRules, CommitPoint, LoadError, Log, Record, Shard, StateMachine, Step, Ticket,
    Unavailable, Versioned,
};
use klamm_records::{Batch, Compression, batches};
use klamm_wire::{ErrorCode, LeaderEpoch, Monotonic, Now, Offset};

const BATCH_BYTES_MAX: usize = 1000;

/// Names, and requests that wait for a deadline to be told how many there are.
#[derive(Default)]
struct Names {
    names: Vec<String>,
    waiting: Vec<Ticket>,
    deadline: Option<Monotonic>,
}

fn record(name: &str) -> Record {
    Record { key: Versioned { version: 7, body: name.to_owned().into() }, value: None }
}

impl Names {
    fn add(&mut self, step: &mut Step<usize>, name: &str) {
        step.write([record(name)]).unwrap();
        self.names.push(name.into());
    }

    fn count_later(&mut self, step: &mut Step<usize>, ticket: Ticket) {
        self.waiting.push(ticket);
        self.deadline = Some(step.now().monotonic + Duration::from_secs(1));
    }
}

impl StateMachine for Names {
    type Reply = usize;

    fn replay(&mut self, record: Record) -> Result<(), BadRecord> {
        self.names.push(String::from_utf8(record.key.body.into()).unwrap());
        Ok(())
    }

    fn resume(&mut self, _: &mut Step<usize>) {}

    fn poll_deadline(&self) -> Option<Monotonic> {
        self.deadline
    }

    fn handle_timeout(&mut self, step: &mut Step<usize>) {
        self.deadline = None;
        self.waiting.drain(..).for_each(|ticket| step.answer(ticket, self.names.len()));
    }
}

#[derive(Default)]
struct MemoryLog {
    bytes: Vec<u8>,
    end: Offset,
    compression: Compression,
    broken: bool,
}

impl Log for MemoryLog {
    fn rules(&self) -> BatchRules {
        BatchRules { compression: self.compression, bytes_max: BATCH_BYTES_MAX }
    }

    fn append(&mut self, mut batch: Batch, epoch: LeaderEpoch) -> Result<Offset, ErrorCode> {
        if self.broken {
            return Err(ErrorCode::KAFKA_STORAGE_ERROR);
        }
        batch.stamp(self.end, epoch);
        self.end = batch.header().last_offset() + 1;
        self.bytes.extend(batch.to_bytes());
        Ok(self.end)
    }
}

#[derive(Default)]
struct Node {
    shard: Shard<Names, &'static str>,
    log: MemoryLog,
}

impl Node {
    fn leading() -> Node {
        let mut node = Node::default();
        node.load(1).unwrap();
        node
    }

    fn load(&mut self, epoch: i32) -> Result<(), LoadError> {
        let mut loader = self.shard.begin_load(LeaderEpoch(epoch), Names::default());
        loader.replay(&self.log.bytes)?;
        self.shard.finish_load(Now::default(), &mut self.log, loader);
        Ok(())
    }

    /// The result of an operation, and what it was held for.
    fn run<T>(
        &mut self,
        operation: impl FnOnce(&mut Names, &mut Step<usize>) -> T,
    ) -> Result<(T, CommitPoint), Unavailable> {
        let held = self.shard.run(Now::default(), &mut self.log, operation)?;
        let until = held.until();
        Ok((held.release(until), until))
    }

    fn add(&mut self, name: &str) -> Result<CommitPoint, Unavailable> {
        self.run(|names, step| names.add(step, name)).map(|((), until)| until)
    }

    fn read(&mut self) -> Result<(String, CommitPoint), Unavailable> {
        self.run(|names, _| names.names.join(" "))
    }

    fn count_later(&mut self, waiter: &'static str) {
        self.shard.submit(Now::default(), &mut self.log, waiter, Names::count_later);
    }

    fn failures(&mut self) -> Vec<(&'static str, Unavailable)> {
        let replies = std::iter::from_fn(|| self.shard.poll_reply());
        replies.map(|(waiter, outcome)| (waiter, outcome.unwrap_err())).collect()
    }
}

fn point(epoch: i32, end: i64) -> CommitPoint {
    CommitPoint { epoch: LeaderEpoch(epoch), end: Offset(end) }
}

#[test]
fn a_read_waits_for_the_writes_that_it_saw() {
    let mut node = Node::leading();
    assert_eq!(node.read(), Ok((String::new(), point(1, 0))));
    assert_eq!(node.add("ada"), Ok(point(1, 1)));
    assert_eq!(node.read(), Ok(("ada".into(), point(1, 1))));
}

#[test]
fn a_new_leader_holds_replies_until_what_it_inherited_is_committed() {
    let mut node = Node::leading();
    node.add("ada").unwrap();
    node.add("bob").unwrap();
    node.load(2).unwrap();
    assert_eq!(node.read(), Ok(("ada bob".into(), point(2, 2))));
}

#[test]
#[should_panic = "was released at"]
fn a_reply_cannot_be_released_under_another_leadership() {
    let mut node = Node::leading();
    let held = node.shard.run(Now::default(), &mut node.log, |_, _| ()).unwrap();
    held.release(point(2, 9));
}

#[test]
fn a_late_answer_waits_for_all_that_was_written_before_it() {
    let mut node = Node::leading();
    node.count_later("first");
    node.add("ada").unwrap();
    assert!(node.shard.poll_reply().is_none());

    let deadline = node.shard.poll_deadline().unwrap();
    node.shard.handle_timeout(Now::default() + deadline.0, &mut node.log);
    let (waiter, outcome) = node.shard.poll_reply().unwrap();
    let held = outcome.unwrap();
    assert_eq!((waiter, held.until()), ("first", point(1, 1)));
    assert_eq!(held.release(point(1, 5)), 1);
    assert_eq!(node.shard.poll_deadline(), None);
}

#[test]
fn a_failed_append_fails_every_waiter_and_leaves_no_trace() {
    let mut node = Node::leading();
    node.add("ada").unwrap();
    node.count_later("first");
    node.log.broken = true;
    assert_eq!(node.add("bob"), Err(Unavailable::Unloaded));
    assert_eq!(node.failures(), [("first", Unavailable::Unloaded)]);
    assert_eq!(node.shard.poll_deadline(), None);

    node.load(1).unwrap();
    assert_eq!(node.read().unwrap().0, "ada");
}

#[test]
fn a_loading_shard_says_so_and_an_overtaken_load_is_dropped() {
    let mut node = Node::default();
    let overtaken = node.shard.begin_load(LeaderEpoch(1), Names::default());
    node.count_later("early");
    assert_eq!(node.failures(), [("early", Unavailable::Loading)]);

    let _later = node.shard.begin_load(LeaderEpoch(2), Names::default());
    node.shard.finish_load(Now::default(), &mut node.log, overtaken);
    assert_eq!(node.read(), Err(Unavailable::Loading));
}

#[test]
fn records_too_large_for_a_batch_are_refused_early_and_harm_nothing() {
    let mut node = Node::leading();
    let endless = std::iter::repeat_with(|| record("ada"));
    let (written, until) = node.run(|_, step| step.write(endless)).unwrap();
    assert!(written.is_err());
    assert_eq!(until, point(1, 0));
}

#[test]
fn the_limit_applies_after_compression() {
    let mut node = Node::leading();
    node.log.compression = Compression::Lz4;
    let long = "a".repeat(5 * BATCH_BYTES_MAX);
    node.add(&long).unwrap();
    let varied: String = (0..BATCH_BYTES_MAX).map(|number| (number * 7919).to_string()).collect();
    assert!(node.run(|_, step| step.write([record(&varied)])).unwrap().0.is_err());

    node.load(2).unwrap();
    assert_eq!(node.read().unwrap().0, long);
}

#[test]
fn separate_records_are_spread_over_batches_that_fit() {
    let mut node = Node::leading();
    let names: Vec<_> = (0..500).map(|number| format!("name-{number}")).collect();
    node.run(|_, step| step.write_each(names.iter().map(|name| record(name)))).unwrap();
    let size = |batch: klamm_records::BatchView<'_>| batch.slices().concat().len();
    assert!(batches(&node.log.bytes).all(|batch| size(batch.unwrap()) <= BATCH_BYTES_MAX));

    node.load(2).unwrap();
    assert_eq!(node.read().unwrap().0, names.join(" "));
}

#[test]
fn damage_stops_a_load_and_names_the_place() {
    let mut node = Node::leading();
    node.add("ada").unwrap();
    node.add("bob").unwrap();
    *node.log.bytes.last_mut().unwrap() ^= 1;
    assert!(matches!(node.load(2), Err(LoadError::Batch(Offset(1), _))));
}
