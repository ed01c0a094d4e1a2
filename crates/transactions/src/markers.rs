//! Takes each prepared transaction's marker to the leader of each of its partitions.
//!
//! Under the classic protocol a marker that comes late can end the producer's next transaction. So
//! one is sent again only after a failure or to another leader, and never on a timer of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use klamm_coordinator::{Producer, Timers, Verdict};
use klamm_metadata::{Image, Partition};
use klamm_wire::messages::write_txn_markers::{
    WritableTxnMarker, WritableTxnMarkerTopic, WriteTxnMarkersRequest, WriteTxnMarkersResponse,
};
use klamm_wire::{ErrorCode, LeaderEpoch, Monotonic, NodeId};

use crate::Name;
use crate::entry::Entry;
use crate::record::RAISING_VERSION;

/// The pause after a transaction's first failure. It doubles with each one.
const RETRY_MIN: Duration = Duration::from_millis(10);
const RETRY_MAX: Duration = Duration::from_secs(1);
/// A transaction is named in the log when it has failed this often, which takes some ten seconds.
const FAILURES_TO_WARN: u32 = 16;

/// Markers for the partitions that one broker leads.
#[derive(Clone, Debug)]
pub struct Errand {
    /// The broker.
    pub to: NodeId,
    parcels: Vec<Parcel>,
}

/// The part of an errand that is for one transaction.
#[derive(Clone, Debug)]
struct Parcel {
    ending: Arc<Ending>,
    /// Positions in the ending's partitions, in order, and the leadership that each was sent to.
    stops: Vec<(usize, Leadership)>,
}

/// What is to be written for one transaction, and where. Classic transactions can be alike in all
/// of this, so it is the `Arc` that tells one from the next.
#[derive(Debug)]
struct Ending {
    id: Name,
    producer: Producer,
    verdict: Verdict,
    raised_epoch: bool,
    coordinator_epoch: LeaderEpoch,
    /// In order of topic.
    partitions: Vec<(Name, i32)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Leadership {
    node: NodeId,
    epoch: LeaderEpoch,
}

/// How far the marker for one partition has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Progress {
    /// It goes as soon as the partition has a leader.
    Due,
    Sent(Leadership),
    /// It waits for the retry, or for another leadership.
    Failed(Leadership),
    Done,
}

#[derive(Debug)]
struct Delivery {
    ending: Arc<Ending>,
    /// For each of the ending's partitions.
    progress: Vec<Progress>,
    failures: u32,
}

/// The prepared transactions of one shard.
#[derive(Debug)]
pub(crate) struct Deliveries {
    coordinator_epoch: LeaderEpoch,
    by_id: BTreeMap<Name, Delivery>,
    /// Those that may have a marker to send.
    ready: BTreeSet<Name>,
    retries: Timers<Name>,
}

impl Errand {
    /// What to send.
    pub fn request(&self) -> WriteTxnMarkersRequest {
        WriteTxnMarkersRequest { markers: self.parcels.iter().map(Parcel::marker).collect() }
    }
}

impl Parcel {
    fn marker(&self) -> WritableTxnMarker {
        let Ending { producer, verdict, partitions, .. } = &*self.ending;
        let topics = self.stops.chunk_by(|(a, _), (b, _)| partitions[*a].0 == partitions[*b].0);
        let topics = topics.map(|stops| WritableTxnMarkerTopic {
            name: (*partitions[stops[0].0].0).into(),
            partition_indexes: stops.iter().map(|(at, _)| partitions[*at].1).collect(),
        });
        WritableTxnMarker {
            producer_id: producer.id.0,
            producer_epoch: producer.epoch.0,
            transaction_result: *verdict == Verdict::Commit,
            topics: topics.collect(),
            coordinator_epoch: self.ending.coordinator_epoch.0,
            transaction_version: if self.ending.raised_epoch { RAISING_VERSION } else { 0 },
        }
    }
}

impl Delivery {
    fn is_finished(&self) -> bool {
        self.progress.iter().all(|progress| *progress == Progress::Done)
    }

    fn reroute(&mut self, image: &Image) {
        for (partition, progress) in self.ending.partitions.iter().zip(&mut self.progress) {
            *progress = match (*progress, find(image, partition)) {
                (_, None) => Progress::Done,
                (Progress::Sent(to), Some(now)) if now.leader != Some(to.node) => Progress::Due,
                (Progress::Failed(to), Some(now)) if leadership(now) != Some(to) => Progress::Due,
                (unchanged, Some(_)) => unchanged,
            };
        }
    }
}

impl Deliveries {
    pub(crate) fn new(coordinator_epoch: LeaderEpoch) -> Deliveries {
        let (by_id, ready, retries) = Default::default();
        Deliveries { coordinator_epoch, by_id, ready, retries }
    }

    /// Takes on a prepared transaction, and says whether it has any marker to be written.
    pub(crate) fn begin(
        &mut self,
        id: &Name,
        entry: &Entry,
        verdict: Verdict,
        image: &Image,
    ) -> bool {
        let partitions: Vec<_> = entry
            .each_partition()
            .map(|(topic, index)| (topic.clone(), index))
            .filter(|partition| find(image, partition).is_some())
            .collect();
        if partitions.is_empty() {
            return false;
        }
        let progress = vec![Progress::Due; partitions.len()];
        let ending = Arc::new(Ending {
            id: id.clone(),
            producer: entry.producer,
            verdict,
            raised_epoch: entry.verdict_raised_epoch,
            coordinator_epoch: self.coordinator_epoch,
            partitions,
        });
        self.by_id.insert(id.clone(), Delivery { ending, progress, failures: 0 });
        self.ready.insert(id.clone());
        true
    }

    /// The partitions that still lack the marker of `id`, in order, if its transaction is prepared.
    pub(crate) fn remaining(&self, id: &str) -> Option<Vec<(&Name, i32)>> {
        let Delivery { ending, progress, .. } = self.by_id.get(id)?;
        let left = ending.partitions.iter().zip(progress).filter(|(_, it)| **it != Progress::Done);
        Some(left.map(|((topic, index), _)| (topic, *index)).collect())
    }

    pub(crate) fn take_errands(&mut self, image: &Image) -> Vec<Errand> {
        let mut parcels = BTreeMap::<NodeId, Vec<Parcel>>::new();
        for id in mem::take(&mut self.ready) {
            let Some(Delivery { ending, progress, .. }) = self.by_id.get_mut(&id) else { continue };
            let mut stops = BTreeMap::<NodeId, Vec<_>>::new();
            for (at, progress) in progress.iter_mut().enumerate() {
                if *progress == Progress::Due
                    && let Some(to) = find(image, &ending.partitions[at]).and_then(leadership)
                {
                    *progress = Progress::Sent(to);
                    stops.entry(to.node).or_default().push((at, to));
                }
            }
            for (node, stops) in stops {
                parcels.entry(node).or_default().push(Parcel { ending: ending.clone(), stops });
            }
        }
        parcels.into_iter().map(|(to, parcels)| Errand { to, parcels }).collect()
    }

    /// Takes note of how an errand went, and gives the transactions that it finished.
    pub(crate) fn settle(
        &mut self,
        now: Monotonic,
        errand: &Errand,
        response: Option<&WriteTxnMarkersResponse>,
    ) -> Vec<Name> {
        let (codes, mut finished) = (response.map(codes_of).unwrap_or_default(), Vec::new());
        for Parcel { ending, stops } in &errand.parcels {
            let delivery = self.by_id.get_mut(&ending.id);
            let Some(delivery) = delivery.filter(|it| Arc::ptr_eq(&it.ending, ending)) else {
                continue;
            };
            let mut failure = None;
            for &(at, to) in stops {
                // Even a former leader's success does not count. The next transaction would then
                // begin while a copy of the marker was on its way to the present leader.
                if delivery.progress[at] != Progress::Sent(to) {
                    continue;
                }
                let (topic, index) = &ending.partitions[at];
                let code = codes.get(&(ending.producer.id.0, topic, *index));
                match code.copied().unwrap_or(ErrorCode::NETWORK_EXCEPTION) {
                    // A partition that has seen a later epoch has nothing open in this one.
                    ErrorCode::NONE | ErrorCode::INVALID_PRODUCER_EPOCH => {
                        delivery.progress[at] = Progress::Done;
                    }
                    // Even UNKNOWN_TOPIC_OR_PARTITION may only mean that the broker is behind.
                    code => {
                        delivery.progress[at] = Progress::Failed(to);
                        failure = Some((topic, index, code));
                    }
                }
            }
            if delivery.is_finished() {
                finished.push(ending.id.clone());
            } else if let Some((topic, index, code)) = failure
                && !self.retries.contains(&ending.id)
            {
                let pause = RETRY_MIN.saturating_mul(2_u32.saturating_pow(delivery.failures));
                self.retries.set(ending.id.clone(), now + pause.min(RETRY_MAX));
                delivery.failures = delivery.failures.saturating_add(1);
                if delivery.failures == FAILURES_TO_WARN {
                    tracing::warn!(
                        transactional_id = ?ending.id,
                        "a transaction cannot finish until broker {} takes its marker for \
                         {topic}-{index}: {code}",
                        errand.to
                    );
                }
            }
        }
        self.forget(finished)
    }

    /// Follows a new image, and gives the transactions whose last partitions it has deleted.
    pub(crate) fn reroute(&mut self, image: &Image) -> Vec<Name> {
        let mut finished = Vec::new();
        for (id, delivery) in &mut self.by_id {
            delivery.reroute(image);
            if delivery.is_finished() {
                finished.push(id.clone());
            } else if delivery.progress.contains(&Progress::Due) {
                self.ready.insert(id.clone());
            }
        }
        self.forget(finished)
    }

    pub(crate) fn next_retry(&self) -> Option<Monotonic> {
        self.retries.earliest()
    }

    pub(crate) fn retry_due(&mut self, now: Monotonic) {
        while let Some(id) = self.retries.pop_due(now) {
            let progress = self.by_id.get_mut(&id).into_iter().flat_map(|it| &mut it.progress);
            progress.filter(|it| matches!(it, Progress::Failed(_))).for_each(|it| {
                *it = Progress::Due;
            });
            self.ready.insert(id);
        }
    }

    fn forget(&mut self, finished: Vec<Name>) -> Vec<Name> {
        for id in &finished {
            self.by_id.remove(id);
            self.retries.cancel(id);
        }
        finished
    }
}

/// A topic goes by its name, as in Kafka. One that was made again is sent the marker, which it needs
/// if the transaction has written to it too.
fn find<'a>(image: &'a Image, (topic, index): &(Name, i32)) -> Option<&'a Partition> {
    Some(image.topic_named(topic)?.partition(*index)?)
}

fn leadership(partition: &Partition) -> Option<Leadership> {
    Some(Leadership { node: partition.leader?, epoch: partition.leader_epoch })
}

/// Each code in `response`, by producer id, topic and partition.
fn codes_of(response: &WriteTxnMarkersResponse) -> BTreeMap<(i64, &str, i32), ErrorCode> {
    let mut codes = BTreeMap::new();
    for marker in &response.markers {
        for topic in &marker.topics {
            codes.extend(topic.partitions.iter().map(|partition| {
                let key = (marker.producer_id, &*topic.name, partition.partition_index);
                (key, partition.error_code)
            }));
        }
    }
    codes
}
