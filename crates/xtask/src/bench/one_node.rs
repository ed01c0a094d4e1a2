//! One run of one row on a new node.

use std::fs;
use std::time::Instant;

use anyhow::{Result, ensure};
use klamm_certificates::Authority;

use super::generator::{Compacted, Generator, PROBE_BYTES, Task, Topic, Window};
use super::rows::{Compaction, Figure, Figures, NodeLoad, Stream};
use super::{footprint, page_cache};
use crate::node::{Broker, Node};
use crate::toolchain;

/// A rate is held, in the search for the highest, while its p99 stays under this.
const P99_MILLIS_MAX: f64 = 100.0;

/// How long each rate of that search runs before its window, on a node that is warm already.
const SETTLE_SECONDS: u32 = 5;

/// Makes the one listener's connections TLS. Left to choose, Kafka would take a dearer cipher.
const TLS_SETTINGS: [&str; 4] = [
    "listener.security.protocol.map=PLAINTEXT:SSL,CONTROLLER:PLAINTEXT",
    "ssl.cipher.suites=TLS_AES_128_GCM_SHA256",
    "ssl.keystore.type=PEM",
    "ssl.truststore.type=PEM",
];

pub(super) struct NodeTrial {
    generator: Generator,
    node: Node,
    window: Window,
}

impl NodeTrial {
    pub(super) fn run(
        generator: &Generator,
        broker: &Broker,
        settings: &[&str],
        load: NodeLoad,
        window: Window,
    ) -> Result<Figures> {
        // What the last run left for the kernel to write or discard must not slow this one.
        rustix::fs::sync();
        let node = Node::new(broker, &[settings, &[super::ERASE_AT_ONCE]].concat())?;
        let mut trial = Self { generator: generator.clone(), node, window };
        match load {
            NodeLoad::Start => trial.start(),
            NodeLoad::Wide { partitions } => trial.wide(partitions),
            NodeLoad::Steady(stream) => {
                trial.node.start()?;
                trial.steady(stream, None)
            }
            NodeLoad::Encrypted(stream) => trial.encrypted(stream),
            NodeLoad::BesideBacklog(stream) => trial.beside_backlog(stream),
            NodeLoad::Highest(stream) => trial.highest(stream),
            NodeLoad::Compact(compaction) => trial.compact(compaction),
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
        let report = self.generator.stream(&mut self.node, &topic, stream, backlog, self.window)?;
        let mut figures = report.figures()?;
        figures.insert(Figure::MemoryMib, self.peak_memory_mib()?);
        Ok(figures)
    }

    fn encrypted(&mut self, stream: Stream) -> Result<Figures> {
        let (authority, stores) = (Authority::new("Benchmark"), toolchain::scratch_directory()?);
        for (store, text) in
            [("keystore", authority.issue("CN=node").pem()), ("truststore", authority.pem())]
        {
            let path = stores.path().join(store);
            fs::write(&path, text)?;
            self.node.set(format!("ssl.{store}.location={}", path.display()));
        }
        TLS_SETTINGS.into_iter().for_each(|setting| self.node.set(setting.into()));
        self.generator.authority = Some(authority.pem());
        self.node.start()?;
        self.steady(stream, None)
    }

    fn beside_backlog(&mut self, stream: Stream) -> Result<Figures> {
        let topic = &Topic::new("backlog", stream.partitions);
        let records = u64::from(stream.rate) * u64::from(self.window.measure_seconds);
        self.node.start()?;
        let fill = Task::Fill { topic, records, record_bytes: stream.record_bytes };
        self.generator.spawn()?.run::<()>(&mut self.node, &fill)?;
        for partition in 0..stream.partitions {
            page_cache::evict(&self.node.data_directory().join(format!("backlog-{partition}")))?;
        }
        self.steady(stream, Some(topic))
    }

    fn highest(&mut self, stream: Stream) -> Result<Figures> {
        self.node.start()?;
        let mut window = self.window;
        let rate = highest_rate(stream.rate, |rate| {
            // Each rate's records go at once, or the search would fill the disk.
            let topic = Topic::new(&format!("stream-{rate}"), stream.partitions)
                .with(&[("file.delete.delay.ms", "0")]);
            let report = self.generator.stream(
                &mut self.node,
                &topic,
                stream.at_rate(rate),
                None,
                window,
            )?;
            window.warm_seconds = window.warm_seconds.min(SETTLE_SECONDS);
            // Clients that fell behind may never finish, which says nothing against the broker.
            if !report.behind.is_empty() {
                return Ok(false);
            }
            ensure!(report.wrong.is_empty(), "{}", report.wrong.join("; "));
            Ok(report.p99_millis < P99_MILLIS_MAX)
        })?;
        Ok([(Figure::RecordsPerSecond, rate.into())].into())
    }

    fn compact(&mut self, compaction: Compaction) -> Result<Figures> {
        self.node.start()?;
        // Deleting the old segments is part of the work, and Kafka would put it off for a minute.
        let topic = &Topic::new("compaction", 1).with(&[("file.delete.delay.ms", "0")]);
        let (warm_seconds, broker_pids) = (self.window.warm_seconds, &[self.node.pid()?]);
        eprintln!("  processes {broker_pids:?}: warming for at least {warm_seconds} s");
        let task = Task::Compaction { topic, compaction, warm_seconds, broker_pids };
        let Compacted { cpu_micros, kept } = self.generator.spawn()?.run(&mut self.node, &task)?;
        eprintln!("  {kept} records were left");
        Ok([(Figure::CpuMicros, cpu_micros)].into())
    }

    fn peak_memory_mib(&self) -> Result<f64> {
        footprint::peak_mib(self.node.pid()?)
    }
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
