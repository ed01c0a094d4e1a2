//! Checks on three nodes, each with two data directories and a rack of its own.

mod leaders;
mod quorum;
mod replicas;

use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::driver::{Acks, Driver, Record, Topic};
use super::tool::Tool;
use super::{Check, SETTINGS, Subject};
use crate::cluster::{Addresses, Cluster, IDS, index};
use crate::kafka::Program;
use crate::node::{Broker, Node};
use crate::toolchain;

pub(super) const CHECKS: &[Check<Trio>] = &[
    ("kafka-reassign-partitions generates, throttles and cancels", replicas::throttle_and_cancel),
    ("kafka-reassign-partitions moves to brokers and directories", replicas::move_everywhere),
    ("kafka-log-dirs", replicas::describe_directories),
    ("librdkafka reads from the follower in its rack", leaders::read_in_rack),
    ("kafka-leader-election, preferred", leaders::elect_preferred),
    ("kafka-metadata-quorum describes", quorum::describe),
    ("kafka-metadata-quorum removes and adds a controller", quorum::remove_and_add),
    ("kafka-leader-election, unclean", leaders::elect_unclean),
];

const CLUSTER_SETTINGS: &[&str] = &[
    "auto.leader.rebalance.enable=false",
    // However low a throttle is, Kafka lets one fetch through whenever its windows have passed.
    "replication.quota.window.size.seconds=3600",
    "replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector",
];

/// What [`fill`] writes in each record. Together they are more than one fetch carries.
const VALUE_BYTES: usize = 100_000;
const RECORDS: usize = 30;

/// Node 1 runs throughout, and is where clients and tools begin.
pub(super) struct Trio {
    cluster: Cluster,
    addresses: [Addresses; 3],
    broker: Broker,
}

impl Subject for Trio {
    fn start(broker: &Broker) -> Result<Self> {
        let (addresses, settings) = (Addresses::free()?, [SETTINGS, CLUSTER_SETTINGS].concat());
        let mut cluster = Cluster::at(&addresses, &addresses, broker, &settings, 2)?;
        for id in IDS {
            cluster.node(id).set(format!("broker.rack={}", rack(id)));
        }
        cluster.start()?;
        Ok(Trio { cluster, addresses, broker: broker.clone() })
    }

    fn address(&mut self) -> &str {
        self.node(1).address()
    }

    fn ensure_running(&mut self) -> Result<()> {
        self.cluster.ensure_running()
    }

    fn keep_evidence(&mut self) {
        self.cluster.keep_evidence();
    }
}

impl Trio {
    fn node(&self, id: i32) -> &Node {
        &self.cluster.nodes()[index(id)]
    }

    fn tool(&self, program: Program) -> Tool<'_> {
        Tool(program, self.node(1))
    }
}

fn rack(id: i32) -> String {
    format!("rack-{id}")
}

/// Writes some megabytes to a topic.
fn fill(driver: &Driver, topic: &mut Topic) -> Result<Vec<Record>> {
    let mut records = topic.records(RECORDS);
    records.iter_mut().for_each(|record| record.value = Some("x".repeat(VALUE_BYTES)));
    driver.produce(&records, Acks::ALL, "none")?;
    Ok(records)
}

/// A file for a tool to read, which is deleted when dropped.
struct Input(NamedTempFile);

impl Input {
    fn new(text: impl ToString) -> Result<Input> {
        let file = NamedTempFile::new_in(toolchain::output_directory()?)?;
        std::fs::write(&file, text.to_string())?;
        Ok(Input(file))
    }

    /// What `kafka-reassign-partitions` takes to give a topic's first partition these replicas.
    fn plan(topic: &Topic, replicas: &[i32], log_dirs: Option<Value>) -> Result<Input> {
        let mut partition =
            serde_json::json!({ "topic": topic.name, "partition": 0, "replicas": replicas });
        if let Some(log_dirs) = log_dirs {
            partition["log_dirs"] = log_dirs;
        }
        Input::new(serde_json::json!({ "version": 1, "partitions": [partition] }))
    }

    fn path(&self) -> &Path {
        self.0.path()
    }
}
