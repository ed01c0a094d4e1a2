//! What a log has been given, and what it has promised to keep. It knows nothing of files.

use std::collections::{BTreeMap, BTreeSet};

use klamm_log::Offsets;
use klamm_records::{BatchHeader, Verdict};
use klamm_wire::{Offset, PartitionId};

use super::transactions::is_in_transaction;
use crate::support::{Seen, SeenRecord};

#[derive(Clone, Debug, Default)]
pub(super) struct Promise {
    pub partition: PartitionId,
    /// Those that reach the start.
    pub batches: Vec<Seen>,
    /// Every idempotent batch, even if it has been deleted since.
    pub sent: Vec<BatchHeader>,
    pub start: Offset,
    /// How far an operation that was interrupted may have moved the start.
    pub start_max: Offset,
    pub end: Offset,
    /// The batches below this survive a kill.
    pub acknowledged: Offset,
    /// The batches below this survive a power cut.
    pub durable: Offset,
    /// Whether the log itself survives one, even if it is empty.
    pub exists: bool,
    /// The highest high watermark that the log has been told for these batches.
    pub committed: Offset,
    /// How far a compaction whose result is not yet known was allowed to go.
    pub compacting_below: Offset,
    /// How far any compaction was allowed to go.
    pub compacted_below: Offset,
}

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(format!($($message)*));
        }
    };
}

impl Promise {
    pub(super) fn empty(partition: PartitionId, at: Offset) -> Promise {
        let (start, start_max, end, acknowledged, durable) = (at, at, at, at, at);
        Promise { partition, start, start_max, end, acknowledged, durable, ..Promise::default() }
    }

    /// Those that count: no marker, and none that is aborted or undecided.
    pub(super) fn records(&self) -> impl Iterator<Item = &SeenRecord> {
        let counts = |batch: &&Seen| {
            !batch.header.attributes.is_control() && self.verdict_on(batch) == Some(Verdict::Commit)
        };
        self.batches.iter().filter(counts).flat_map(|batch| &batch.records)
    }

    /// The end of the last batch that is wholly below `offset`.
    pub(super) fn boundary_below(&self, offset: Offset) -> Option<Offset> {
        self.batches.iter().map(|batch| batch.header.next_offset()).rfind(|&next| next <= offset)
    }

    pub(super) fn raise_start(&mut self, start: Offset) {
        self.batches.retain(|batch| batch.header.last_offset() >= start);
        (self.start, self.start_max, self.durable) = (start, start, self.durable.max(start));
    }

    pub(super) fn may_vanish(&self, power_lost: bool) -> bool {
        !self.exists && if power_lost { self.durable } else { self.acknowledged } == Offset(0)
    }

    /// Whether a log that shows `offsets` and `seen` is a prefix that has all below `needed`.
    pub(super) fn check(
        &self,
        offsets: Offsets,
        seen: &[Seen],
        needed: Offset,
    ) -> Result<(), String> {
        let Offsets { start, written: end, .. } = offsets;
        require!((self.start..=self.start_max).contains(&start), "it starts at {start}");
        require!((start..=self.end).contains(&end), "it ends at {end}");
        let needed = self.boundary_below(needed).unwrap_or(start);
        require!(end >= needed, "it ends at {end}, and has lost records below {needed}");

        let mut seen = seen.iter().peekable();
        let (mut keys_kept, mut awaiting_marker) = (BTreeSet::new(), BTreeSet::new());
        let mut last_of_key = BTreeMap::new();
        for record in self.records().take_while(|record| record.offset < self.compacting_below) {
            last_of_key.insert(&record.key, record.offset);
        }
        for batch in self.batches.iter().filter(|batch| batch.header.last_offset() >= start) {
            let base = batch.header.base_offset;
            if base >= end || start == end {
                break;
            }
            let found = seen.next_if(|found| found.header.base_offset == base);
            if base >= self.compacting_below {
                require!(found == Some(batch), "at {base} it has {found:?}, not {batch:?}");
                continue;
            }
            let identity = |header: &BatchHeader| {
                (
                    header.last_offset(),
                    header.leader_epoch,
                    header.producer_id,
                    header.base_sequence,
                )
            };
            let is_same =
                found.is_none_or(|found| identity(&found.header) == identity(&batch.header));
            require!(is_same, "compaction changed the header at {base}");
            let mut kept = found.iter().flat_map(|found| &found.records).peekable();
            if batch.header.attributes.is_control() {
                let is_needed = awaiting_marker.remove(&batch.header.producer_id);
                let is_whole = kept.clone().eq(&batch.records);
                require!(
                    is_whole || !is_needed && kept.count() == 0,
                    "the marker at {base} is lost"
                );
                continue;
            }
            if found.is_some_and(|found| is_in_transaction(&found.header)) {
                awaiting_marker.insert(batch.header.producer_id);
            }
            let verdict = self.verdict_on(batch);
            for record in &batch.records {
                let at = record.offset;
                let is_superseded = last_of_key.get(&record.key).is_some_and(|&last| last > at);
                if kept.next_if_eq(&record).is_some() {
                    keys_kept.extend((verdict == Some(Verdict::Commit)).then_some(&record.key));
                } else if !is_superseded && verdict != Some(Verdict::Abort) {
                    require!(record.value.is_none(), "compaction lost the record at {at}");
                    require!(!keys_kept.contains(&record.key), "the key deleted at {at} is back");
                }
            }
            require!(kept.next().is_none(), "compaction changed a record in the batch at {base}");
        }
        require!(seen.peek().is_none(), "it has an extra batch: {:?}", seen.peek());
        Ok(())
    }

    /// Takes what the log was just checked to hold as what it must hold from now on.
    pub(super) fn settle(&mut self, offsets: Offsets, seen: Vec<Seen>) {
        self.batches = seen;
        self.sent.retain(|header| header.base_offset < offsets.end);
        (self.start, self.start_max, self.end) = (offsets.start, offsets.start, offsets.end);
        self.acknowledged = offsets.written;
        self.committed = self.committed.min(offsets.end);
        self.compacting_below = Offset(0);
    }
}
