//! MirrorMaker 2 between a Kafka node and the cluster under test, in both directions at once.

use anyhow::{Context, Result, ensure};

use super::Deployment;
use super::jvm::Daemon;
use super::observer::{Isolation, Observer, Settings};
use crate::node::{Broker, Node};
use crate::suites::driver::{Driver, Record, Subscription, Topic};
use crate::suites::group::{Member, expect_records, resume};
use crate::suites::{SETTINGS, same};

const PARTITIONS: usize = 2;

/// So many records of each partition are deleted before mirroring starts. That is more than ever
/// reach the copy, so an offset that was not translated would be past its end.
const DELETED: i64 = 1000;
/// So many of each are there when it starts, and as many again are written later.
const LOT: i64 = 300;
/// A second group has read so many of them.
const MIDWAY: i64 = 170;

const TOPIC_SETTINGS: [(&str, &str); 3] = [
    ("retention.ms", "1234567890"),
    ("max.message.bytes", "2000000"),
    ("compression.type", "zstd"),
];

pub(super) fn both_ways(deployment: &mut Deployment, driver: &Driver) -> Result<()> {
    let mut kafka =
        Node::new(&Broker::Kafka, &[SETTINGS, &["offsets.topic.num.partitions=1"]].concat())?;
    kafka.start()?;
    let theirs =
        Side { alias: "kafka", bootstrap: kafka.address(), driver: &driver.at(kafka.address()) };
    let ours = Side { alias: "klamm", bootstrap: &deployment.bootstrap, driver };
    let mut flows = [
        Flow::new(deployment, "orders", theirs, ours)?,
        Flow::new(deployment, "bills", ours, theirs)?,
    ];

    let properties = flows.each_ref().map(Flow::properties).join("\n") + "\n" + COMMON;
    let class = "org.apache.kafka.connect.mirror.MirrorMaker";
    let mirror = &mut deployment.jvm.connect(class, "mirror", &properties)?;
    for stage in
        [Flow::await_copy, Flow::await_offsets, Flow::change, Flow::await_copy, Flow::move_groups]
    {
        for flow in &mut flows {
            stage(flow, mirror)
                .with_context(|| format!("from {} to {}", flow.from.alias, flow.to.alias))?;
        }
    }
    Ok(())
}

/// With `offset.lag.max=0`, a group that has read everything has no lag on the copy either.
const COMMON: &str = "
    clusters=kafka,klamm
    sync.group.offsets.enabled=true
    offset.lag.max=0
    sync.group.offsets.interval.seconds=1
    sync.topic.configs.interval.seconds=1
    emit.checkpoints.interval.seconds=1
    refresh.groups.interval.seconds=1
    refresh.topics.interval.seconds=1
    replication.factor=-1
    checkpoints.topic.replication.factor=-1
    heartbeats.topic.replication.factor=-1
    offset-syncs.topic.replication.factor=-1
    config.storage.replication.factor=-1
    offset.storage.replication.factor=-1
    status.storage.replication.factor=-1
    offset.storage.partitions=1
    status.storage.partitions=1
";

#[derive(Clone, Copy)]
struct Side<'a> {
    alias: &'a str,
    bootstrap: &'a str,
    driver: &'a Driver<'a>,
}

/// One topic on its way. The group that has its name has read the first lot, and another a part.
struct Flow<'a> {
    from: Side<'a>,
    to: Side<'a>,
    source: Observer,
    target: Observer,
    topic: Topic,
    midway_group: String,
    settings: Settings,
    /// The name of the topic at the target, and what it should hold.
    copy: String,
    expected: Vec<Record>,
}

impl<'a> Flow<'a> {
    fn new(deployment: &Deployment, name: &str, from: Side<'a>, to: Side<'a>) -> Result<Self> {
        let mut source = Observer::of(&deployment.python, from.bootstrap)?;
        let settings = TOPIC_SETTINGS.map(|(name, value)| (name.into(), value.into())).into();
        let mut topic = source.create_with(name, PARTITIONS, &settings)?;
        source.write(&topic.records(PARTITIONS * DELETED as usize))?;
        source.trim(name, DELETED)?;
        let mut flow = Self {
            from,
            to,
            source,
            target: Observer::of(&deployment.python, to.bootstrap)?,
            topic,
            midway_group: format!("{name}-midway"),
            settings,
            copy: format!("{}.{name}", from.alias),
            expected: Vec::new(),
        };
        resume(from.driver, name, flow.write_lot()?)?;
        flow.source.commit(&flow.midway_group, name, DELETED + MIDWAY)?;
        Ok(flow)
    }

    fn write_lot(&mut self) -> Result<Vec<Record>> {
        let records = self.topic.records(PARTITIONS * LOT as usize);
        self.source.write(&records)?;
        self.expected.extend(records.iter().map(|record| Record {
            topic: self.copy.clone(),
            offset: record.offset - DELETED,
            ..record.clone()
        }));
        self.expected.sort();
        Ok(records)
    }

    fn properties(&self) -> String {
        let Side { alias: from, bootstrap, .. } = self.from;
        let (to, topic) = (self.to.alias, &self.topic.name);
        format!(
            "{from}.bootstrap.servers={bootstrap}
            {from}.offset.flush.interval.ms=500
            {from}.plugin.discovery=service_load
            {from}->{to}.enabled=true
            {from}->{to}.topics={topic}
            {from}->{to}.groups={topic}.*"
        )
    }

    fn await_copy(&mut self, mirror: &mut Daemon) -> Result<()> {
        let mut copied = Vec::new();
        mirror.until("the records to be copied", || {
            copied = self.target.scan(&self.copy, Isolation::ReadCommitted)?;
            Ok(copied.len() >= self.expected.len())
        })?;
        same("records copied", &copied, &self.expected)?;
        let mut found = Settings::new();
        let awaited = mirror.until("the settings to be copied", || {
            found = self.target.settings(&self.copy)?;
            Ok(self.settings.iter().all(|(name, value)| found.get(name) == Some(value)))
        });
        awaited.with_context(|| format!("the copy has {found:?}"))
    }

    /// A group's offsets at the target, none of which may be past the end, or past what it read.
    fn translated(&mut self, group: &str, read: i64) -> Result<Vec<i64>> {
        let offsets = self.target.positions(group, &self.copy)?;
        let ends = self.target.ends(&self.copy)?;
        let is_safe = offsets.iter().zip(&ends).all(|(&offset, &end)| offset <= end.min(read));
        ensure!(is_safe, "{group} read {read} of each, but is at {offsets:?} of {ends:?}");
        Ok(offsets)
    }

    fn await_offsets(&mut self, mirror: &mut Daemon) -> Result<()> {
        let (finished, midway) = (self.topic.name.clone(), self.midway_group.clone());
        let mut last = (Vec::new(), Vec::new());
        let awaited = mirror.until("the groups' offsets to be translated", || {
            last = (self.translated(&finished, LOT)?, self.translated(&midway, MIDWAY)?);
            Ok(last.0 == [LOT; PARTITIONS] && last.1.iter().all(|&offset| offset > 0))
        });
        awaited.with_context(|| format!("the groups are at {last:?}"))
    }

    fn change(&mut self, _: &mut Daemon) -> Result<()> {
        let (name, value) = ("retention.ms", "9876543210");
        self.source.set(&self.topic.name, name, value)?;
        self.settings.insert(name.into(), value.into());
        self.write_lot().map(drop)
    }

    /// Each group carries on at the target. MirrorMaker remembers few of the older offsets, so one
    /// that was behind reads some records again.
    fn move_groups(&mut self, _: &mut Daemon) -> Result<()> {
        for (group, read) in [(self.topic.name.clone(), LOT), (self.midway_group.clone(), MIDWAY)] {
            let offsets = self.translated(&group, read)?;
            let mut unread = self.expected.clone();
            unread.retain(|record| record.offset >= offsets[record.partition]);
            let subscription = Subscription { group: &group, ..Subscription::to(&self.copy) };
            let mut member = Member::join(self.to.driver, subscription)?;
            expect_records(&mut [&mut member], unread).with_context(|| group.clone())?;
            member.close()?;
        }
        Ok(())
    }
}
