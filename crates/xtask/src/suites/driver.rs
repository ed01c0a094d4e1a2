//! The client libraries, each behind a small program in `suites/` that takes the same jobs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{PATIENCE, same};
use crate::process::{self, Dialogue};
use crate::{project_root, toolchain};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Library {
    Librdkafka,
    FranzGo,
    Sarama,
    KafkaPython,
}

/// An executable and its arguments.
pub(super) struct Program(PathBuf, Vec<PathBuf>);

impl Library {
    pub(super) const ALL: [Self; 4] =
        [Self::Librdkafka, Self::FranzGo, Self::Sarama, Self::KafkaPython];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Librdkafka => "librdkafka",
            Self::FranzGo => "franz-go",
            Self::Sarama => "sarama",
            Self::KafkaPython => "kafka-python",
        }
    }

    /// Installs the library at its pinned version, and builds its driver.
    pub(super) fn prepare(self) -> Result<Program> {
        let go = |directory| Ok(Program(toolchain::go_program(directory)?, Vec::new()));
        let python = |script| {
            let python = toolchain::python_with("suites/python/requirements.txt")?;
            Ok(Program(python, vec![project_root().join("suites/python").join(script)]))
        };
        match self {
            Self::Librdkafka => python("librdkafka.py"),
            Self::FranzGo => go("suites/franz-go"),
            Self::Sarama => go("suites/sarama"),
            Self::KafkaPython => python("kafka_python.py"),
        }
    }
}

/// Ordered by its place in the logs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) topic: String,
    pub(super) partition: usize,
    /// Where it was read, or where it should land.
    pub(super) offset: i64,
    pub(super) timestamp: i64,
    pub(super) key: Option<String>,
    pub(super) value: Option<String>,
    #[serde(default)]
    pub(super) headers: Vec<(String, String)>,
}

/// A topic that a check made, and the source of the records that the check writes to it.
pub(super) struct Topic {
    pub(super) name: String,
    pub(super) partitions: usize,
    made: usize,
    first_timestamp: i64,
}

impl Topic {
    pub(super) fn new(name: &str, partitions: usize) -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().expect("it is past 1970").as_secs();
        let first_timestamp = (now.cast_signed() - 24 * 3600) * 1000;
        Self { name: name.to_owned(), partitions, made: 0, first_timestamp }
    }

    /// The next records, dealt to the partitions in turn, 10 ms apart. Among any eight are a null
    /// and an empty key and value, text beyond ASCII, and headers that are empty or repeat a name.
    pub(super) fn records(&mut self, count: usize) -> Vec<Record> {
        let numbers = self.made..self.made + count;
        self.made += count;
        let record = |n: usize| Record {
            topic: self.name.clone(),
            partition: n % self.partitions,
            offset: (n / self.partitions) as i64,
            timestamp: self.first_timestamp + 10 * n as i64,
            key: match n % 8 {
                1 => None,
                2 => Some(String::new()),
                _ => Some(format!("key-{n}")),
            },
            value: match n % 8 {
                3 => None,
                4 => Some(String::new()),
                _ => Some(format!("Schlucht № {n}, ").repeat(1 + n % 50)),
            },
            headers: [("trace", n.to_string()), ("empty", String::new()), ("trace", "é".into())]
                .into_iter()
                .take(n % 4)
                .map(|(name, value)| (name.to_owned(), value))
                .collect(),
        };
        numbers.map(record).collect()
    }
}

/// Which acknowledgement a producer asks for. With `ALL` it is idempotent too.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub(super) struct Acks(i8);

impl Acks {
    pub(super) const NONE: Self = Self(0);
    pub(super) const LEADER: Self = Self(1);
    pub(super) const ALL: Self = Self(-1);
}

/// How a member joins its group.
#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Subscription<'a> {
    pub(super) group: &'a str,
    /// A topic's name, or with `pattern` a regular expression that begins with `^`.
    pub(super) topic: &'a str,
    pub(super) pattern: bool,
    /// The cooperative sticky assignor instead of the eager range assignor.
    pub(super) cooperative: bool,
    /// The consumer protocol instead of the classic one, which only librdkafka's driver offers.
    pub(super) broker_assigns: bool,
    /// The instance id of a static member.
    pub(super) instance: Option<&'a str>,
    pub(super) read_committed: bool,
}

impl<'a> Subscription<'a> {
    /// A dynamic, eager member of the group that has the topic's name.
    pub(super) fn to(topic: &'a str) -> Self {
        Self { group: topic, topic, ..Self::default() }
    }
}

#[derive(Serialize)]
pub(super) struct Transaction {
    /// Otherwise it is aborted, once its records are written.
    pub(super) commits: bool,
    pub(super) records: Vec<Record>,
}

/// Where a partition lives.
#[derive(Debug, Deserialize)]
pub(super) struct Placement {
    /// -1 if there is none.
    pub(super) leader: i32,
    pub(super) replicas: Vec<i32>,
    pub(super) in_sync: BTreeSet<i32>,
}

#[derive(Deserialize)]
pub(super) struct Reading {
    pub(super) records: Vec<Record>,
    /// What the client received from each broker, by its own count.
    pub(super) bytes_from: BTreeMap<i32, usize>,
}

#[derive(Serialize)]
#[serde(tag = "task", rename_all = "snake_case")]
enum Task<'a> {
    /// Answered with null.
    Create { topic: &'a str, partitions: usize, settings: BTreeMap<&'a str, &'a str> },
    /// Answered with the offset of each record.
    Produce { acks: Acks, codec: &'a str, records: &'a [Record] },
    /// Answered with partition 0's first record from that time on, or null.
    Seek { topic: &'a str, timestamp: i64 },
    /// Answered with a member's events, until the driver's input closes.
    Consume(Subscription<'a>),
    /// Creates a topic of one partition on these brokers. Answered with null. This task and those
    /// below are librdkafka's alone.
    Place { topic: &'a str, replicas: &'a [i32] },
    /// Answered with partition 0's [`Placement`], and again for each further line of input.
    Locate { topic: &'a str },
    /// Reads the first records of partition 0 with `client.rack`. Answered with a [`Reading`].
    Read { topic: &'a str, count: usize, rack: &'a str },
    /// Runs the transactions in turn. Answered with the offsets of each one's records.
    Transact { transactions: &'a [Transaction] },
}

#[derive(Serialize)]
struct Job<'a> {
    bootstrap: &'a str,
    #[serde(flatten)]
    task: Task<'a>,
}

/// One library, pointed at one node. Each call is a new process, and so a new client.
pub(super) struct Driver<'a> {
    program: &'a Program,
    bootstrap: String,
}

impl<'a> Driver<'a> {
    pub(super) fn new(program: &'a Program, bootstrap: &str) -> Self {
        Self { program, bootstrap: bootstrap.to_owned() }
    }

    /// The same library, pointed elsewhere.
    pub(super) fn at(&self, bootstrap: &str) -> Self {
        Self::new(self.program, bootstrap)
    }

    fn begin(&self, task: Task) -> Result<Dialogue> {
        let Program(executable, arguments) = self.program;
        let mut dialogue = Dialogue::spawn(Command::new(executable).args(arguments))?;
        dialogue.send(&Job { bootstrap: &self.bootstrap, task })?;
        Ok(dialogue)
    }

    fn ask<T: DeserializeOwned>(&self, task: Task) -> Result<T> {
        self.begin(task)?.receive(PATIENCE)
    }

    pub(super) fn create(
        &self,
        topic: &str,
        partitions: usize,
        settings: &[(&str, &str)],
    ) -> Result<Topic> {
        let settings = settings.iter().copied().collect();
        self.ask::<()>(Task::Create { topic, partitions, settings })
            .with_context(|| format!("creating {topic}"))?;
        Ok(Topic::new(topic, partitions))
    }

    /// Writes the records and checks any offsets that come back. Nothing says when acks=0 has
    /// arrived, so the producer is returned, to be kept until its records are read.
    pub(super) fn produce(&self, records: &[Record], acks: Acks, codec: &str) -> Result<Dialogue> {
        let mut producer = self.begin(Task::Produce { acks, codec, records })?;
        let offsets: Vec<Option<i64>> = producer.receive(PATIENCE).context("producing")?;
        if acks != Acks::NONE {
            let expected: Vec<_> = records.iter().map(|record| Some(record.offset)).collect();
            same("acknowledged offsets", &offsets, &expected)?;
        }
        Ok(producer)
    }

    /// Writes a topic's next records, uncompressed and with acks=all.
    pub(super) fn append(&self, topic: &mut Topic, count: usize) -> Result<Vec<Record>> {
        let records = topic.records(count);
        self.produce(&records, Acks::ALL, "none")?;
        Ok(records)
    }

    /// Returns the records that were committed, at their offsets.
    pub(super) fn transact(&self, transactions: Vec<Transaction>) -> Result<Vec<Record>> {
        let offsets: Vec<Vec<i64>> =
            self.ask(Task::Transact { transactions: &transactions }).context("transacting")?;
        let committed = transactions.into_iter().zip(offsets).filter(|(it, _)| it.commits);
        let placed = committed.flat_map(|(it, offsets)| it.records.into_iter().zip(offsets));
        Ok(placed.map(|(record, offset)| Record { offset, ..record }).collect())
    }

    pub(super) fn seek(&self, topic: &Topic, timestamp: i64) -> Result<Option<Record>> {
        self.ask(Task::Seek { topic: &topic.name, timestamp }).context("seeking")
    }

    pub(super) fn consume(&self, subscription: Subscription) -> Result<Dialogue> {
        self.begin(Task::Consume(subscription))
    }

    /// Creates a topic of one partition, which the first of `replicas` leads.
    pub(super) fn place(&self, topic: &str, replicas: &[i32]) -> Result<Topic> {
        self.ask::<()>(Task::Place { topic, replicas })
            .with_context(|| format!("creating {topic}"))?;
        Ok(Topic::new(topic, 1))
    }

    pub(super) fn await_placement(
        &self,
        topic: &Topic,
        what: &str,
        holds: impl Fn(&Placement) -> bool,
    ) -> Result<()> {
        let (mut locator, mut last) = (self.begin(Task::Locate { topic: &topic.name })?, None);
        let awaited = process::poll(PATIENCE, what, || {
            let is_so = holds(last.insert(locator.receive(PATIENCE)?));
            locator.send(&()).map(|()| is_so.then_some(()))
        });
        awaited.with_context(|| format!("{} is at {last:?}", topic.name))
    }

    pub(super) fn read(&self, topic: &Topic, count: usize, rack: &str) -> Result<Reading> {
        self.ask(Task::Read { topic: &topic.name, count, rack }).context("reading")
    }
}
