//! A node that leads one partition of `__consumer_offsets`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_coordinator::{BatchRules, Held, Log, Marker, Shard, Step, Ticket, Unavailable};
use klamm_groups::{GroupCoordinator, GroupSettings, Reply};
use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{DeletedTopic, Delta, Image, Partition, PartitionStates, Record};
use klamm_records::{Batch, BatchBuilder, Compression};
use klamm_wire::{ErrorCode, LeaderEpoch, Now, Offset, PartitionId, Timestamp, TopicId, Uuid};

pub(crate) const PARTITIONS: i32 = 3;
pub(crate) const RETENTION: Duration = Duration::from_secs(3600);
pub(crate) const CHECK_INTERVAL: Duration = Duration::from_secs(600);

pub(crate) fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(crate) fn settings() -> GroupSettings {
    settings_with(&[])
}

/// Unless `broker` says otherwise, a consumer group is assigned at once after each change.
pub(crate) fn settings_with(broker: &[(&str, &str)]) -> GroupSettings {
    let usual = [
        ("group.consumer.assignment.interval.ms", "0"),
        ("group.consumer.min.session.timeout.ms", "10000"),
        ("group.consumer.session.timeout.ms", "10000"),
    ];
    let pairs = usual.iter().chain(broker).copied();
    GroupSettings {
        session_timeouts_ms: 6_000..=1_800_000,
        initial_rebalance_delay: Duration::ZERO,
        members_max: usize::MAX,
        offset_metadata_max: 100,
        offsets_retention_ms: RETENTION.as_millis() as i64,
        retention_check_interval: CHECK_INTERVAL,
        broker: Arc::new(BrokerSettings::from_pairs(pairs).unwrap()),
    }
}

#[derive(Clone, Default)]
pub(crate) struct MemoryLog {
    pub(crate) batches: Vec<Batch>,
    pub(crate) broken: bool,
}

impl MemoryLog {
    pub(crate) const BATCH_BYTES_MAX: usize = 10_000;

    pub(crate) fn records(&self) -> Vec<StoredRecord> {
        let mut all = Vec::new();
        for batch in &self.batches {
            let mut records = batch.records();
            while let Some(record) = records.next_record().unwrap() {
                all.push((record.key.unwrap().into(), record.value.map(Vec::from)));
            }
        }
        all
    }

    /// Makes these the whole log. None may be of a transaction.
    pub(crate) fn rewrite(&mut self, records: &[StoredRecord]) {
        self.batches.clear();
        let mut batch = BatchBuilder::new(Compression::None);
        for (key, value) in records {
            batch.push(Timestamp(0), Some(key), value.as_deref(), &[]);
        }
        if !records.is_empty() {
            self.append(batch.build(), LeaderEpoch(0)).unwrap();
        }
    }

    /// Removes from the first `upto` records those that a later one replaces, and tombstones too
    /// unless they are to be kept.
    pub(crate) fn compact(&mut self, upto: usize, keeps_tombstones: bool) {
        let records = self.records();
        let latest: BTreeMap<_, _> =
            records.iter().zip(0..).map(|((key, _), at)| (key, at)).collect();
        let kept = records.iter().zip(0..).filter(|&((key, value), at)| {
            at >= upto || (latest[key] == at && (value.is_some() || keeps_tombstones))
        });
        self.rewrite(&kept.map(|(record, _)| record.clone()).collect::<Vec<_>>());
    }
}

/// A key and its value.
pub(crate) type StoredRecord = (Vec<u8>, Option<Vec<u8>>);

impl Log for MemoryLog {
    fn rules(&self) -> BatchRules {
        BatchRules { compression: Compression::None, bytes_max: MemoryLog::BATCH_BYTES_MAX }
    }

    fn append(&mut self, mut batch: Batch, epoch: LeaderEpoch) -> Result<Offset, ErrorCode> {
        if self.broken {
            return Err(ErrorCode::KAFKA_STORAGE_ERROR);
        }
        let end_of = |batch: &Batch| batch.header().last_offset() + 1;
        batch.stamp(self.batches.last().map_or(Offset(0), end_of), epoch);
        let end = end_of(&batch);
        self.batches.push(batch);
        Ok(end)
    }
}

/// Names a JoinGroup or SyncGroup that was sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Call(usize);

pub(crate) struct Node {
    pub(crate) now: Now,
    pub(crate) log: MemoryLog,
    pub(crate) image: Image,
    /// They take effect at the next restart.
    pub(crate) settings: GroupSettings,
    pub(crate) shard: Shard<GroupCoordinator, Call>,
    pub(crate) answers: BTreeMap<Call, Result<Reply, Unavailable>>,
    pub(crate) calls: usize,
    /// What has changed in `image` since the coordinator was told.
    delta: Delta,
    epoch: LeaderEpoch,
    topics_created: u128,
}

fn release<T>(held: Held<T>) -> T {
    let committed = held.until();
    held.release(committed)
}

impl Node {
    /// A node with the topics `orders` and `refunds`.
    pub(crate) fn new() -> Node {
        Node::with(settings())
    }

    pub(crate) fn with(settings: GroupSettings) -> Node {
        let mut node = Node {
            now: Now { wall: Timestamp(1_000_000), ..Now::default() },
            log: MemoryLog::default(),
            image: Image::default(),
            settings,
            shard: Shard::default(),
            answers: BTreeMap::new(),
            calls: 0,
            delta: Delta::default(),
            epoch: LeaderEpoch(0),
            topics_created: 0,
        };
        node.create_topic("orders");
        node.create_topic("refunds");
        node.restart();
        node
    }

    /// Another node, which takes over with a copy of the log.
    pub(crate) fn successor(&self) -> Node {
        let mut next = Node::with(self.settings.clone());
        (next.now, next.image) = (self.now, self.image.clone());
        next.log.batches = self.log.batches.clone();
        next.restart();
        next
    }

    /// Forgets everything but the log, and loads as the broker does.
    pub(crate) fn restart(&mut self) {
        self.epoch.0 += 1;
        let empty = GroupCoordinator::new(
            self.settings.clone(),
            self.epoch.0 as u64,
            Arc::new(self.image.clone()),
        );
        let mut loader = self.shard.begin_load(self.epoch, empty);
        for batch in &self.log.batches {
            loader.replay(&batch.to_bytes()).unwrap();
        }
        self.shard.finish_load(self.now, &mut self.log, loader);
        self.adopt(None);
    }

    /// Changes only the image, as the next three do. The coordinator is told by [`Node::publish`].
    pub(crate) fn apply(&mut self, record: Record) {
        self.image.apply(&record).unwrap();
    }

    pub(crate) fn create_topic(&mut self, name: &str) -> TopicId {
        self.topics_created += 1;
        let id = TopicId(Uuid::from_random(self.topics_created));
        self.apply(Record::Topic { id, name: name.into() });
        self.grow_topic(name, PARTITIONS);
        id
    }

    pub(crate) fn grow_topic(&mut self, name: &str, by: i32) {
        let topic = self.image.topic_named(name).unwrap();
        let (topic, count) = (topic.id, topic.partition_count());
        let mut states = PartitionStates::default();
        for index in count..count + by {
            states.insert(index, &Partition::default());
            self.delta.changed_partitions.insert(PartitionId { topic, index });
        }
        self.apply(Record::Partitions { topic, states });
    }

    pub(crate) fn delete_topic(&mut self, name: &str) {
        let id = self.image.topic_named(name).unwrap().id;
        let deleted = DeletedTopic { id, name: name.into() };
        self.delta.deleted_topics.push(deleted.clone());
        self.apply(Record::TopicDeleted(deleted));
    }

    pub(crate) fn publish(&mut self) {
        let delta = std::mem::take(&mut self.delta);
        self.adopt(Some(&delta));
    }

    fn adopt(&mut self, delta: Option<&Delta>) {
        _ = self.try_run(|groups, step, image| groups.adopt(step, &Arc::new(image.clone()), delta));
    }

    /// Lets time pass, stopping at each deadline on the way.
    pub(crate) fn wait(&mut self, time: Duration) {
        let end = self.now + time;
        while let Some(due) = self.shard.poll_deadline().filter(|due| *due <= end.monotonic) {
            self.now = self.now + due.since(self.now.monotonic);
            self.shard.handle_timeout(self.now, &mut self.log);
            self.collect_answers();
        }
        self.now = end;
    }

    pub(crate) fn try_run<T>(
        &mut self,
        operation: impl FnOnce(&mut GroupCoordinator, &mut Step<Reply>, &Image) -> T,
    ) -> Result<T, Unavailable> {
        let outcome = self
            .shard
            .run(self.now, &mut self.log, |groups, step| operation(groups, step, &self.image));
        self.collect_answers();
        outcome.map(release)
    }

    pub(crate) fn run<T>(
        &mut self,
        operation: impl FnOnce(&mut GroupCoordinator, &mut Step<Reply>, &Image) -> T,
    ) -> T {
        self.try_run(operation).unwrap()
    }

    /// Appends the marker that ends `producer`'s transaction.
    pub(crate) fn end_transaction(&mut self, marker: Marker) {
        let append = |epoch| self.log.append(marker.to_batch(self.now.wall), epoch);
        release(self.shard.end_transaction(marker, append).unwrap()).unwrap();
    }

    pub(crate) fn submit(
        &mut self,
        operation: impl FnOnce(&mut GroupCoordinator, &mut Step<Reply>, Ticket),
    ) -> Call {
        let call = Call(self.calls);
        self.calls += 1;
        self.shard.submit(self.now, &mut self.log, call, operation);
        self.collect_answers();
        call
    }

    pub(crate) fn is_waiting(&self, call: Call) -> bool {
        !self.answers.contains_key(&call)
    }

    fn collect_answers(&mut self) {
        while let Some((call, outcome)) = self.shard.poll_reply() {
            let earlier = self.answers.insert(call, outcome.map(release));
            assert_eq!(earlier, None, "{call:?} was answered twice");
        }
    }
}
