//! One crowd of one size on a new cluster of three.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::Result;
use serde_json::json;

use super::growth::{Cost, Costs};
use crate::bench::generator::{Brokers, Generator, Standby, Task, Topic, Window};
use crate::bench::results::rounded;
use crate::bench::rows::{CHATTY, Figure};
use crate::bench::{footprint, page_cache};
use crate::cluster::{Cluster, IDS};
use crate::node::Broker;
use crate::process;

const SETTINGS: [&str; 4] = [
    crate::bench::ERASE_AT_ONCE,
    // A classic group of one would otherwise wait three seconds for others.
    "group.initial.rebalance.delay.ms=0",
    // Members send no heartbeats during a step, and must not expire in one that is slow.
    "group.consumer.session.timeout.ms=600000",
    "group.consumer.max.session.timeout.ms=600000",
];
/// How long the cluster is left before it counts as idle, and under load before that is measured.
const SETTLE_SECONDS: u32 = 5;
const CHECKPOINT_PATIENCE: Duration = Duration::from_secs(1200);
/// The nodes have finished what a step left them to do once they use less of a core than this.
const QUIET_CORES: f64 = 0.3;
const RECORDS_PER_SECOND: u32 = 300;

struct Trial {
    cluster: Cluster,
    crowd: Standby,
    costs: Costs,
}

/// Whether a step goes on until every replica is in sync.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Until {
    Served,
    InSync,
}

/// The CPU seconds so far, by process.
type Clocks = BTreeMap<u32, f64>;

pub(super) fn run(
    generator: &Generator,
    klamm: &Broker,
    unit: &str,
    count: u32,
    measure_seconds: u32,
) -> Result<Costs> {
    let (mut cluster, mut crowd) = (Cluster::new(klamm, &SETTINGS, 1)?, generator.spawn()?);
    cluster.start()?;
    crowd.run::<()>(&mut cluster, &Task::Crowd { unit, count })?;
    let mut trial = Trial { cluster, crowd, costs: Costs::new() };

    trial.step([Cost::CreateSeconds, Cost::CreateCpuSeconds], Until::InSync, |_| Ok(()))?;
    // The checkpoint of a crowd of partitions must fall into no other step.
    let has_files = unit == "partitions";
    if has_files {
        let seconds = trial.await_checkpoint()?;
        trial.note(Cost::CheckpointCpuSeconds, seconds);
    }
    let lost = trial.cluster.quorum_leader()?;
    trial.step([Cost::FailoverSeconds, Cost::FailoverCpuSeconds], Until::Served, |cluster| {
        cluster.node(lost).kill()
    })?;
    trial.reboot(&[lost])?;
    trial.step([Cost::RejoinSeconds, Cost::RejoinCpuSeconds], Until::InSync, Cluster::start)?;
    trial.note_memory()?;
    trial.reboot(&IDS)?;
    trial.step([Cost::RestartSeconds, Cost::RestartCpuSeconds], Until::InSync, Cluster::start)?;
    if has_files {
        trial.await_checkpoint()?;
    }
    thread::sleep(Duration::from_secs(SETTLE_SECONDS.into()));
    let idle_cores = trial.cores(measure_seconds)?;
    trial.note(Cost::IdleCorePercent, idle_cores * 100.0);
    trial.load(generator, idle_cores, measure_seconds)?;
    Ok(trial.costs)
}

impl Trial {
    /// Measures from the start of `act` until the live nodes have served the whole crowd.
    fn step(
        &mut self,
        [time, cpu]: [Cost; 2],
        until: Until,
        act: impl FnOnce(&mut Cluster) -> Result<()>,
    ) -> Result<()> {
        let (before, began) = (self.order(None)?, Instant::now());
        act(&mut self.cluster)?;
        let after = self.order(Some(until))?;
        self.note(time, began.elapsed().as_secs_f64());
        self.note(cpu, spent(&before, &after));
        Ok(())
    }

    /// Kills these nodes and empties their page cache, once the last step's work is over. Else the
    /// files of a small crowd would be read from memory, and those of a large one from the disk.
    fn reboot(&mut self, ids: &[i32]) -> Result<()> {
        process::poll(CHECKPOINT_PATIENCE, "the nodes to be quiet", || {
            Ok((self.cores(1)? < QUIET_CORES).then_some(()))
        })?;
        for &id in ids {
            if self.cluster.node(id).is_launched() {
                self.cluster.node(id).kill()?;
            }
        }
        ids.iter().try_for_each(|&id| page_cache::evict(&self.cluster.node(id).data_directory()))
    }

    /// The cores that the nodes use over the next `seconds`.
    fn cores(&mut self, seconds: u32) -> Result<f64> {
        let (before, began) = (self.order(None)?, Instant::now());
        thread::sleep(Duration::from_secs(seconds.into()));
        Ok(spent(&before, &self.order(None)?) / began.elapsed().as_secs_f64())
    }

    /// A small record stays in the journal until a checkpoint, up to a minute later, puts it in its
    /// partition's files. Gives the CPU seconds until that is over.
    fn await_checkpoint(&mut self) -> Result<f64> {
        let (before, mut journals) = (self.order(None)?, Vec::new());
        for node in self.cluster.nodes() {
            let files = fs::read_dir(node.data_directory().join("journal"))?.flatten();
            let used = files.filter(|file| file.metadata().is_ok_and(|it| it.len() > 0));
            journals.extend(used.map(|file| file.path()));
        }
        process::poll(CHECKPOINT_PATIENCE, "every node to take a checkpoint", || {
            Ok(journals.iter().all(|path| !path.exists()).then_some(()))
        })?;
        Ok(spent(&before, &self.order(None)?))
    }

    fn note_memory(&mut self) -> Result<()> {
        let peaks = self.cluster.pids()?.into_iter().map(footprint::peak_mib);
        let peaks: Vec<_> = peaks.collect::<Result<_>>()?;
        self.note(Cost::MemoryMib, peaks.into_iter().fold(0.0, f64::max));
        Ok(())
    }

    fn load(&mut self, generator: &Generator, idle_cores: f64, seconds: u32) -> Result<()> {
        let topic = Topic::new("load", CHATTY.partitions).with_replicas(IDS.len() as u16);
        let window = Window { warm_seconds: SETTLE_SECONDS, measure_seconds: seconds };
        let stream = CHATTY.at_rate(RECORDS_PER_SECOND);
        let figures =
            generator.stream(&mut self.cluster, &topic, stream, None, window)?.figures()?;
        let idle_micros = idle_cores * 1e6 / figures[&Figure::RecordsPerSecond];
        self.note(Cost::RecordCpuMicros, figures[&Figure::CpuMicros] - idle_micros);
        Ok(())
    }

    /// Has the crowd served if there is an `until`, and then reads the live nodes' clocks.
    fn order(&mut self, until: Option<Until>) -> Result<Clocks> {
        let (mut pids, mut live) = (Vec::new(), BTreeMap::new());
        for (id, node) in IDS.iter().zip(self.cluster.nodes()).filter(|it| it.1.is_launched()) {
            pids.push(node.pid()?);
            live.extend(until.map(|_| (id, node.address())));
        }
        let order = json!({ "pids": pids, "live": live, "in_sync": until == Some(Until::InSync) });
        let seconds: Vec<f64> = self.crowd.tell(&mut self.cluster, &order)?;
        Ok(pids.into_iter().zip(seconds).collect())
    }

    fn note(&mut self, cost: Cost, value: f64) {
        let (name, unit) = cost.name_and_unit();
        eprintln!("  {name}: {} {unit}", rounded(value));
        self.costs.insert(cost, value);
    }
}

/// A process that has started in between is charged all that it has used.
fn spent(before: &Clocks, after: &Clocks) -> f64 {
    after.iter().map(|(pid, seconds)| seconds - before.get(pid).unwrap_or(&0.0)).sum()
}
