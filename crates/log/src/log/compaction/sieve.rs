//! What a round does with each batch. It sees them in order, from the log's first.

use std::collections::BTreeSet;
use std::ops::Range;

use klamm_records::{Batch, BatchHeader, BatchView, CorruptBatch, Retained};
use klamm_wire::{Offset, ProducerId, Timestamp};

use super::offset_map::{Latest, OffsetMap};
use super::progress::Expiry;
use super::round::Source;

/// Every idempotent producer with a record in the log ends up in [`Sieve::unmarked`]. Past this
/// many the oldest are forgotten, which at worst lets a marker go that nothing needs.
const UNMARKED_MAX: usize = 1 << 16;

pub(super) struct Rules {
    /// Earlier rounds have dealt with the records below this, except for later ones of their keys.
    pub dirty_from: Offset,
    /// The map has every dirty record below this, and the round touches no other.
    pub mapped_to: Offset,
    pub all_cleaned_to: Offset,
    /// Batches that stay even when empty, since they hold a producer's epoch and sequence number.
    pub last_batches: BTreeSet<Offset>,
    pub now: Timestamp,
    pub delete_retention_ms: i64,
}

pub(super) enum Fate {
    Stays,
    Goes,
    Becomes(Batch),
}

pub(super) struct Sieve {
    rules: Rules,
    latest: Latest,
    /// The producers that have kept a record since their last marker.
    unmarked: BTreeSet<ProducerId>,
    /// Whether an earlier segment was left as it was, so that every tombstone and marker is needed.
    has_skipped: bool,
    /// Those that wait for other replicas come after those that do not.
    first_expiry: Option<(bool, Expiry)>,
}

impl Sieve {
    pub(super) fn new(rules: Rules, map: OffsetMap) -> Sieve {
        let (latest, unmarked) = (Latest::ByKey(map), BTreeSet::new());
        Sieve { rules, latest, unmarked, has_skipped: false, first_expiry: None }
    }

    pub(super) fn first_expiry(&self) -> Option<Expiry> {
        self.first_expiry.map(|(_, expiry)| expiry)
    }

    pub(super) fn note_skipped(&mut self) {
        self.has_skipped = true;
    }

    /// Moves on to `source`, and says whether all of it goes, so that it need not be read.
    pub(super) fn enter(&mut self, source: &Source) -> bool {
        if source.base >= self.rules.dirty_from {
            self.latest.forget_keys();
        }
        !source.has_markers && self.has_nothing_in(source.base..source.end)
    }

    /// Whether the header alone shows that the batch goes.
    pub(super) fn is_spent(&mut self, header: &BatchHeader) -> bool {
        !header.attributes.is_control()
            && self.has_nothing_in(header.base_offset..header.next_offset())
    }

    fn has_nothing_in(&mut self, offsets: Range<Offset>) -> bool {
        !self.must_stay(offsets.clone()) && self.latest.has_none_in(offsets)
    }

    /// A consumer needs the round's last batch to get past the offsets before it.
    fn must_stay(&self, offsets: Range<Offset>) -> bool {
        offsets.end >= self.rules.mapped_to
            || self.rules.last_batches.range(offsets).next().is_some()
    }

    pub(super) fn judge(
        &mut self,
        batch: &BatchView<'_>,
        is_aborted: bool,
    ) -> Result<Fate, CorruptBatch> {
        let header = batch.header();
        if header.base_offset >= self.rules.mapped_to {
            return Ok(Fate::Stays);
        }
        let must_stay = self.must_stay(header.base_offset..header.next_offset());
        if header.attributes.is_control() {
            return self.judge_marker(batch, must_stay);
        }
        let retained = self.retain(batch, is_aborted)?;
        if !matches!(retained, Retained::Empty(_)) {
            self.unmarked.extend(header.producer_id);
            if self.unmarked.len() > UNMARKED_MAX {
                self.unmarked.pop_first();
            }
        }
        let new = match retained {
            Retained::Empty(_) if !must_stay => return Ok(Fate::Goes),
            Retained::Empty(new) | Retained::Rebuilt(new) => Some(new),
            Retained::Unchanged => None,
        };
        // Replicas drop this batch at different times, and then its marker. One that copies the
        // batch from the first and goes on with the second must not wait for that marker.
        if header.attributes.is_transactional() {
            return Ok(Fate::Becomes(
                new.as_ref().map_or(*batch, Batch::view).outside_transaction(),
            ));
        }
        Ok(new.filter(|new| new.header() != header).map_or(Fate::Stays, Fate::Becomes))
    }

    fn retain(
        &mut self,
        batch: &BatchView<'_>,
        is_aborted: bool,
    ) -> Result<Retained, CorruptBatch> {
        let header = batch.header();
        let (new_horizon, has_expired) = (self.new_horizon(header), self.has_expired(header));
        let (mapped_to, mut keeps_tombstone) = (self.rules.mapped_to, false);
        let retained = batch.retain(new_horizon, |record| {
            if is_aborted || record.offset >= mapped_to {
                return !is_aborted;
            }
            let stays = record.key.is_some_and(|key| self.latest.is_last(key, record.offset))
                && (record.value.is_some() || !has_expired);
            keeps_tombstone |= stays && record.value.is_none();
            stays
        })?;
        if keeps_tombstone {
            self.note_expiry(header, new_horizon);
        }
        Ok(retained)
    }

    /// A marker is a tombstone from the time that the last record of its transaction goes. It is
    /// never emptied, since it is hardly larger whole, and some clients stall on an empty one.
    fn judge_marker(
        &mut self,
        batch: &BatchView<'_>,
        must_stay: bool,
    ) -> Result<Fate, CorruptBatch> {
        let header = batch.header();
        if header.producer_id.is_some_and(|producer| self.unmarked.remove(&producer)) {
            return Ok(Fate::Stays);
        }
        let new_horizon = self.new_horizon(header);
        if !must_stay {
            if self.has_expired(header) {
                return Ok(Fate::Goes);
            }
            self.note_expiry(header, new_horizon);
        }
        Ok(match batch.retain(new_horizon, |_| true)? {
            Retained::Rebuilt(new) => Fate::Becomes(new),
            Retained::Unchanged | Retained::Empty(_) => Fate::Stays,
        })
    }

    /// A tombstone's time starts only once all that it deletes is gone.
    fn new_horizon(&self, header: &BatchHeader) -> Option<Timestamp> {
        (header.next_offset() <= self.rules.mapped_to && !self.has_skipped)
            .then(|| self.rules.now.plus_millis(self.rules.delete_retention_ms))
    }

    fn has_expired(&self, header: &BatchHeader) -> bool {
        header.delete_horizon().is_some_and(|at| at <= self.rules.now)
            && header.next_offset() <= self.rules.all_cleaned_to
            && !self.has_skipped
    }

    fn note_expiry(&mut self, header: &BatchHeader, new_horizon: Option<Timestamp>) {
        let end = header.next_offset();
        let expiry = header.delete_horizon().or(new_horizon).map(|at| Expiry { at, end });
        let ranked = expiry.map(|expiry| (end > self.rules.all_cleaned_to, expiry));
        self.first_expiry = self.first_expiry.into_iter().chain(ranked).min();
    }
}
