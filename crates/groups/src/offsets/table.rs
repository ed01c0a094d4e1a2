//! The offsets of one group: those that are committed, and those that wait for a transaction.

use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::ProducerId;

use super::{Committed, tombstone};
use crate::Name;
use crate::record::OffsetRecord;

/// The offsets of one group.
///
/// Of the records for a partition that count, the last in the log wins, whenever its transaction
/// ends. That is the one which compaction keeps, so a reload finds the same offset.
#[derive(Debug, Default)]
pub(crate) struct Offsets {
    /// By topic name and partition. No topic is without offsets.
    committed: BTreeMap<Name, BTreeMap<i32, Committed>>,
    /// Likewise, what open transactions have written, in the order of the log. No list is empty.
    pending: BTreeMap<Name, BTreeMap<i32, Vec<Pending>>>,
    /// Where each producer has something in `pending`, and perhaps where it had.
    pending_by_producer: BTreeMap<ProducerId, BTreeSet<(Name, i32)>>,
}

#[derive(Debug)]
struct Pending {
    producer: ProducerId,
    offset: Committed,
    /// Whether a later record counts already.
    is_overtaken: bool,
}

impl Offsets {
    pub(crate) fn insert(&mut self, topic: Name, partition: i32, committed: Committed) {
        let pending = self.pending.get_mut(&topic).and_then(|it| it.get_mut(&partition));
        pending.into_iter().flatten().for_each(|earlier| earlier.is_overtaken = true);
        self.committed.entry(topic).or_default().insert(partition, committed);
    }

    pub(crate) fn insert_pending(
        &mut self,
        topic: Name,
        partition: i32,
        producer: ProducerId,
        offset: Committed,
    ) {
        self.pending_by_producer.entry(producer).or_default().insert((topic.clone(), partition));
        let pending = self.pending.entry(topic).or_default().entry(partition).or_default();
        pending.retain(|earlier| earlier.producer != producer);
        pending.push(Pending { producer, offset, is_overtaken: false });
    }

    /// Ends `producer`'s transaction.
    pub(crate) fn settle(&mut self, producer: ProducerId, commits: bool) {
        for (topic, partition) in self.pending_by_producer.remove(&producer).unwrap_or_default() {
            let Some(pending) = self.pending.get_mut(&topic).and_then(|it| it.get_mut(&partition))
            else {
                continue;
            };
            let Some(place) = pending.iter().position(|it| it.producer == producer) else {
                continue;
            };
            let Pending { offset, is_overtaken, .. } = pending.remove(place);
            if commits && !is_overtaken {
                pending[..place].iter_mut().for_each(|earlier| earlier.is_overtaken = true);
                self.committed.entry(topic.clone()).or_default().insert(partition, offset);
            }
            if pending.is_empty() {
                remove_from(&mut self.pending, &topic, partition);
            }
        }
    }

    /// A tombstone also voids what open transactions wrote before it.
    pub(crate) fn remove(&mut self, topic: &str, partition: i32) {
        remove_from(&mut self.committed, topic, partition);
        remove_from(&mut self.pending, topic, partition);
    }

    pub(super) fn get(&self, topic: &str, partition: i32) -> Option<&Committed> {
        self.committed.get(topic)?.get(&partition)
    }

    /// Whether an open transaction has an offset for the partition.
    pub(super) fn is_pending(&self, topic: &str, partition: i32) -> bool {
        self.pending.get(topic).is_some_and(|partitions| partitions.contains_key(&partition))
    }

    pub(super) fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// The committed offsets of each topic that has any.
    pub(super) fn by_topic(&self) -> impl Iterator<Item = (&Name, &BTreeMap<i32, Committed>)> {
        self.committed.iter()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.committed.is_empty() && self.pending.is_empty()
    }

    pub(super) fn len(&self) -> usize {
        self.committed.values().map(BTreeMap::len).sum()
    }

    /// The records that delete each partition's offsets, pending ones too, if `doomed_in(topic)`
    /// holds for them all. A scan covers every offset of a shard, so what depends only on the topic
    /// is worked out once.
    pub(crate) fn tombstones<Doomed: Fn(&Committed) -> bool>(
        &self,
        group: &Name,
        doomed_in: impl Fn(&str) -> Doomed,
    ) -> Vec<OffsetRecord> {
        let only_pending = self.pending.keys().filter(|it| !self.committed.contains_key(*it));
        let mut tombstones = Vec::new();
        for topic in self.committed.keys().chain(only_pending) {
            let (committed, pending) = (self.committed.get(topic), self.pending.get(topic));
            let doomed = doomed_in(topic);
            let pending_are_doomed = |partition: &i32| {
                let pending = pending.and_then(|pending| pending.get(partition));
                pending.into_iter().flatten().all(|it| doomed(&it.offset))
            };
            let with_doomed = committed.into_iter().flatten().filter(|(_, offset)| doomed(offset));
            let with_none = pending.into_iter().flat_map(BTreeMap::keys);
            let with_none = with_none.filter(|it| !committed.is_some_and(|c| c.contains_key(it)));
            let partitions = with_doomed.map(|(partition, _)| partition).chain(with_none);
            let partitions = partitions.filter(|partition| pending_are_doomed(partition));
            tombstones.extend(partitions.map(|&partition| tombstone(group, topic, partition)));
        }
        tombstones
    }
}

fn remove_from<T>(table: &mut BTreeMap<Name, BTreeMap<i32, T>>, topic: &str, partition: i32) {
    if let Some(partitions) = table.get_mut(topic) {
        partitions.remove(&partition);
        if partitions.is_empty() {
            table.remove(topic);
        }
    }
}
