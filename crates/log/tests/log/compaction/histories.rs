//! Random histories of transactions, compacted in rounds of any size and crashed at every step.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;

use super::*;

const KEYS: [&str; 20] = [
    "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n", "o", "p", "q", "r", "s",
    "t",
];
/// Room for 14 keys.
const CRAMPED: usize = 256;

struct History {
    node: Node,
    log: Log,
    random: Rng,
    /// Each producer, and the offsets of its open transaction.
    writers: Vec<(Writer, Vec<Range<Offset>>)>,
    /// Every record of a user's that was written, unless it was aborted.
    written: BTreeMap<Offset, SeenRecord>,
}

fn config() -> LogConfig {
    LogConfig {
        segment_ms: 9,
        segment_bytes: 700,
        index_interval_bytes: 100,
        ..keeping_tombstones(20)
    }
}

impl History {
    fn new(seed: u64) -> History {
        let protocols = [TransactionProtocol::Classic, TransactionProtocol::EpochPerTransaction];
        let writers = (0..3).map(|id| (Writer::new(id, protocols[id as usize % 2]), Vec::new()));
        let node = Node::new();
        let (log, random) = (node.log(0, config()), Rng::with_seed(seed));
        History { node, log, random, writers: writers.collect(), written: BTreeMap::new() }
    }

    fn write(&mut self) {
        let History { node, log, random, .. } = self;
        let records: Vec<_> = (0..random.usize(1..4))
            .map(|_| (random.choice(KEYS).unwrap(), Some("v").filter(|_| random.u8(..4) > 0)))
            .collect();
        let (from, who) = (log.offsets().end, random.usize(..4));
        match self.writers.get_mut(who) {
            Some((_, open)) if !open.is_empty() && random.bool() => return self.end(who),
            Some((writer, open)) => {
                writer.put(node, log, &records);
                open.push(from..log.offsets().end);
            }
            None => put(node, log, &records),
        }
        let batch = read_once(log, from, EVERYTHING).unwrap().0.remove(0);
        self.written.extend(batch.records.into_iter().map(|record| (record.offset, record)));
    }

    fn end(&mut self, who: usize) {
        let ((writer, open), commits) = (&mut self.writers[who], self.random.bool());
        writer.end(&mut self.node, &self.log, Verdict::from_wire(commits));
        for aborted in open.drain(..).filter(|_| !commits) {
            self.written.retain(|offset, _| !aborted.contains(offset));
        }
    }

    /// Ends every transaction, and leaves only one record in the last segment.
    fn conclude(&mut self) {
        (0..self.writers.len()).for_each(|who| self.end(who));
        self.node.pass(10);
        put(&mut self.node, &self.log, &[("last", None)]);
        let last = try_read_all(&self.log).unwrap().pop().unwrap().records.remove(0);
        self.written.insert(last.offset, last);
    }

    fn restart(&mut self, loses_power: bool) {
        self.log = if loses_power { self.node.cut_power() } else { self.node.restart() };
        self.log.set_config(config().into());
        self.log.note_high_watermark(self.log.offsets().end);
    }

    /// A consumer that starts anywhere gets only committed records, and from the log's start the
    /// last value of each key.
    fn check(&self, log: &Log, random: &mut Rng) {
        let stable = log.first_unstable_offset().unwrap_or(log.offsets().end);
        let all = read_committed(log, Offset(0), random.usize(..1000));
        assert!(all.iter().all(|record| self.written.get(&record.offset) == Some(record)));
        assert_eq!(table(&all), table(self.written.range(..stable).map(|(_, record)| record)));

        let from = Offset(random.i64(0..=stable.0));
        let later: Vec<_> = all.into_iter().filter(|record| record.offset >= from).collect();
        assert_eq!(read_committed(log, from, random.usize(..1000)), later, "from {from}");
    }

    /// Runs the rounds that are due, until nothing is left but the last value of each key.
    fn check_settles(&mut self) {
        self.log.set_config(LogConfig { min_cleanable_dirty_ratio: 0.0, ..config() }.into());
        for _ in 0..4 {
            self.node.pass(20);
            self.log.note_all_cleaned_to(self.log.cleaned_to());
            if self.log.compaction_need(self.node.now, ALL).is_some() {
                compact(&self.node, &self.log, ALL, ROOMY);
            }
        }
        assert_eq!(self.log.compaction_need(self.node.now, ALL), None);
        let batches = try_read_all(&self.log).unwrap().into_iter();
        let users = batches.filter(|batch| !batch.header.attributes.is_control());
        let mut left: Vec<_> = users.flat_map(|batch| batch.records).collect();
        left.pop();
        left.sort_by(|left, right| left.key.cmp(&right.key));
        assert!(left.iter().eq(table(self.written.values())), "{left:?}");
    }
}

fn table<'a>(records: impl IntoIterator<Item = &'a SeenRecord>) -> Vec<&'a SeenRecord> {
    let last: BTreeMap<_, _> = records.into_iter().map(|record| (&record.key, record)).collect();
    last.into_values().filter(|record| record.value.is_some()).collect()
}

#[test]
fn consumers_and_new_followers_get_what_was_committed_after_any_round() {
    for seed in 0..40 {
        println!("seed {seed}");
        let (mut history, mut random) = (History::new(seed), Rng::with_seed(seed));
        for _ in 0..12 {
            (0..random.usize(..20)).for_each(|_| history.write());
            let memory = random.choice([CRAMPED, ROOMY]).unwrap();
            compact(&history.node, &history.log, ALL, memory);
            if random.u8(..4) == 0 {
                history.restart(false);
            }
            history.check(&history.log, &mut random);

            let (node, log) = (Node::new(), &history.log);
            let follower = node.log(0, config());
            follow(&node, &follower, log, ALL);
            assert_eq!(follower.first_unstable_offset(), log.first_unstable_offset());
            assert_eq!(follower.producers(node.now), log.producers(history.node.now));
            history.check(&follower, &mut random);
        }
        history.conclude();
        history.check_settles();
    }
}

#[test]
fn a_crash_at_any_step_of_a_round_loses_nothing_and_brings_nothing_back() {
    for (seed, memory, loses_power) in [(1, ROOMY, true), (2, CRAMPED, true), (3, ROOMY, false)] {
        for step in 0.. {
            println!("seed {seed}, step {step}");
            let (mut history, mut random) = (History::new(seed), Rng::with_seed(step));
            // The round that crashes drops this one's tombstones and markers.
            (0..25).for_each(|_| history.write());
            compact(&history.node, &history.log, ALL, ROOMY);
            (0..20).for_each(|_| history.write());
            history.conclude();
            history.node.checkpoint();

            history.node.disk.crash_at(None, step);
            try_compact(&history.node, &history.log, memory).ok();
            let has_crashed = history.node.disk.crashed_in().is_some();
            history.restart(loses_power);
            history.check(&history.log, &mut random);
            assert!(history.node.names("t-0", ".tmp").is_empty());
            history.check_settles();
            if !has_crashed {
                assert!(step > 50, "the round had only {step} steps");
                break;
            }
        }
    }
}
