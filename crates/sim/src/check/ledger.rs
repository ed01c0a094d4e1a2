//! The batches of one partition that a client has been told are committed.

use std::collections::BTreeMap;

use klamm_records::BatchHeader;
use klamm_wire::{Offset, ProducerEpoch, ProducerId};

use super::Broken;
use crate::Invariant;

#[derive(Default)]
pub(super) struct Ledger {
    /// By base offset. No two overlap.
    batches: BTreeMap<Offset, Committed>,
    /// The base offset of each idempotent batch, by producer, epoch and sequence number.
    sequences: BTreeMap<((ProducerId, ProducerEpoch), i32), Offset>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Committed {
    end: Offset,
    /// Stands for the contents, which differ between any two batches that were made.
    checksum: u32,
}

impl Committed {
    fn of(header: &BatchHeader) -> Committed {
        Committed { end: header.next_offset(), checksum: header.checksum }
    }
}

impl Ledger {
    /// The offset after the last committed record.
    pub(super) fn end(&self) -> Offset {
        self.batches.last_key_value().map_or(Offset(0), |(_, batch)| batch.end)
    }

    /// Adds a batch, unless it contradicts another.
    pub(super) fn enter(&mut self, header: &BatchHeader) -> Result<(), Broken> {
        let (base, batch) = (header.base_offset, Committed::of(header));
        match self.batches.range(..batch.end).next_back() {
            Some(known) if known == (&base, &batch) => return Ok(()),
            Some((&other, known)) if known.end > base => {
                let detail = format!("offset {} has shown two records", base.max(other));
                return Err((Invariant::AnOffsetHasOneRecord, detail));
            }
            _ => self.batches.insert(base, batch),
        };
        let sequence = header.base_sequence;
        let Some(id) = header.producer_id.filter(|_| sequence >= 0) else { return Ok(()) };
        let producer = (id, header.producer_epoch);
        let earlier = self.sequences.range((producer, 0)..(producer, sequence)).next_back();
        let later = self.sequences.range((producer, sequence)..(producer, i32::MAX)).next();
        let misplaced = earlier
            .filter(|(_, at)| **at > base)
            .or(later.filter(|((_, other), at)| *other == sequence || **at < base));
        if let Some(((_, other), at)) = misplaced {
            let detail = format!(
                "producer {id} has sequence {sequence} at offset {base}, and {other} at {at}"
            );
            return Err((Invariant::ProducersKeepTheirOrder, detail));
        }
        self.sequences.insert((producer, sequence), base);
        Ok(())
    }

    /// The first committed offset from `from` on that a log lacks, which starts at `start` and
    /// holds `stored`.
    pub(super) fn first_missing(
        &self,
        from: Offset,
        start: Offset,
        stored: &[BatchHeader],
    ) -> Option<Offset> {
        let kept = self.batches.iter().filter(|(_, batch)| batch.end > from);
        kept.map(|(&base, batch)| (base, batch)).find_map(|(base, batch)| {
            let found = stored.binary_search_by_key(&base, |header| header.base_offset);
            let is_held = found.is_ok_and(|index| Committed::of(&stored[index]) == *batch);
            (!is_held || base.max(from) < start).then_some(base.max(from))
        })
    }
}

#[cfg(test)]
mod tests {
    use klamm_records::{BatchBuilder, Compression};
    use klamm_wire::Timestamp;

    use super::*;

    /// Two records of one producer.
    fn batch(sequence: i32, base: i64) -> BatchHeader {
        let mut builder = BatchBuilder::new(Compression::None);
        builder.push(Timestamp(0), None, None, &[]).push(Timestamp(0), None, None, &[]);
        builder.set_producer(ProducerId(1), ProducerEpoch(0), sequence);
        BatchHeader { base_offset: Offset(base), ..*builder.build().header() }
    }

    #[test]
    fn a_batch_is_judged_against_those_around_it() {
        let verdict = |sequence, base| {
            let mut ledger = Ledger::default();
            ledger.enter(&batch(4, 10)).unwrap();
            ledger.enter(&batch(sequence, base)).err().map(|(invariant, _)| invariant)
        };
        for (sequence, base) in [(4, 10), (2, 8), (6, 12)] {
            assert_eq!(verdict(sequence, base), None);
        }
        for (sequence, base) in [(6, 10), (2, 9), (6, 11)] {
            assert_eq!(verdict(sequence, base), Some(Invariant::AnOffsetHasOneRecord));
        }
        for (sequence, base) in [(4, 12), (4, 8), (2, 12), (6, 8)] {
            assert_eq!(verdict(sequence, base), Some(Invariant::ProducersKeepTheirOrder));
        }
    }

    #[test]
    fn only_deleted_records_may_be_missing() {
        let mut ledger = Ledger::default();
        let both = [batch(0, 0), batch(2, 2)];
        both.iter().for_each(|header| ledger.enter(header).unwrap());
        let missing = |from, start, stored: &[BatchHeader]| {
            ledger.first_missing(Offset(from), Offset(start), stored).map(|offset| offset.0)
        };
        assert_eq!(missing(0, 0, &both), None);
        assert_eq!(missing(3, 3, &both[1..]), None);
        assert_eq!(missing(2, 3, &both[1..]), Some(2));
        assert_eq!(missing(0, 0, &both[..1]), Some(2));
        assert_eq!(missing(0, 0, &[batch(0, 0), batch(4, 2)]), Some(2));
    }
}
