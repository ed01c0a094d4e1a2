//! The jobs of the load generator in `bench/`, and its answers.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::rows::Stream;
use crate::node::Node;
use crate::process::Dialogue;
use crate::toolchain;

#[derive(Serialize)]
pub(super) struct Topic {
    name: String,
    partitions: u32,
    replicas: u16,
    settings: BTreeMap<&'static str, &'static str>,
}

impl Topic {
    pub(super) fn new(name: &str, partitions: u32) -> Self {
        Self { name: name.to_owned(), partitions, replicas: 1, settings: BTreeMap::new() }
    }

    pub(super) fn with(mut self, settings: &[(&'static str, &'static str)]) -> Self {
        self.settings.extend(settings.iter().copied());
        self
    }
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Task<'a> {
    /// Create the topic, and write records to its partitions in turn.
    Fill { topic: &'a Topic, records: u64, record_bytes: u32 },
    /// Wait until all partitions answer, with this many records among them.
    Await { topic: &'a Topic, records: u64 },
    /// Create the topic, run the stream through it, delete it, and answer with a [`Report`].
    Stream {
        topic: &'a Topic,
        #[serde(flatten)]
        stream: Stream,
        backlog: Option<&'a Topic>,
        warm_seconds: u32,
        measure_seconds: u32,
        broker_pids: &'a [u32],
    },
}

/// The figures of a stream's measured window.
#[derive(Deserialize)]
pub(super) struct Report {
    pub(super) records_per_second: f64,
    pub(super) cpu_micros: f64,
    pub(super) p50_millis: f64,
    pub(super) p99_millis: f64,
    pub(super) broker_cores: f64,
    pub(super) generator_cores: f64,
    /// The clients that did not hold the rate.
    #[serde(default)]
    pub(super) behind: Vec<String>,
    /// Every other reason why the figures do not count.
    #[serde(default)]
    pub(super) wrong: Vec<String>,
}

pub(super) struct Generator(PathBuf);

impl Generator {
    pub(super) fn build() -> Result<Self> {
        toolchain::go_program("bench").map(Self)
    }

    /// A process that waits for its task, so that its own start need not be timed.
    pub(super) fn spawn(&self) -> Result<Standby> {
        Dialogue::spawn(&mut Command::new(&self.0)).map(Standby)
    }
}

pub(super) struct Standby(Dialogue);

impl Standby {
    /// Waits for the answer as long as the node lives: the generator bounds its own waits.
    pub(super) fn run<T: DeserializeOwned>(&mut self, node: &mut Node, task: &Task) -> Result<T> {
        self.0.send(&json!({ "bootstrap": [node.address()], "task": task }))?;
        loop {
            let answer = self.0.try_receive(Duration::from_secs(1));
            node.ensure_running()?;
            if let Some(answer) = answer? {
                return Ok(answer);
            }
        }
    }
}
