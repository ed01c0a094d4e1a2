//! Transactions in the model: writing them, and what a reader must be told of them.
//!
//! The truth about a batch is the next marker of its producer, so it needs no state of its own.

use std::collections::BTreeSet;

use klamm_log::{Aborted, ReadError, ReadLimits, StorageError};
use klamm_records::{BatchBuilder, BatchHeader, Marker, Verdict};
use klamm_wire::{LeaderEpoch, Now, Offset, ProducerEpoch, ProducerId};

use super::promise::Promise;
use super::world::{Slot, World};
use crate::support::Seen;

/// Apart from the ids of the producers that are only idempotent.
const PRODUCERS: std::ops::Range<i64> = 1000..1003;

impl World {
    /// A producer, its epoch and its next sequence number.
    fn sender(&mut self, slot: usize) -> (ProducerId, ProducerEpoch, i32) {
        let id = ProducerId(self.random.i64(PRODUCERS));
        let known = self.slots[slot].log.producer(id, self.now);
        let last = known.and_then(|known| known.last_sequence);
        (id, known.map_or(ProducerEpoch(0), |known| known.epoch), last.map_or(0, |last| last + 1))
    }

    pub(super) fn make_transactional(&mut self, slot: usize, builder: &mut BatchBuilder) {
        let (id, epoch, sequence) = self.sender(slot);
        builder.set_producer(id, epoch, sequence).set_transactional();
    }

    pub(super) fn marker(&mut self, slot: usize) -> Marker {
        let (producer, epoch, _) = self.sender(slot);
        let producer_epoch = ProducerEpoch(epoch.0 + self.random.i16(0..2));
        let verdict = Verdict::from_wire(self.random.bool());
        Marker { producer, producer_epoch, verdict, coordinator_epoch: LeaderEpoch(0) }
    }
}

impl Slot {
    /// Raises the high watermark, and gives the last stable offset.
    pub(super) fn commit(&mut self, offset: Offset) -> Offset {
        let promise = &mut self.promise;
        let boundary = promise.boundary_below(offset).unwrap_or_default();
        promise.committed = promise.committed.max(boundary).clamp(promise.start, promise.end);
        let committed = promise.committed;
        self.log.note_high_watermark(committed);
        let stable = self.log.first_unstable_offset().map_or(committed, |it| it.min(committed));

        // A transaction of which no record is left need not be remembered.
        let stable_among = |headers| first_unstable(headers, committed).max(promise.start);
        let kept = promise.batches.iter().map(|batch| batch.header).collect();
        let allowed = stable_among(promise.sent.clone())..=stable_among(kept);
        assert!(allowed.contains(&stable), "{:?} is stable to {stable}, not {allowed:?}", self.log);
        stable
    }

    /// Reads as a consumer does, and sees that it would drop just the aborted batches.
    pub(super) fn read_committed(
        &mut self,
        from: Offset,
        max_bytes: usize,
    ) -> Result<Offset, StorageError> {
        let limits = ReadLimits { upto: self.commit(Offset(0)), max_bytes, at_least_one: true };
        let storage = |error| match error {
            ReadError::Storage(error) => error,
            other => panic!("{other}"),
        };
        let (fetched, listed) = self.log.read_committed(from, limits).map_err(storage)?;
        if let Some((at_hand, same)) = self.log.try_read_committed(from, limits).map_err(storage)? {
            assert_eq!((at_hand.next, &same), (fetched.next, &listed));
        }
        self.promise.check_aborted(from, fetched.next, &listed);
        Ok(fetched.next)
    }

    /// Checks the whole log, in one piece and in many.
    pub(super) fn check_transactions(&mut self, now: Now) -> Result<(), StorageError> {
        let (mut from, stable) = (self.promise.start, self.commit(Offset(0)));
        while from < stable {
            let next = self.read_committed(from, 3000)?;
            if next == from {
                break;
            }
            from = next;
        }
        let (start, end) = (self.promise.start, self.promise.end);
        self.promise.check_aborted(start, end, &self.log.aborted_between(start, end)?);
        for batch in self.promise.batches.iter().filter(|batch| is_in_transaction(&batch.header)) {
            let known = self.log.producer(batch.header.producer_id.unwrap(), now);
            let start = known.and_then(|known| known.transaction_start);
            let is_open = start.is_some_and(|start| start <= batch.header.base_offset);
            assert_eq!(is_open, self.promise.marker_of(batch).is_none(), "{:?}", batch.header);
        }
        Ok(())
    }
}

impl Promise {
    /// The marker that ends the transaction of `batch`.
    pub(super) fn marker_of(&self, batch: &Seen) -> Option<&Seen> {
        self.batches.iter().find(|later| {
            later.header.base_offset > batch.header.base_offset
                && later.header.attributes.is_control()
                && later.header.producer_id == batch.header.producer_id
        })
    }

    /// How the transaction of `batch` ended. A batch that is in none counts as committed.
    pub(super) fn verdict_on(&self, batch: &Seen) -> Option<Verdict> {
        match is_in_transaction(&batch.header) {
            true => self.marker_of(batch)?.verdict(),
            false => Some(Verdict::Commit),
        }
    }

    fn check_aborted(&self, from: Offset, upto: Offset, listed: &[Aborted]) {
        assert!(listed.is_sorted_by_key(|aborted| aborted.first_offset));
        for aborted in listed {
            let marker =
                self.batches.iter().find(|it| it.header.base_offset == aborted.last_offset);
            assert_eq!(marker.and_then(Seen::verdict), Some(Verdict::Abort), "{aborted:?}");
            assert!(aborted.last_offset >= from && aborted.first_offset < upto, "{aborted:?}");
        }
        let (mut listed, mut dropping) = (listed.iter().peekable(), BTreeSet::new());
        let range = from..upto;
        for batch in self.batches.iter().filter(|it| range.contains(&it.header.last_offset())) {
            let Some(producer) = batch.header.producer_id else { continue };
            let has_begun = |aborted: &&Aborted| aborted.first_offset <= batch.header.last_offset();
            while let Some(aborted) = listed.next_if(has_begun) {
                dropping.insert(aborted.producer);
            }
            if batch.verdict() == Some(Verdict::Abort) {
                dropping.remove(&producer);
            } else if is_in_transaction(&batch.header) {
                let is_aborted = self.verdict_on(batch) == Some(Verdict::Abort);
                assert_eq!(dropping.contains(&producer), is_aborted, "{:?}", batch.header);
            }
        }
    }
}

/// Whether the batch has records whose fate a marker decides.
pub(super) fn is_in_transaction(header: &BatchHeader) -> bool {
    header.attributes.is_transactional()
        && !header.attributes.is_control()
        && header.record_count > 0
}

/// The first of these batches that has no marker below `committed`, or else `committed`.
fn first_unstable(headers: Vec<BatchHeader>, committed: Offset) -> Offset {
    let (mut decided, mut first) = (BTreeSet::new(), committed);
    for header in headers.iter().rev().filter(|header| header.base_offset < committed) {
        if header.attributes.is_control() {
            decided.insert(header.producer_id);
        } else if is_in_transaction(header) && !decided.contains(&header.producer_id) {
            first = header.base_offset;
        }
    }
    first
}
