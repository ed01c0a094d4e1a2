//! Whichever node leads one partition of `__transaction_state`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use klamm_coordinator::Verdict::{self, Abort, Commit};
use klamm_coordinator::{BatchRules, CommitPoint, Held, Log, Producer, Record, Shard, Versioned};
use klamm_metadata::{DeletedTopic, Image, Partition, PartitionStates, Record as Change};
use klamm_records::{Batch, Compression};
pub(crate) use klamm_transactions::Protocol::{self, Classic, EpochPerTransaction};
use klamm_transactions::{
    End, Enlistment, Errand, Init, Setback, Step, TransactionCoordinator, TransactionSettings,
};
pub(crate) use klamm_wire::ErrorCode;
use klamm_wire::messages::transaction_records::{TransactionLogKey, TransactionLogValue};
use klamm_wire::messages::write_txn_markers::*;
use klamm_wire::{
    LeaderEpoch, NodeId, Now, Offset, ProducerEpoch, ProducerId, Timestamp, TopicId, Uuid,
};

/// The id that stories use.
pub(crate) const ID: &str = "transfers";
pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);
pub(crate) const EXPIRATION: Duration = Duration::from_secs(7200);
pub(crate) const CHECK_INTERVAL: Duration = Duration::from_secs(600);
pub(crate) const LAST_EPOCH: i16 = i16::MAX - 1;
/// Partition `n` of each topic is first led by broker `n`.
pub(crate) const PARTITIONS: i32 = 3;

#[derive(Default)]
pub(crate) struct MemoryLog {
    pub(crate) batches: Vec<Batch>,
    /// How many of them would have been synced, were there no other replica.
    pub(crate) syncs: usize,
}

impl MemoryLog {
    pub(crate) fn end(&self) -> Offset {
        self.batches.last().map_or(Offset(0), |batch| batch.header().next_offset())
    }
}

impl Log for MemoryLog {
    fn rules(&self) -> BatchRules {
        BatchRules { compression: Compression::None, bytes_max: 1000 }
    }

    fn append(&mut self, batch: Batch, epoch: LeaderEpoch) -> Result<Offset, ErrorCode> {
        self.syncs += 1;
        self.append_dispensable(batch, epoch)
    }

    fn append_dispensable(
        &mut self,
        mut batch: Batch,
        epoch: LeaderEpoch,
    ) -> Result<Offset, ErrorCode> {
        batch.stamp(self.end(), epoch);
        self.batches.push(batch);
        Ok(self.end())
    }
}

pub(crate) struct Node {
    pub(crate) now: Now,
    pub(crate) log: MemoryLog,
    pub(crate) epoch: LeaderEpoch,
    shard: Shard<TransactionCoordinator, Infallible>,
    image: Arc<Image>,
    /// Counts the ids of producers and of topics.
    ids_used: i64,
}

pub(crate) fn release<T>(held: Held<T>) -> T {
    let committed: CommitPoint = held.until();
    held.release(committed)
}

pub(crate) fn at_epoch(producer: Producer, epoch: i16) -> Producer {
    Producer { epoch: ProducerEpoch(epoch), ..producer }
}

/// A broker's response, with a code for each of the errand's markers by topic and partition.
pub(crate) fn respond(
    errand: &Errand,
    mut code: impl FnMut(&WritableTxnMarker, &str, i32) -> ErrorCode,
) -> WriteTxnMarkersResponse {
    let mut response = WriteTxnMarkersResponse::default();
    for marker in errand.request().markers {
        let topics = marker.topics.iter().map(|topic| WritableTxnMarkerTopicResult {
            name: topic.name.clone(),
            partitions: (topic.partition_indexes.iter())
                .map(|&partition_index| WritableTxnMarkerPartitionResult {
                    partition_index,
                    error_code: code(&marker, &topic.name, partition_index),
                })
                .collect(),
        });
        let (producer_id, topics) = (marker.producer_id, topics.collect());
        response.markers.push(WritableTxnMarkerResult { producer_id, topics });
    }
    response
}

impl Node {
    /// A coordinator in a cluster with the topics `debits` and `credits`.
    pub(crate) fn new() -> Node {
        let mut node = Node {
            now: Now { wall: Timestamp(1_000_000), ..Now::default() },
            log: MemoryLog::default(),
            epoch: LeaderEpoch(0),
            shard: Shard::default(),
            image: Arc::default(),
            ids_used: 0,
        };
        node.fail_over();
        node.create_topic("debits");
        node.create_topic("credits");
        node
    }

    /// Forgets everything but the log, and loads it in the next epoch.
    pub(crate) fn fail_over(&mut self) {
        self.epoch.0 += 1;
        self.reload();
    }

    /// The same in the same epoch, as after a failed write.
    pub(crate) fn reload(&mut self) {
        let settings = TransactionSettings {
            timeout_ms_max: 900_000,
            id_expiration: EXPIRATION,
            expiry_check_interval: CHECK_INTERVAL,
        };
        let empty = TransactionCoordinator::new(settings, self.epoch, self.image.clone());
        let mut loader = self.shard.begin_load(self.epoch, empty);
        self.log.batches.iter().for_each(|batch| loader.replay(&batch.to_bytes()).unwrap());
        self.shard.finish_load(self.now, &mut self.log, loader);
    }

    /// Gives `id` a producer that is already at `epoch`, without the thousands of steps to it.
    pub(crate) fn plant(&mut self, id: &str, epoch: i16) -> Producer {
        let producer = Producer { id: self.unused_id(), epoch: ProducerEpoch(epoch) };
        let value = TransactionLogValue {
            producer_id: producer.id.0,
            producer_epoch: epoch,
            transaction_timeout_ms: TIMEOUT.as_millis() as i32,
            transaction_last_update_timestamp_ms: self.now.wall.0,
            ..Default::default()
        };
        let key = Versioned::key(0, &TransactionLogKey { transactional_id: id.into() });
        let record = Record { key, value: Some(Versioned::value(0, &value)) };
        self.run(|_, step| step.write([record])).unwrap();
        self.fail_over();
        producer
    }

    pub(crate) fn unused_id(&mut self) -> ProducerId {
        self.ids_used += 1;
        ProducerId(self.ids_used)
    }

    pub(crate) fn create_topic(&mut self, name: &str) {
        let id = TopicId(Uuid::from_random(self.unused_id().0 as u128));
        let mut states = PartitionStates::default();
        for index in 0..PARTITIONS {
            states.insert(index, &Partition { leader: Some(NodeId(index)), ..Default::default() });
        }
        let topic = Change::Topic { id, name: name.into() };
        self.change_image(&[topic, Change::Partitions { topic: id, states }]);
    }

    pub(crate) fn delete_topic(&mut self, name: &str) {
        let id = self.image.topic_named(name).unwrap().id;
        self.change_image(&[Change::TopicDeleted(DeletedTopic { id, name: name.into() })]);
    }

    pub(crate) fn leader(&self, topic: &str, index: i32) -> Option<NodeId> {
        self.image.topic_named(topic)?.partition(index)?.leader
    }

    pub(crate) fn elect(&mut self, topic: &str, index: i32, leader: Option<i32>) {
        let topic = self.image.topic_named(topic).unwrap();
        let mut partition = Partition::clone(topic.partition(index).unwrap());
        partition.leader = leader.map(NodeId);
        partition.leader_epoch.0 += 1;
        let mut states = PartitionStates::default();
        states.insert(index, &partition);
        self.change_image(&[Change::Partitions { topic: topic.id, states }]);
    }

    fn change_image(&mut self, changes: &[Change]) {
        changes.iter().for_each(|it| Arc::make_mut(&mut self.image).apply(it).unwrap());
        let image = self.image.clone();
        self.run(|machine, step| machine.adopt(step, &image));
    }

    /// Lets time pass, stopping at each deadline on the way.
    pub(crate) fn wait(&mut self, time: Duration) {
        let end = self.now + time;
        while let Some(due) = self.shard.poll_deadline().filter(|due| *due <= end.monotonic) {
            self.now = self.now + due.since(self.now.monotonic);
            self.shard.handle_timeout(self.now, &mut self.log);
        }
        self.now = end;
    }

    pub(crate) fn has_deadline(&self) -> bool {
        self.shard.poll_deadline().is_some()
    }

    pub(crate) fn hold<T>(
        &mut self,
        operation: impl FnOnce(&mut TransactionCoordinator, &mut Step) -> T,
    ) -> Held<T> {
        self.shard.run(self.now, &mut self.log, operation).unwrap()
    }

    pub(crate) fn run<T>(
        &mut self,
        operation: impl FnOnce(&mut TransactionCoordinator, &mut Step) -> T,
    ) -> T {
        release(self.hold(operation))
    }

    pub(crate) fn held_errands(&mut self) -> Option<Held<Vec<Errand>>> {
        self.shard.poll_effect(TransactionCoordinator::take_errands)
    }

    pub(crate) fn errands(&mut self) -> Vec<Errand> {
        self.held_errands().map(release).unwrap_or_default()
    }

    /// Reports that every marker of the errand got `code`.
    pub(crate) fn answer(&mut self, errand: &Errand, code: ErrorCode) {
        let response = respond(errand, |_, _, _| code);
        self.run(|machine, step| machine.handle_errand(step, errand, Some(&response)));
    }

    /// Writes every marker that is due, and gives them.
    pub(crate) fn write_markers(&mut self) -> Vec<WritableTxnMarker> {
        let errands = self.errands();
        errands.iter().for_each(|errand| self.answer(errand, ErrorCode::NONE));
        errands.iter().flat_map(|errand| errand.request().markers).collect()
    }

    /// As the broker does, offers an id only when it is asked for one.
    fn name_producer(
        &mut self,
        operation: impl Fn(
            &mut TransactionCoordinator,
            &mut Step,
            Option<ProducerId>,
        ) -> Result<Producer, Setback>,
    ) -> Result<Producer, ErrorCode> {
        let end = self.log.end();
        let mut outcome = self.run(|machine, step| operation(machine, step, None));
        if outcome == Err(Setback::NeedsProducerId) {
            assert_eq!(self.log.end(), end, "asking for an id changes nothing");
            let unused = Some(self.unused_id());
            outcome = self.run(|machine, step| operation(machine, step, unused));
        }
        outcome.map_err(|setback| match setback {
            Setback::Refused(code) => code,
            Setback::NeedsProducerId => panic!("it was given one"),
        })
    }

    pub(crate) fn init(&mut self, current: Option<Producer>) -> Result<Producer, ErrorCode> {
        let request = Init { id: ID, timeout_ms: TIMEOUT.as_millis() as i32, current };
        self.name_producer(|machine, step, unused| machine.init(step, request, unused))
    }

    pub(crate) fn end(
        &mut self,
        producer: Producer,
        verdict: Verdict,
        protocol: Protocol,
    ) -> Result<Producer, ErrorCode> {
        let request = End { id: ID, producer, verdict, protocol };
        self.name_producer(|machine, step, unused| machine.end(step, request, unused))
    }

    pub(crate) fn enlist(
        &mut self,
        producer: Producer,
        partitions: &[(&str, i32)],
        enlistment: Enlistment,
    ) -> Vec<Result<(), ErrorCode>> {
        self.run(|machine, step| machine.enlist(step, ID, producer, partitions, enlistment))
    }

    /// Adds `debits-0`.
    pub(crate) fn add(&mut self, producer: Producer) -> Result<(), ErrorCode> {
        self.enlist(producer, &[("debits", 0)], Enlistment::Add)[0]
    }

    /// A new producer with a transaction open on these partitions.
    pub(crate) fn begin(&mut self, partitions: &[(&str, i32)]) -> Producer {
        let producer = self.init(None).unwrap();
        assert!(self.enlist(producer, partitions, Enlistment::Add).iter().all(Result::is_ok));
        producer
    }

    /// The state's name and its partitions, such as `Ongoing credits-1 debits-0`.
    pub(crate) fn state(&mut self) -> String {
        let Ok(state) = self.run(|machine, _| machine.describe(ID)) else { return "none".into() };
        let partitions = state.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|index| format!(" {}-{index}", topic.topic))
        });
        format!("{}{}", state.transaction_state, partitions.collect::<String>())
    }
}
