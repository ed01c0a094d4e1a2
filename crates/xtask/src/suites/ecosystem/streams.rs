//! Two instances of `suites/java/WordCount.java` count words while they and the brokers die.
//!
//! Each input has a serial number in a header, which Streams passes on to the count that it gives.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::observer::{Follower, Isolation, Observer, header};
use super::{Deployment, PATIENCE, until};
use crate::cluster::IDS;
use crate::process::Dialogue;
use crate::suites::driver::{Driver, Record, Topic};
use crate::suites::same;

const INPUT: &str = "words";
const OUTPUT: &str = "counts";
/// Every broker leads a partition of the input and of the output.
const PARTITIONS: usize = IDS.len();
const WORDS: usize = 23;

pub(super) fn count(deployment: &mut Deployment, driver: &Driver) -> Result<()> {
    let mut observer = deployment.observer()?;
    let input = observer.create(INPUT, PARTITIONS)?;
    observer.create(OUTPUT, PARTITIONS)?;
    let mut run = Run {
        committed: deployment.observer()?.follow(OUTPUT, Isolation::ReadCommitted)?,
        uncommitted: deployment.observer()?.follow(OUTPUT, Isolation::ReadUncommitted)?,
        instances: BTreeMap::new(),
    };
    for name in ["doomed", "survivor"] {
        let mut java = deployment.jvm.ours("WordCount", name)?;
        java.args([&deployment.bootstrap, INPUT, OUTPUT, name]).arg(deployment.path(name));
        run.instances.insert(name, Dialogue::spawn(&mut java)?);
    }

    let (written, orphan) = thread::scope(|scope| {
        let (more, wants_more) = mpsc::channel();
        let feeder = scope.spawn(|| feed(&mut observer, input, wants_more));
        let orphan = run.suffer(deployment, driver);
        drop(more);
        anyhow::Ok((feeder.join().expect("it does not panic")?, orphan?))
    })?;
    run.await_committed("a count for every word", |counts| Ok(counts.len() >= written))?;
    verify(run.committed.records()?, written).context("as it was read meanwhile")?;
    run.instances.into_values().try_for_each(|instance| instance.finish(PATIENCE))?;

    let committed = observer.scan(OUTPUT, Isolation::ReadCommitted)?;
    verify(&committed, written).context("as it is read afterwards")?;
    let all = observer.scan(OUTPUT, Isolation::ReadUncommitted)?;
    ensure!(all.contains(&orphan) && !committed.contains(&orphan), "{orphan:?} is not aborted");
    ensure!(verify(&all, written).is_err(), "the counts are exact without read_committed too");
    Ok(())
}

/// Writes some hundreds of words a second until the channel closes, and returns how many.
fn feed(observer: &mut Observer, mut input: Topic, wants_more: Receiver<()>) -> Result<usize> {
    let mut written = 0;
    while wants_more.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
        let mut records = input.records(10);
        for record in &mut records {
            record.value = Some(word(written));
            record.headers = vec![("serial".into(), written.to_string())];
            written += 1;
        }
        observer.write(&records)?;
    }
    Ok(written)
}

fn word(serial: usize) -> String {
    format!("word-{}", serial % WORDS)
}

/// Requires one count for each word that was written, and that each word's go up by one from 1.
fn verify(counts: &[Record], written: usize) -> Result<()> {
    let (mut serials, mut totals) = (Vec::new(), BTreeMap::new());
    for record in counts {
        let serial: usize = header(record, "serial")?.parse()?;
        let total: &mut usize = totals.entry(word(serial)).or_default();
        *total += 1;
        let is_right = record.key == Some(word(serial)) && record.value == Some(total.to_string());
        ensure!(is_right, "the next count of {} is {total}, not {record:?}", word(serial));
        serials.push(serial);
    }
    serials.sort_unstable();
    same("words counted", &serials, &Vec::from_iter(0..written))
}

struct Run {
    committed: Follower,
    uncommitted: Follower,
    instances: BTreeMap<&'static str, Dialogue>,
}

impl Run {
    /// Kills each coordinator in turn, and an instance with the second. Returns a count that the
    /// instance had written and not committed.
    fn suffer(&mut self, deployment: &mut Deployment, driver: &Driver) -> Result<Record> {
        self.await_progress()?;
        let coordinator = leader(driver, "__transaction_state")?;
        self.stall("survivor")?;
        deployment.cluster.node(coordinator).kill()?;
        self.instance("survivor").send(&"resume")?;
        self.await_progress().context("without the transactions' first coordinator")?;
        deployment.restore()?;

        let coordinator = leader(driver, "__consumer_offsets")?;
        let orphan = self.stall("doomed")?;
        deployment.cluster.node(coordinator).kill()?;
        self.instances.remove("doomed");
        self.await_progress().context("without an instance and the group's first coordinator")?;
        deployment.restore()?;
        Ok(orphan)
    }

    fn instance(&mut self, name: &str) -> &mut Dialogue {
        self.instances.get_mut(name).expect("it is running")
    }

    /// Stops an instance in the middle of a transaction, and returns the last count that it wrote
    /// once that is in the log. It cannot commit until it is told to resume.
    fn stall(&mut self, name: &str) -> Result<Record> {
        self.instance(name).send(&"stall")?;
        let mark: String = self.instance(name).receive(PATIENCE)?;
        let marked = |records: &[Record]| {
            records.iter().rfind(|it| header(it, "mark").is_ok_and(|it| it == mark)).cloned()
        };
        let mut written = None;
        until("a count to be written in the open transaction", || {
            written = marked(self.uncommitted.records()?);
            Ok(written.is_some())
        })?;
        ensure!(marked(self.committed.records()?).is_none(), "{written:?} was read uncommitted");
        Ok(written.expect("it was awaited"))
    }

    /// Waits until every instance and every partition has committed counts that are written from
    /// now on.
    fn await_progress(&mut self) -> Result<()> {
        let mut ends = [0; PARTITIONS];
        for record in self.uncommitted.records()? {
            ends[record.partition] = record.offset + 1;
        }
        let instances = self.instances.len();
        self.await_committed("new counts from every instance, in every partition", |counts| {
            let (mut partitions, mut writers) = (BTreeSet::new(), BTreeSet::new());
            for record in counts.iter().filter(|it| it.offset >= ends[it.partition]) {
                partitions.insert(record.partition);
                writers.insert(header(record, "mark")?.split('/').next());
            }
            Ok(partitions.len() == PARTITIONS && writers.len() >= instances)
        })
    }

    fn await_committed(
        &mut self,
        awaited: &str,
        holds: impl Fn(&[Record]) -> Result<bool>,
    ) -> Result<()> {
        until(awaited, || {
            for (name, instance) in &mut self.instances {
                let said = instance.try_receive::<String>(Duration::ZERO);
                said.with_context(|| format!("see {name}.log"))?;
            }
            holds(self.committed.records()?)
        })
    }
}

fn leader(driver: &Driver, topic: &str) -> Result<i32> {
    let leader = Cell::new(-1);
    driver.await_placement(&Topic::new(topic, 1), "a leader", |placement| {
        leader.set(placement.leader);
        placement.leader >= 0
    })?;
    Ok(leader.get())
}

#[cfg(test)]
mod tests {
    use super::{Record, Topic, WORDS, verify, word};

    #[test]
    fn a_count_that_is_lost_repeated_or_of_the_wrong_input_is_caught() {
        let judge = |change: fn(&mut Vec<Record>)| {
            let mut counts = Topic::new("counts", 1).records(3 * WORDS);
            for (serial, record) in counts.iter_mut().enumerate() {
                record.key = Some(word(serial));
                record.value = Some((1 + serial / WORDS).to_string());
                record.headers = vec![("serial".into(), serial.to_string())];
            }
            change(&mut counts);
            verify(&counts, 3 * WORDS).is_ok()
        };
        assert!(judge(|_| ()));
        assert!(!judge(|counts| drop(counts.pop())));
        assert!(!judge(|counts| counts.push(counts[0].clone())));
        assert!(!judge(|counts| counts.swap(0, WORDS)));
        // One input is counted twice and another never, so the totals are right.
        assert!(!judge(|counts| counts[WORDS].headers = counts[0].headers.clone()));
    }
}
