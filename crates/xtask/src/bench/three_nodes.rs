//! The three-node rows, which take turns on one cluster.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::generator::{Generator, PROBE_BYTES, Standby, Task, Topic, Window};
use super::rows::{ClusterLoad, Fault, Figure, Figures, Stream};
use crate::cluster::{Cluster, IDS};
use crate::node::Broker;

/// How long a cluster is under a stream before it is measured.
#[derive(Clone, Copy)]
pub(super) struct WarmUp {
    pub(super) first_seconds: u32,
    /// For each stream after the first.
    pub(super) later_seconds: u32,
}

pub(super) struct ClusterTrial<'a> {
    generator: &'a Generator,
    cluster: Cluster,
    /// That of the next stream.
    window: Window,
    later_warm_seconds: u32,
    runs: u32,
}

impl<'a> ClusterTrial<'a> {
    pub(super) fn new(
        generator: &'a Generator,
        broker: &Broker,
        warm_up: WarmUp,
        measure_seconds: u32,
    ) -> Result<Self> {
        Ok(Self {
            generator,
            cluster: Cluster::new(broker, &[super::ERASE_AT_ONCE], 1)?,
            window: Window { warm_seconds: warm_up.first_seconds, measure_seconds },
            later_warm_seconds: warm_up.later_seconds,
            runs: 0,
        })
    }

    pub(super) fn run(&mut self, load: ClusterLoad) -> Result<Figures> {
        // What the last run left for the kernel to write or discard must not slow this one.
        rustix::fs::sync();
        self.cluster.start()?;
        self.runs += 1;
        match load {
            ClusterLoad::Replicated(stream) => self.stream(stream),
            ClusterLoad::Failover { partitions, fault } => self.failover(partitions, fault),
        }
    }

    fn new_topic(&self, partitions: u32) -> Topic {
        let topic = Topic::new(&format!("run-{}", self.runs), partitions);
        topic.with_replicas(IDS.len() as u16).with(&[("min.insync.replicas", "2")])
    }

    fn stream(&mut self, stream: Stream) -> Result<Figures> {
        let topic = self.new_topic(stream.partitions).with(stream.topic_settings);
        let report = self.generator.stream(&mut self.cluster, &topic, stream, None, self.window)?;
        self.window.warm_seconds = self.later_warm_seconds;
        report.figures()
    }

    fn failover(&mut self, partitions: u32, fault: Fault) -> Result<Figures> {
        let task = Task::Failover { topic: &self.new_topic(partitions), record_bytes: PROBE_BYTES };
        let mut generator = self.generator.spawn()?;
        generator.run::<()>(&mut self.cluster, &task)?;

        let lost = self.cluster.quorum_leader()?;
        let pause = self.pause(&mut generator, lost, fault);
        // Whatever came of that, the next run needs the node.
        match fault {
            Fault::Kill => self.cluster.start()?,
            Fault::Freeze => self.cluster.node(lost).thaw()?,
        }
        let seconds = pause?;
        generator.tell::<()>(&mut self.cluster, &())?;
        Ok([(Figure::PauseSeconds, seconds)].into())
    }

    /// The seconds from the fault until every partition has taken a write.
    fn pause(&mut self, generator: &mut Standby, lost: i32, fault: Fault) -> Result<f64> {
        let began = Instant::now();
        match fault {
            Fault::Kill => self.cluster.node(lost).kill()?,
            Fault::Freeze => self.cluster.node(lost).freeze()?,
        }
        let led: u32 = generator.tell(&mut self.cluster, &lost)?;
        let seconds = began.elapsed().as_secs_f64();
        eprintln!(
            "  node {lost} led the quorum and {led} partitions; writes resumed after {seconds:.2} s"
        );
        ensure!(led > 0, "node {lost} led no partition, so none had to change its leader");
        Ok(seconds)
    }
}
