//! All that was ever committed in one partition, and what became of each record.
//!
//! It is read from the replicas as their high watermarks rise, before compaction can touch it, and
//! follows the markers by itself. So it owes nothing to a log's own idea of its transactions.

use std::collections::{BTreeMap, BTreeSet};

use klamm_records::{BatchView, Marker, Verdict, batches};
use klamm_wire::messages::fetch::AbortedTransaction;
use klamm_wire::{Offset, ProducerId};

use super::Broken;
use crate::Invariant;

/// A record, as far as the checks go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Change {
    key: Vec<u8>,
    value: Option<Vec<u8>>,
    /// What its first header says, which in a transaction is the number of its transfer.
    label: Option<u64>,
}

/// Records by offset.
pub(super) type Changes = BTreeMap<Offset, Change>;

#[derive(Default)]
pub(super) struct Committed {
    pub(super) end: Offset,
    /// The records that count: those of no transaction, or of one that has committed.
    visible: Changes,
    /// Those of each producer's open transaction.
    open: BTreeMap<ProducerId, Changes>,
    /// Where each key's last visible record is.
    latest: BTreeMap<Vec<u8>, Offset>,
}

impl Committed {
    /// Takes the next batch. For a marker, gives the labels of the records that it decides.
    pub(super) fn push(&mut self, batch: BatchView<'_>) -> Option<(Verdict, Vec<u64>)> {
        let header = *batch.header();
        self.end = header.next_offset();
        if let Some(marker) = Marker::of(batch) {
            let decided = self.open.remove(&marker.producer).unwrap_or_default();
            let labels = decided.values().filter_map(|change| change.label).collect();
            if marker.verdict == Verdict::Commit {
                self.show(decided);
            }
            return Some((marker.verdict, labels));
        }
        match header.producer_id.filter(|_| header.attributes.is_transactional()) {
            Some(producer) => self.open.entry(producer).or_default().extend(changes_in(batch)),
            None => self.show(changes_in(batch)),
        }
        None
    }

    fn show(&mut self, changes: Changes) {
        for (offset, change) in changes {
            let latest = self.latest.entry(change.key.clone()).or_default();
            *latest = offset.max(*latest);
            self.visible.insert(offset, change);
        }
    }

    /// Checks the records that a `read_committed` consumer was given, which took it from `from` to
    /// `upto`.
    pub(super) fn check_read(
        &self,
        (from, upto): (Offset, Offset),
        read: &Changes,
        is_compacted: bool,
    ) -> Result<(), Broken> {
        let mut undecided = self.open.values().filter_map(|it| it.range(from..upto).next());
        if let Some((offset, _)) = undecided.next() {
            let detail = format!("a read passed offset {offset}, whose transaction is open");
            return Err((Invariant::NothingAbortedIsRead, detail));
        }
        for (offset, change) in read {
            match self.visible.get(offset) {
                Some(known) if known == change => {}
                Some(_) => {
                    let detail = format!("the record at offset {offset} has changed");
                    return Err((Invariant::AnOffsetHasOneRecord, detail));
                }
                None => {
                    let detail = format!("the aborted record at offset {offset} was read");
                    return Err((Invariant::NothingAbortedIsRead, detail));
                }
            }
        }
        let may_be_gone = |offset: Offset, change: &Change| {
            is_compacted && (change.value.is_none() || self.latest[&change.key] > offset)
        };
        let mut skipped = self.visible.range(from..upto).filter(|(at, _)| !read.contains_key(at));
        match skipped.find(|(offset, change)| !may_be_gone(**offset, change)) {
            Some((offset, _)) => {
                let detail = format!("a read from {from} to {upto} lacks offset {offset}");
                Err((Invariant::NoCommittedRecordIsLost, detail))
            }
            None => Ok(()),
        }
    }

    /// Checks that a whole log, which has passed [`Committed::check_read`], leaves no deleted key
    /// with a value.
    pub(super) fn check_deletions(&self, read: &Changes) -> Result<(), Broken> {
        let last_read = BTreeMap::from_iter(read.iter().map(|(at, change)| (&change.key, *at)));
        for (key, offset) in last_read {
            let latest = self.latest[key];
            if offset < latest && read[&offset].value.is_some() {
                let detail =
                    format!("the value at offset {offset} outlives its tombstone {latest}");
                return Err((Invariant::NoDeletedKeyComesBack, detail));
            }
        }
        Ok(())
    }

    /// How many tombstones, and how many other records, a whole log no longer has.
    pub(super) fn count_removed(&self, read: &Changes) -> (usize, usize) {
        let removed = self.visible.iter().filter(|(offset, _)| !read.contains_key(offset));
        let is_final = |offset, it: &Change| it.value.is_none() && self.latest[&it.key] == offset;
        let tombstones = removed.clone().filter(|(offset, it)| is_final(**offset, it)).count();
        (tombstones, removed.count() - tombstones)
    }
}

/// What a `read_committed` consumer at `from` hands to its application, and its next offset.
pub(super) fn read_committed(
    from: Offset,
    bytes: &[u8],
    aborted: &[AbortedTransaction],
) -> (Changes, Offset) {
    let (mut read, mut next) = (Changes::new(), from);
    let (mut to_come, mut aborting) = (aborted.iter().peekable(), BTreeSet::new());
    for batch in batches(bytes) {
        let batch = batch.and_then(|batch| batch.verify_checksum().map(|()| batch));
        let batch = batch.expect("a replica serves sound batches");
        let header = *batch.header();
        while let Some(begun) = to_come.next_if(|it| it.first_offset <= header.last_offset().0) {
            aborting.insert(ProducerId(begun.producer_id));
        }
        let transaction = header.producer_id.filter(|_| header.attributes.is_transactional());
        if let Some(marker) = Marker::of(batch).filter(|it| it.verdict == Verdict::Abort) {
            aborting.remove(&marker.producer);
        } else if !header.attributes.is_control()
            && !transaction.is_some_and(|producer| aborting.contains(&producer))
        {
            read.extend(changes_in(batch).split_off(&next));
        }
        next = next.max(header.next_offset());
    }
    (read, next)
}

fn changes_in(batch: BatchView<'_>) -> Changes {
    let (mut records, mut changes) = (batch.records(), Changes::new());
    while let Some(mut record) = records.next_record().expect("a replica holds sound batches") {
        let label = record.headers.next().and_then(|header| header.value);
        let change = Change {
            key: record.key.unwrap_or_default().to_vec(),
            value: record.value.map(<[u8]>::to_vec),
            label: label.and_then(|label| label.try_into().ok()).map(u64::from_be_bytes),
        };
        changes.insert(record.offset, change);
    }
    changes
}
