//! One run of one row on a new node.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::generator::{Generator, Report, Task, Topic};
use super::rows::{Figure, Load, Row, Stream};
use crate::node::{Broker, Node};
use crate::process;

pub(super) type Figures = BTreeMap<Figure, f64>;

/// A rate is held, in the search for the highest, while its p99 stays under this.
const P99_MILLIS_MAX: f64 = 100.0;

/// How long each rate of that search runs before its window, on a node that is warm already.
const SETTLE_SECONDS: u32 = 5;

/// The size of the single records that `start` and `wide` write.
const PROBE_BYTES: u32 = 200;

pub(super) struct Trial<'a> {
    generator: &'a Generator,
    node: Node,
    warm_seconds: u32,
    measure_seconds: u32,
}

impl<'a> Trial<'a> {
    pub(super) fn run(
        generator: &'a Generator,
        broker: &Broker,
        row: &Row,
        warm_seconds: u32,
        measure_seconds: u32,
    ) -> Result<Figures> {
        // What the last run left for the kernel to write or discard must not slow this one.
        rustix::fs::sync();
        let node = Node::new(broker, row.broker_settings)?;
        let mut trial = Self { generator, node, warm_seconds, measure_seconds };
        match row.load {
            Load::Start => trial.start(),
            Load::Wide { partitions } => trial.wide(partitions),
            Load::Steady(stream) => {
                trial.node.start()?;
                trial.steady(stream, None)
            }
            Load::BesideBacklog(stream) => trial.beside_backlog(stream),
            Load::Highest(stream) => trial.highest(stream),
        }
    }

    /// The seconds that `first` and then `task` take.
    fn time(&mut self, first: fn(&mut Node) -> Result<()>, task: &Task) -> Result<f64> {
        let mut generator = self.generator.spawn()?;
        let began = Instant::now();
        first(&mut self.node)?;
        generator.run::<()>(&mut self.node, task)?;
        Ok(began.elapsed().as_secs_f64())
    }

    fn start(&mut self) -> Result<Figures> {
        let topic = &Topic::new("start", 1);
        let fill = Task::Fill { topic, records: 1, record_bytes: PROBE_BYTES };
        let seconds = self.time(Node::launch, &fill)?;
        Ok([(Figure::Seconds, seconds), (Figure::MemoryMib, self.peak_memory_mib()?)].into())
    }

    fn wide(&mut self, partitions: u32) -> Result<Figures> {
        let (topic, records) = (&Topic::new("wide", partitions), partitions.into());
        self.node.start()?;
        let fill = Task::Fill { topic, records, record_bytes: PROBE_BYTES };
        let seconds = self.time(Node::ensure_running, &fill)?;
        let memory = self.peak_memory_mib()?;
        let kill_and_launch = |node: &mut Node| node.kill().and_then(|()| node.launch());
        let restart = self.time(kill_and_launch, &Task::Await { topic, records })?;
        Ok([
            (Figure::Seconds, seconds),
            (Figure::MemoryMib, memory),
            (Figure::RestartSeconds, restart),
        ]
        .into())
    }

    fn steady(&mut self, stream: Stream, backlog: Option<&Topic>) -> Result<Figures> {
        let topic = Topic::new("stream", stream.partitions).with(stream.topic_settings);
        let report = self.stream(&topic, stream, backlog, self.warm_seconds)?;
        let faults = [report.wrong, report.behind].concat();
        ensure!(faults.is_empty(), "{}", faults.join("; "));
        Ok([
            (Figure::CpuMicros, report.cpu_micros),
            (Figure::P99Millis, report.p99_millis),
            (Figure::RecordsPerSecond, report.records_per_second),
            (Figure::MemoryMib, self.peak_memory_mib()?),
        ]
        .into())
    }

    fn beside_backlog(&mut self, stream: Stream) -> Result<Figures> {
        let topic = &Topic::new("backlog", stream.partitions);
        let records = u64::from(stream.rate) * u64::from(self.measure_seconds);
        self.node.start()?;
        let fill = Task::Fill { topic, records, record_bytes: stream.record_bytes };
        self.generator.spawn()?.run::<()>(&mut self.node, &fill)?;
        for partition in 0..stream.partitions {
            evict(&self.node.data_directory().join(format!("backlog-{partition}")))?;
        }
        self.steady(stream, Some(topic))
    }

    fn highest(&mut self, stream: Stream) -> Result<Figures> {
        self.node.start()?;
        let mut warm_seconds = self.warm_seconds;
        let rate = highest_rate(stream.rate, |rate| {
            // Each rate's records go at once, or the search would fill the disk.
            let topic = Topic::new(&format!("stream-{rate}"), stream.partitions)
                .with(&[("file.delete.delay.ms", "0")]);
            let report = self.stream(&topic, stream.at_rate(rate), None, warm_seconds)?;
            warm_seconds = warm_seconds.min(SETTLE_SECONDS);
            // Clients that fell behind may never finish, which says nothing against the broker.
            if !report.behind.is_empty() {
                return Ok(false);
            }
            ensure!(report.wrong.is_empty(), "{}", report.wrong.join("; "));
            Ok(report.p99_millis < P99_MILLIS_MAX)
        })?;
        Ok([(Figure::RecordsPerSecond, rate.into())].into())
    }

    fn stream(
        &mut self,
        topic: &Topic,
        stream: Stream,
        backlog: Option<&Topic>,
        warm_seconds: u32,
    ) -> Result<Report> {
        let (pid, measure_seconds) = (self.node.pid()?, self.measure_seconds);
        eprintln!(
            "  process {pid}: warming for {warm_seconds} s, measuring for {measure_seconds} s"
        );
        let broker_pids = &[pid];
        let task =
            Task::Stream { topic, stream, backlog, warm_seconds, measure_seconds, broker_pids };
        let report: Report = self.generator.spawn()?.run(&mut self.node, &task)?;
        eprintln!(
            "  {:.0} records/s, p50 {:.2} ms, p99 {:.2} ms; cores: broker {:.2}, clients {:.2}",
            report.records_per_second,
            report.p50_millis,
            report.p99_millis,
            report.broker_cores,
            report.generator_cores,
        );
        Ok(report)
    }

    fn peak_memory_mib(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.node.pid()?))?;
        let kib = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))
            .context("the kernel reports no peak resident size")?;
        Ok(kib.trim().parse::<f64>()? / 1024.0)
    }
}

/// Drops a directory's files from the page cache, so that reading them goes to the disk.
fn evict(directory: &Path) -> Result<()> {
    for entry in fs::read_dir(directory).with_context(|| format!("cannot list {directory:?}"))? {
        let path = entry?.path();
        File::open(&path)?.sync_all()?;
        let input = format!("if={}", path.display());
        process::run(Command::new("dd").args([&input, "iflag=nocache", "count=0", "status=none"]))?;
    }
    Ok(())
}

/// Doubles or halves `first` until the limit is bracketed, then narrows it to within a tenth.
fn highest_rate(first: u32, mut holds: impl FnMut(u32) -> Result<bool>) -> Result<u32> {
    let (mut held, mut failed) = (None, None);
    let mut rate = first;
    loop {
        *(if holds(rate)? { &mut held } else { &mut failed }) = Some(rate);
        rate = match (held, failed) {
            (Some(low), Some(high)) if high - low <= low.div_ceil(10) => return Ok(low),
            (Some(low), Some(high)) => low.midpoint(high),
            (Some(_), None) => rate * 2,
            (None, _) => rate / 2,
        };
        ensure!(rate > first / 64, "not even a thirty-second of {first} records/s was held");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_ends_just_under_the_limit_from_either_side() {
        for limit in [100, 999, 3000, 3001, 47_000, 900_000] {
            let found = highest_rate(3000, |rate| Ok(rate <= limit)).unwrap();
            assert!(found <= limit && found >= limit * 9 / 10, "{found} for {limit}");
        }
    }

    #[test]
    fn the_search_gives_up_on_a_broker_that_holds_nothing() {
        assert!(highest_rate(3000, |_| Ok(false)).is_err());
    }
}
