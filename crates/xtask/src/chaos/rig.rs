//! The cluster under test, with its network, its disks and its clients, and the means to watch it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};
use std::{mem, thread};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::json;
use tempfile::TempDir;
use tokio::runtime::{self, Runtime};

use super::disk::{self, Disk};
use super::network::Network;
use crate::cluster::{self, Addresses, Cluster, IDS};
use crate::node::Broker;
use crate::process::{self, Dialogue};
use crate::toolchain;

/// No partition may go this long without taking a write, whatever is being done to the cluster.
const PAUSE_MAX: Duration = Duration::from_secs(45);
/// How long a fault may take to show, and a healed cluster to be whole.
const PATIENCE: Duration = Duration::from_secs(90);
/// Longer than any wait of the clients' own, so that they get to say what they waited for.
const CLIENT_PATIENCE: Duration = Duration::from_secs(600);
const SURVEY_INTERVAL: Duration = Duration::from_millis(100);

const SETTINGS: [&str; 7] = [
    // These two are shortened so that an episode takes seconds. Failover runs on its defaults.
    "replica.lag.time.max.ms=4000",
    "leader.imbalance.check.interval.seconds=2",
    "group.initial.rebalance.delay.ms=0",
    "offsets.topic.num.partitions=3",
    "transaction.state.log.num.partitions=3",
    "log.cleaner.backoff.ms=200",
    // On a small machine the default is one thread, with no races between connections.
    "klamm.network.threads=2",
];

/// How the writes are going, and what the nodes say of the cluster.
#[derive(Deserialize)]
struct Survey {
    slowest_seconds: f64,
    /// Every partition has acknowledged a record that was sent within this time.
    stalest_seconds: f64,
    #[serde(default)]
    faults: Vec<String>,
    /// Why the cluster is not whole.
    ailment: Option<String>,
    #[serde(default)]
    behind: Vec<i32>,
}

/// What the clients found when they read everything back.
#[derive(Debug, Deserialize)]
pub(super) struct Verdict {
    pub(super) acknowledged: u64,
    pub(super) commits: u64,
    pub(super) resumptions: u64,
    pub(super) bank: Audit,
    pub(super) ends: BTreeMap<String, i64>,
    #[serde(default)]
    pub(super) faults: Vec<String>,
}

/// What became of the transactions and of the compacted topic.
#[derive(Debug, Deserialize)]
pub(super) struct Audit {
    pub(super) committed: u64,
    pub(super) aborted: u64,
    /// Those of either kind whose producers were never told which.
    pub(super) doubtful: u64,
    pub(super) resumptions: u64,
    pub(super) deleted: u64,
    /// How often each error made a producer start over.
    pub(super) setbacks: Option<BTreeMap<String, u64>>,
}

/// What a run of surveys showed.
#[derive(Default)]
pub(super) struct Seen {
    /// The longest that a write waited.
    pub(super) pause: Duration,
    /// The nodes that were missing from an in-sync set.
    pub(super) behind: BTreeSet<i32>,
}

/// Dropping it ends every process and deletes every file.
pub(super) struct Rig {
    clients: Dialogue,
    // Before the cluster, which deletes the directories that these are mounted on.
    disks: Vec<Disk>,
    pub(super) cluster: Cluster,
    pub(super) network: Network,
    /// The node whose disk is refusing writes, and which may therefore end with an error.
    pub(super) may_give_up: Option<i32>,
    seen: Seen,
    ailment: Option<String>,
    timeline: File,
    /// Holds the timeline and the clients' log.
    directory: TempDir,
    _runtime: Runtime,
}

impl Rig {
    /// With `own_disks`, each node gets a file system that can be filled.
    pub(super) fn new(broker: &Broker, clients: &Path, own_disks: bool) -> Result<Self> {
        let runtime =
            runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        process::catch_interruptions(&runtime)?;
        let (bound, advertised) = (Addresses::free()?, Addresses::free()?);
        let mut cluster = Cluster::at(&bound, &advertised, broker, &SETTINGS, 1)?;
        let mut disks = Vec::new();
        for id in IDS {
            let node = cluster.node(id);
            node.set(format!("broker.rack=rack-{id}"));
            node.set(format!("klamm.disk.reserve.bytes={}", disk::RESERVE_BYTES));
            if own_disks {
                disks.push(Disk::mount(node.data_directory())?);
            }
        }
        let directory = toolchain::scratch_directory()?;
        Ok(Self {
            clients: Dialogue::spawn(&mut Command::new(clients))?,
            disks,
            cluster,
            network: Network::start(runtime.handle(), &bound, &advertised)?,
            may_give_up: None,
            seen: Seen::default(),
            ailment: None,
            timeline: File::create(directory.path().join("timeline.log"))?,
            directory,
            _runtime: runtime,
        })
    }

    /// Starts the nodes and the clients, and waits until all is well.
    pub(super) fn start(&mut self, seed: u64) -> Result<()> {
        self.note(format_args!("starting, with seed {seed}"));
        self.cluster.start()?;
        self.clients.send(&json!({
            "bootstrap": self.cluster.addresses(),
            "rack": "rack-2",
            "log": self.directory.path().join("clients.log"),
            "seed": seed,
        }))?;
        self.await_whole()?;
        self.await_writes()?;
        self.take_seen();
        Ok(())
    }

    pub(super) fn disk(&self, id: i32) -> &Disk {
        &self.disks[cluster::index(id)]
    }

    /// Adds a line to the timeline, and to each node's log. The time is in UTC, as it is there.
    pub(super) fn note(&mut self, event: impl Display) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let (seconds, millis) = (now.as_secs(), now.subsec_millis());
        let (hour, minute, second) = (seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
        let line = format!("{hour:02}:{minute:02}:{second:02}.{millis:03} {event}");
        eprintln!("{line}");
        // The test is as good without its records.
        let _ = writeln!(self.timeline, "{line}");
        for node in self.cluster.nodes() {
            let _ = node.annotate_log(&format!("== {line}"));
        }
    }

    /// What the surveys have shown since the last call.
    pub(super) fn take_seen(&mut self) -> Seen {
        mem::take(&mut self.seen)
    }

    /// Lets time pass. Unlike [`Rig::watch`], it is not held up by a node that does not answer.
    pub(super) fn sleep(&mut self, time: Duration) -> Result<()> {
        let began = Instant::now();
        process::poll(Duration::MAX, "time to pass", || Ok((began.elapsed() >= time).then_some(())))
    }

    /// Lets time pass under survey.
    pub(super) fn watch(&mut self, time: Duration) -> Result<()> {
        let began = Instant::now();
        self.survey_until("time to pass", |_| began.elapsed() >= time)
    }

    /// Waits for the proof that a fault has bitten: one of these nodes is out of an in-sync set.
    pub(super) fn await_behind(&mut self, ids: &[i32]) -> Result<()> {
        let awaited = format!("the fault to take one of nodes {ids:?} out of sync");
        self.survey_until(&awaited, |survey| survey.behind.iter().any(|id| ids.contains(id)))
    }

    /// Waits until every partition has acknowledged a record that was sent after this call.
    pub(super) fn await_writes(&mut self) -> Result<()> {
        let began = Instant::now();
        // Each survey is taken after the one before was judged, so this errs towards waiting.
        let mut judged = began;
        self.survey_until("writes", |survey| {
            survey.stalest_seconds
                < (mem::replace(&mut judged, Instant::now()) - began).as_secs_f64()
        })
    }

    /// Waits until every node serves, and says that every replica is in sync and every voter too.
    pub(super) fn await_whole(&mut self) -> Result<()> {
        self.survey_until("the cluster to be whole", |survey| survey.ailment.is_none())
    }

    /// Fails as soon as a node has ended unasked, a write has failed, or writes have stopped.
    fn survey_until(&mut self, awaited: &str, mut test: impl FnMut(&Survey) -> bool) -> Result<()> {
        process::poll(PATIENCE, awaited, || {
            self.ensure_running()?;
            self.clients.send(&"survey")?;
            let survey: Survey = self.clients.receive(CLIENT_PATIENCE)?;
            self.ailment.clone_from(&survey.ailment);
            self.seen.pause = self.seen.pause.max(Duration::from_secs_f64(survey.slowest_seconds));
            self.seen.behind.extend(&survey.behind);
            ensure!(survey.faults.is_empty(), "{}", survey.faults.join("\n"));
            let stalest = Duration::from_secs_f64(survey.stalest_seconds).max(self.seen.pause);
            ensure!(stalest < PAUSE_MAX, "a partition took no write for {stalest:.1?}");
            if test(&survey) {
                return Ok(Some(()));
            }
            thread::sleep(SURVEY_INTERVAL);
            Ok(None)
        })
        .with_context(|| {
            format!("awaiting {awaited} ({})", self.ailment.as_deref().unwrap_or("it seemed whole"))
        })
    }

    fn ensure_running(&mut self) -> Result<()> {
        if let Some(id) = self.may_give_up
            && let Some(status) = self.cluster.node(id).reap()?
        {
            let tail = self.cluster.node(id).log_tail()?;
            // A panic or a signal gives another.
            ensure!(status.code() == Some(1), "node {id} ended with {status}:\n{tail}");
            self.note(format_args!("node {id} stopped, as it may with a full disk"));
        }
        self.cluster.ensure_running()
    }

    /// What an operator does, once the disk has room again.
    pub(super) fn restart_after_disk_failure(&mut self, id: i32) -> Result<()> {
        self.ensure_running()?;
        self.may_give_up = None;
        let node = self.cluster.node(id);
        if node.is_launched() {
            node.kill()?;
        }
        node.launch()
    }

    pub(super) fn finish_clients(&mut self) -> Result<Verdict> {
        self.clients.send(&"finish")?;
        process::poll(CLIENT_PATIENCE, "the clients to read everything", || {
            self.cluster.ensure_running()?;
            self.clients.try_receive(SURVEY_INTERVAL)
        })
    }

    /// Stops each node cleanly, which leaves all of its records in segments.
    pub(super) fn stop_nodes(&mut self) -> Result<()> {
        for id in IDS {
            self.note(format_args!("node {id}: last stop"));
            self.cluster.node(id).stop().with_context(|| format!("node {id}"))?;
            // A panic in a request costs only its connection, so nothing else would show it.
            if let Some(line) = self.cluster.node(id).find_in_logs("panicked at")? {
                bail!("node {id} printed: {line}");
            }
        }
        Ok(())
    }

    /// Spares the logs and the data, for whoever looks into a failure.
    pub(super) fn keep_evidence(&mut self) {
        for id in IDS {
            // It fails for a node that is down already.
            let _ = self.cluster.node(id).kill();
        }
        for error in self.disks.drain(..).filter_map(|disk| disk.preserve().err()) {
            eprintln!("Cannot keep a node's data: {error:#}");
        }
        self.cluster.keep_evidence();
        self.directory.disable_cleanup(true);
        let path = self.directory.path().display();
        eprintln!("The timeline and the clients' log are kept in {path}");
    }
}
