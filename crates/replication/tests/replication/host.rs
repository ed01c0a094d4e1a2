//! One node: a simulated disk, the replicas of one topic on it, and its fetch sessions.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Wake, Waker};

use klamm_log::{Claim, DataDir, DataDirConfig, Origin, SimDisk};
use klamm_metadata::settings::BrokerSettings;
use klamm_records::{BatchBuilder, Compression, batches};
use klamm_replication::{
    Acks, DiskAccess, FetchLimits, FetchLink, FetchSessions, FetchStep, LinkAction, PendingFetch,
    Replica, ReplicaConfig, ReplicaError, ReplicaLookup, Switchboard, Ticket, TopicKey,
};
use klamm_wire::messages::fetch::{FetchPartition, FetchRequest, FetchResponse, FetchTopic};
use klamm_wire::{ErrorCode, NodeId, Now, PartitionId, ProducerEpoch, ProducerId, TopicId, Uuid};

pub(crate) const TOPIC: TopicId = TopicId(Uuid(77));
pub(crate) const VERSION: i16 = 18;
pub(crate) const LIMITS: FetchLimits =
    FetchLimits { sessions: 2, response_bytes: 50 << 20, open_files: 2 };

pub(crate) struct Host {
    pub(crate) disk: SimDisk,
    pub(crate) dir: DataDir,
    pub(crate) replicas: Vec<Replica>,
    pub(crate) board: Switchboard,
    pub(crate) sessions: FetchSessions,
    links: RefCell<Vec<FetchLink>>,
}

impl Host {
    /// Starts on whatever `disk` holds.
    pub(crate) fn start(
        node: NodeId,
        disk: SimDisk,
        partitions: i32,
        config: &Arc<ReplicaConfig>,
        seed: u64,
    ) -> Host {
        let claim =
            Claim::acquire(Arc::new(disk.clone()), "/data".as_ref(), node, seed.into()).unwrap();
        let budgets = DataDirConfig { seed, ..DataDirConfig::default() };
        let (dir, found) = DataDir::open(&claim, budgets, Now::default()).unwrap();
        let mut settings = BrokerSettings::default();
        settings.node_id = node;
        let board = Switchboard::new(Arc::new(settings));
        let replicas = (0..partitions).map(|index| {
            let id = PartitionId { topic: TOPIC, index };
            let recovered = found.iter().find(|log| log.partition() == id).cloned();
            let log = recovered.unwrap_or_else(|| dir.create_log("orders", id, config.log.clone()));
            Replica::new(&board, log, config.clone())
        });
        let (replicas, sessions) = (replicas.collect(), FetchSessions::new(&board, LIMITS, seed));
        Host { disk, dir, replicas, board, sessions, links: RefCell::default() }
    }

    /// Appends one record, from producer 1 if it has a sequence number. Nothing is written yet.
    pub(crate) fn stage(
        &self,
        partition: usize,
        value: &str,
        sequence: Option<i32>,
        acks: Acks,
        now: Now,
    ) -> Result<Ticket, ReplicaError> {
        let mut builder = BatchBuilder::new(Compression::None);
        builder.push(now.wall, None, Some(value.as_bytes()), &[]);
        if let Some(sequence) = sequence {
            builder.set_producer(ProducerId(1), ProducerEpoch(0), sequence);
        }
        self.replicas[partition].append(builder.build(), acks, Origin::Client, None, now)
    }

    pub(crate) fn write(&self) {
        self.report(|progressed| self.dir.write_staged(progressed));
    }

    pub(crate) fn sync(&self) {
        self.report(|progressed| self.dir.sync_journal(progressed));
    }

    /// Tells only the replicas that the step names, as a broker does.
    fn report(&self, step: impl FnOnce(&mut Vec<klamm_log::LogToken>)) {
        let mut progressed = Vec::new();
        step(&mut progressed);
        let moved =
            self.replicas.iter().filter(|replica| progressed.contains(&replica.log().token()));
        moved.for_each(Replica::handle_log_progress);
    }

    pub(crate) fn advance(&self, fetch: &mut PendingFetch, now: Now) -> FetchStep {
        match fetch.advance(self, DiskAccess::Forbidden, now.monotonic) {
            FetchStep::NeedsDisk => fetch.advance(self, DiskAccess::Allowed, now.monotonic),
            step => step,
        }
    }

    /// Lets each link do its chores and send one request, which `leader` answers.
    pub(crate) fn follow(
        &self,
        now: Now,
        mut leader: impl FnMut(&FetchLink, &FetchRequest) -> FetchResponse,
    ) {
        let mut links = self.links.borrow_mut();
        links.extend(std::iter::from_fn(|| self.board.poll_new_link(Waker::noop())));
        links.retain_mut(|link| {
            loop {
                match link.poll_action(now.monotonic, Waker::noop()) {
                    LinkAction::Send(request) => {
                        link.handle_response(leader(link, &request), now);
                        self.write();
                        return true;
                    }
                    LinkAction::Run(chore) => {
                        chore.run(now);
                        self.write();
                    }
                    LinkAction::Wait(_) => return true,
                    LinkAction::End => return false,
                    other => panic!("the link wants {other:?}"),
                }
            }
        });
    }

    /// Answers a fetch with what there is now.
    pub(crate) fn fetch(&self, request: &FetchRequest, now: Now) -> FetchResponse {
        match self.sessions.begin(request, VERSION, now.monotonic) {
            Ok(mut fetch) => {
                self.advance(&mut fetch, now);
                self.sessions.finish(fetch, now.monotonic)
            }
            Err(error_code) => FetchResponse { error_code, ..Default::default() },
        }
    }
}

impl ReplicaLookup for Host {
    fn find(&self, topic: &TopicKey, partition: i32) -> Result<Replica, ErrorCode> {
        assert_eq!(*topic, TopicKey::Id(TOPIC));
        self.replicas.get(partition as usize).cloned().ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
    }
}

/// A waker that counts.
#[derive(Default)]
pub(crate) struct Wakes(AtomicUsize);

impl Wakes {
    pub(crate) fn count(&self) -> usize {
        self.0.load(Relaxed)
    }
}

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

pub(crate) fn at(partition: i32, fetch_offset: i64) -> FetchPartition {
    FetchPartition { partition, fetch_offset, partition_max_bytes: 1 << 20, ..Default::default() }
}

pub(crate) fn request(partitions: Vec<FetchPartition>) -> FetchRequest {
    let topics = vec![FetchTopic { topic_id: TOPIC.0, partitions, ..Default::default() }];
    FetchRequest { topics, min_bytes: 1, max_wait_ms: 500, ..Default::default() }
}

pub(crate) fn values(bytes: &[u8]) -> Vec<String> {
    let mut values = Vec::new();
    for batch in batches(bytes) {
        let mut records = batch.unwrap().records();
        while let Some(record) = records.next_record().unwrap() {
            values.push(String::from_utf8(record.value.unwrap().to_vec()).unwrap());
        }
    }
    values
}
