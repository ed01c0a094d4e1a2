//! The partitions that a fetcher reads, and which of them need looking at.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use klamm_wire::messages::fetch::{FetchPartition, FetchTopic, ForgottenTopic};
use klamm_wire::{LeaderEpoch, Offset, TopicId, Uuid};

use super::answer::{Answer, Marks};
use super::{Clearance, TopicKey};
use crate::Replica;
use crate::replica::Position;
use crate::throttle::{Backlog, Turn};
use crate::watcher::{Notice, Watcher};

/// The first Fetch version that names topics by id.
pub(super) const TOPIC_IDS_FROM: i16 = 13;

/// Every slot is either in `queue` or subscribed to its replica, so no change is ever missed,
/// except that one with an answer rejoins the queue only when that answer is sent.
#[derive(Default)]
pub(super) struct Session {
    /// In the order that the partitions were first asked for. `None` is listed in `vacant`.
    pub(super) slots: Vec<Option<Slot>>,
    vacant: Vec<usize>,
    /// Never iterated, so its order cannot leak into a response.
    by_partition: HashMap<(TopicKey, i32), usize>,
    /// The slots to read, in turn. One that was served rejoins at the back, so none can starve.
    queue: VecDeque<usize>,
    pub(super) watcher: Arc<Watcher>,
    /// Empty between uses; kept for its memory.
    changed: Vec<(usize, Notice)>,
    pub(super) turn: Turn,
    reads_committed: bool,
    /// Under which the slots that have a replica were last found to be readable.
    clearance: Option<Clearance>,
}

/// One partition of a session.
pub(super) struct Slot {
    pub(super) topic: TopicKey,
    pub(super) partition: i32,
    pub(super) position: Position,
    pub(super) max_bytes: usize,
    /// Only a follower that is behind has one.
    pub(super) backlog: Option<Box<Backlog>>,
    /// Dropped on any error, since the partition may come back as another replica.
    pub(super) replica: Option<Replica>,
    pub(super) subscribed: bool,
    queued: bool,
    /// Those in the last response that had this partition.
    pub(super) told: Option<Marks>,
    /// The fetcher has repeated itself, or started over, and so may not know what it was told.
    pub(super) starts_over: bool,
    /// What the fetch under way has found so far.
    pub(super) answer: Option<Answer>,
}

impl Session {
    pub(super) fn len(&self) -> usize {
        self.by_partition.len()
    }

    /// Adds partitions, or moves those that the session has.
    pub(super) fn add(&mut self, topics: &[FetchTopic], version: i16) {
        if self.slots.is_empty() {
            let count = topics.iter().map(|topic| topic.partitions.len()).sum();
            self.slots.reserve_exact(count);
            self.by_partition.reserve(count);
        }
        for topic in topics {
            let key = topic_key(&topic.topic, topic.topic_id, version);
            topic.partitions.iter().for_each(|partition| self.set(&key, partition));
        }
    }

    pub(super) fn forget(&mut self, topics: &[ForgottenTopic], version: i16) {
        if topics.is_empty() {
            return;
        }
        for topic in topics {
            let key = topic_key(&topic.topic, topic.topic_id, version);
            topic.partitions.iter().for_each(|partition| self.vacate(&key, *partition));
        }
        // A vacant slot will be reused, and must not inherit a turn or a change.
        self.take_changes();
        self.queue.retain(|number| self.slots[*number].is_some());
    }

    /// A partition that had nothing to read at one isolation level may have at the other.
    pub(super) fn set_isolation(&mut self, reads_committed: bool) {
        if std::mem::replace(&mut self.reads_committed, reads_committed) != reads_committed {
            (0..self.slots.len()).for_each(|number| self.enqueue(number));
        }
    }

    pub(super) fn review(&mut self, clearance: Clearance, may_read: impl Fn(&TopicKey) -> bool) {
        if self.clearance.as_ref() == Some(&clearance) {
            return;
        }
        self.clearance = Some(clearance);
        // A topic's partitions are mostly neighbours, and then share a decision.
        let mut last: Option<(TopicKey, bool)> = None;
        for number in 0..self.slots.len() {
            let slot = self.slots[number].as_mut();
            let Some(slot) = slot.filter(|slot| slot.replica.is_some()) else { continue };
            last.take_if(|(topic, _)| *topic != slot.topic);
            if !last.get_or_insert_with(|| (slot.topic.clone(), may_read(&slot.topic))).1 {
                slot.release_replica(&self.watcher);
                self.enqueue(number);
            }
        }
    }

    fn set(&mut self, topic: &TopicKey, asked: &FetchPartition) {
        let position = Position {
            offset: Offset(asked.fetch_offset),
            leader_epoch: LeaderEpoch::from_wire(asked.current_leader_epoch),
            last_epoch: LeaderEpoch::from_wire(asked.last_fetched_epoch),
            start: Offset(asked.log_start_offset),
            cleaned_to: Offset(asked.cleaned_to.max(0)),
            high_watermark: Some(Offset(asked.high_watermark)).filter(|it| it.0 != i64::MAX),
            is_fresh: true,
        };
        let max_bytes = usize::try_from(asked.partition_max_bytes).unwrap_or(0);
        let number =
            *self.by_partition.entry((topic.clone(), asked.partition)).or_insert_with(|| {
                self.vacant.pop().unwrap_or_else(|| {
                    self.slots.push(None);
                    self.slots.len() - 1
                })
            });
        let starts_over =
            self.slots[number].as_ref().is_some_and(|Slot { position: old, .. }| {
                old.leader_epoch != position.leader_epoch
                    || Position { is_fresh: true, ..*old } == position
            });
        let slot = self.slots[number].get_or_insert_with(|| Slot {
            topic: topic.clone(),
            partition: asked.partition,
            position,
            max_bytes,
            backlog: None,
            replica: None,
            subscribed: false,
            queued: false,
            told: None,
            starts_over,
            answer: None,
        });
        (slot.position, slot.max_bytes, slot.starts_over) = (position, max_bytes, starts_over);
        self.enqueue(number);
    }

    fn vacate(&mut self, topic: &TopicKey, partition: i32) {
        let Some(number) = self.by_partition.remove(&(topic.clone(), partition)) else { return };
        if let Some(mut slot) = self.slots[number].take() {
            slot.release_replica(&self.watcher);
        }
        self.vacant.push(number);
    }

    /// Queues the slots whose replicas have changed.
    pub(super) fn take_changes(&mut self) {
        let mut changed = std::mem::take(&mut self.changed);
        self.watcher.take_changed(&mut changed);
        for (number, notice) in changed.drain(..) {
            if let Some(slot) = &mut self.slots[number] {
                slot.subscribed &= notice == Notice::Quiet;
                self.enqueue(number);
            }
        }
        self.changed = changed;
    }

    pub(super) fn enqueue(&mut self, number: usize) {
        if let Some(slot) = self.slots[number].as_mut().filter(|slot| !slot.queued) {
            slot.queued = true;
            self.queue.push_back(number);
        }
    }

    /// The slot whose turn it is. It keeps its turn until [`Session::end_turn`].
    pub(super) fn next_turn(&self) -> Option<usize> {
        self.queue.front().copied()
    }

    pub(super) fn end_turn(&mut self) {
        if let Some(slot) = self.queue.pop_front().and_then(|number| self.slots[number].as_mut()) {
            slot.queued = false;
        }
    }
}

fn topic_key(name: &str, id: Uuid, version: i16) -> TopicKey {
    if version >= TOPIC_IDS_FROM { TopicKey::Id(TopicId(id)) } else { TopicKey::Name(name.into()) }
}

impl Slot {
    pub(super) fn release_replica(&mut self, watcher: &Arc<Watcher>) {
        if let Some(replica) = self.replica.take().filter(|_| self.subscribed) {
            replica.unsubscribe(watcher);
        }
        self.subscribed = false;
    }
}
