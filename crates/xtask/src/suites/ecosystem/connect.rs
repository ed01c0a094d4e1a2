//! Connect in distributed mode: a file goes through a topic into another, across a restart.
//!
//! The source copies lines as they are. The sink takes them for JSON, which some are not.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::jvm::Daemon;
use super::observer::{Isolation, Observer, header, values};
use super::{Deployment, PATIENCE};
use crate::node;
use crate::suites::driver::{Driver, Record};
use crate::suites::same;

/// The lines whose offsets are committed before the worker ends.
const EARLY: Range<usize> = 0..1000;
/// Those that it is busy with when it does.
const FLOWING: Range<usize> = 1000..20_000;
/// Those that are written while no worker runs.
const LATE: Range<usize> = 20_000..21_000;

pub(super) fn at_least_once(deployment: &mut Deployment, _: &Driver) -> Result<()> {
    Pipeline::new(deployment, "copied", "disabled")?.run(Daemon::stop).map(drop)
}

pub(super) fn exactly_once(deployment: &mut Deployment, _: &Driver) -> Result<()> {
    let records = Pipeline::new(deployment, "fenced", "enabled")?.run(Daemon::kill)?;
    same("lines in the topic", &values(&records), &Vec::from_iter((0..LATE.end).map(line)))
}

fn is_bad(number: usize) -> bool {
    number % 100 == 7
}

fn line(number: usize) -> String {
    if is_bad(number) { format!("{{{number}") } else { number.to_string() }
}

struct Pipeline<'a> {
    deployment: &'a Deployment,
    observer: Observer,
    /// Of the topic, the Connect cluster, and whatever else needs one.
    name: &'a str,
    exactly_once: &'a str,
    rest: String,
    input: PathBuf,
    output: PathBuf,
}

impl<'a> Pipeline<'a> {
    fn new(deployment: &'a Deployment, name: &'a str, exactly_once: &'a str) -> Result<Self> {
        Ok(Self {
            deployment,
            observer: deployment.observer()?,
            name,
            exactly_once,
            rest: format!("http://{}", node::free_address()?),
            input: deployment.path(&format!("{name}.in")),
            output: deployment.path(&format!("{name}.out")),
        })
    }

    /// Returns what the topic holds in the end.
    fn run(mut self, end: fn(Daemon) -> Result<()>) -> Result<Vec<Record>> {
        self.append(EARLY)?;
        let mut worker = self.start_worker()?;
        worker.until("the worker to serve", || Ok(self.get("/health").is_ok()))?;
        self.add_connectors()?;
        self.await_offsets(&mut worker, EARLY.end)?;

        let before = self.observer.ends(self.name)?;
        self.append(FLOWING)?;
        worker.until("more lines to flow", || Ok(self.observer.ends(self.name)? > before))?;
        end(worker)?;
        self.append(LATE)?;
        // All that the new worker knows of the connectors comes from the cluster.
        let mut worker = self.start_worker()?;
        self.await_offsets(&mut worker, LATE.end)?;

        let records = self.observer.scan(self.name, Isolation::ReadCommitted)?;
        let letters = self.observer.scan(&self.dead_topic(), Isolation::ReadCommitted)?;
        let output = fs::read_to_string(&self.output)?;
        expect_lines("the topic", &values(&records), |_| true)?;
        expect_lines("the sink's file", &Vec::from_iter(output.lines()), |n| !is_bad(n))?;
        expect_lines("the dead letters", &values(&letters), is_bad)?;
        letters.iter().try_for_each(|letter| self.expect_explained(letter, &records))?;
        Ok(records)
    }

    fn append(&self, numbers: Range<usize>) -> Result<()> {
        let text = String::from_iter(numbers.map(|number| line(number) + "\n"));
        Ok(File::options()
            .create(true)
            .append(true)
            .open(&self.input)?
            .write_all(text.as_bytes())?)
    }

    fn dead_topic(&self) -> String {
        format!("{}.dead", self.name)
    }

    fn start_worker(&self) -> Result<Daemon> {
        let Self { deployment: Deployment { bootstrap, jvm, .. }, name, rest, .. } = self;
        let properties = format!(
            "bootstrap.servers={bootstrap}
            listeners={rest}
            group.id={name}
            config.storage.topic={name}.configs
            offset.storage.topic={name}.offsets
            offset.storage.partitions=2
            status.storage.topic={name}.status
            status.storage.partitions=1
            key.converter=org.apache.kafka.connect.storage.StringConverter
            value.converter=org.apache.kafka.connect.storage.StringConverter
            exactly.once.source.support={}
            consumer.isolation.level=read_committed
            plugin.discovery=service_load
            offset.flush.interval.ms=500
            scheduled.rebalance.max.delay.ms=0
            session.timeout.ms=6000
            heartbeat.interval.ms=500
            consumer.session.timeout.ms=6000
            consumer.heartbeat.interval.ms=500",
            self.exactly_once
        );
        jvm.connect("org.apache.kafka.connect.cli.ConnectDistributed", name, &properties)
    }

    fn add_connectors(&self) -> Result<()> {
        let source = json!({
            "connector.class": "FileStreamSource",
            "file": self.input,
            "topic": self.name,
            // After a full batch, the source leaves lines in its buffer until the file grows.
            "batch.size": LATE.end.to_string(),
            "topic.creation.default.partitions": "1",
            "topic.creation.default.replication.factor": "3",
        });
        let sink = json!({
            "connector.class": "FileStreamSink",
            "file": self.output,
            "topics": self.name,
            "value.converter": "org.apache.kafka.connect.json.JsonConverter",
            "value.converter.schemas.enable": "false",
            "errors.tolerance": "all",
            "errors.deadletterqueue.topic.name": self.dead_topic(),
            "errors.deadletterqueue.context.headers.enable": "true",
            "consumer.override.metadata.max.age.ms": "500",
        });
        for (role, settings) in [("source", source), ("sink", sink)] {
            let request = minreq::put(format!("{}{}/config", self.rest, self.connector(role)));
            ask(request
                .with_header("Content-Type", "application/json")
                .with_body(settings.to_string()))?;
        }
        Ok(())
    }

    fn connector(&self, role: &str) -> String {
        format!("/connectors/{}-{role}", self.name)
    }

    fn get(&self, path: &str) -> Result<Value> {
        ask(minreq::get(format!("{}{path}", self.rest)))
    }

    /// Waits until both connectors have committed offsets beyond the first `lines` lines.
    fn await_offsets(&mut self, worker: &mut Daemon, lines: usize) -> Result<()> {
        let length = fs::metadata(&self.input)?.len();
        worker.until(&format!("the source to commit {lines} lines"), || {
            Ok(self.offset("source", "position")? == Some(length))
        })?;
        let mut records = Vec::new();
        worker.until(&format!("{lines} lines to be readable"), || {
            records = self.observer.scan(self.name, Isolation::ReadCommitted)?;
            Ok(values(&records).last() == Some(&line(lines - 1).as_str()))
        })?;
        let last = records.last().expect("it has the last line").offset.try_into()?;
        worker.until(&format!("the sink to commit {lines} lines"), || {
            Ok(self.offset("sink", "kafka_offset")? > Some(last))
        })
    }

    /// Fails if the connector's task has. A worker that starts or rebalances refuses questions.
    fn offset(&self, role: &str, field: &str) -> Result<Option<u64>> {
        let connector = self.connector(role);
        let Ok(status) = self.get(&format!("{connector}/status")) else { return Ok(None) };
        for state in [&status["connector"], &status["tasks"][0]] {
            ensure!(state["state"] != "FAILED", "the {role} failed: {}", state["trace"]);
        }
        let offsets = self.get(&format!("{connector}/offsets")).unwrap_or_default();
        Ok(offsets["offsets"][0]["offset"][field].as_u64())
    }

    /// Requires headers that say why a record is a dead letter, and where its original is.
    fn expect_explained(&self, letter: &Record, records: &[Record]) -> Result<()> {
        let error = |name| header(letter, &format!("__connect.errors.{name}"));
        let found = ["topic", "partition", "stage", "exception.class.name"].map(error);
        let expected =
            [self.name, "0", "VALUE_CONVERTER", "org.apache.kafka.connect.errors.DataException"];
        same("error headers", &found.into_iter().collect::<Result<Vec<_>>>()?, &expected)?;
        let offset: i64 = error("offset")?.parse()?;
        let original = records.iter().find(|record| record.offset == offset);
        same("a dead letter's original", &[original.map(|it| &it.value)], &[Some(&letter.value)])
    }
}

fn ask(request: minreq::Request) -> Result<Value> {
    let response = request.with_timeout(PATIENCE.as_secs()).send()?;
    let body = response.as_str()?;
    ensure!(response.status_code < 300, "Connect answered {}: {body}", response.status_code);
    Ok(serde_json::from_str(body)?)
}

/// Requires the lines that are `wanted`, in order. Only those may come again that were not
/// committed when the worker ended.
fn expect_lines(place: &str, found: &[&str], wanted: fn(usize) -> bool) -> Result<()> {
    let (mut seen, mut firsts) = (BTreeSet::new(), Vec::new());
    for &text in found {
        let number = text.trim_start_matches('{').parse().with_context(|| format!("{text:?}"))?;
        if seen.insert(number) {
            firsts.push(text);
        } else {
            ensure!(FLOWING.contains(&number), "line {number} is twice in {place}");
        }
    }
    let expected = Vec::from_iter((0..LATE.end).filter(|&number| wanted(number)).map(line));
    same(&format!("lines in {place}"), &firsts, &expected)
}

#[cfg(test)]
mod tests {
    use super::{FLOWING, LATE, expect_lines, line};

    #[test]
    fn only_lines_that_were_in_flight_may_repeat_and_none_may_be_lost_or_moved() {
        let judge = |change: fn(&mut Vec<String>)| {
            let mut lines = Vec::from_iter((0..LATE.end).map(line));
            change(&mut lines);
            expect_lines("", &Vec::from_iter(lines.iter().map(String::as_str)), |_| true).is_ok()
        };
        assert!(judge(|_| ()));
        assert!(judge(|lines| lines.push(line(FLOWING.start))));
        assert!(!judge(|lines| lines.push(line(0))));
        assert!(!judge(|lines| drop(lines.remove(FLOWING.start))));
        assert!(!judge(|lines| lines.swap(1, 2)));
    }
}
