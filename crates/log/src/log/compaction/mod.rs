//! Compaction: of the records that share a key, only the last stays.
//!
//! A round maps each key in the dirty segments to its last offset, for as many keys as fit in
//! memory. It then rewrites every segment up to there, oldest first, so that a crash never
//! removes a tombstone before the records that it deletes.

mod offset_map;
mod rewrite;
mod swap;

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use klamm_wire::{Now, Offset, Timestamp};

use super::{Log, State};
use crate::error::StorageError;
use crate::segment::Segment;
use offset_map::OffsetMap;
use rewrite::{Interrupted, Round, Source};
pub(super) use swap::finish_swap;

/// What one call of [`Log::compact`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Compacted {
    /// The size of the segments that it replaced.
    pub bytes_before: u64,
    /// The size of what it put in their place.
    pub bytes_after: u64,
    /// Below this, no two records have the same key.
    pub cleaned_to: Offset,
}

impl Log {
    /// Whether [`Log::compact`] is due, and if so what share of the bytes it may touch is dirty.
    pub fn compaction_need(&self, now: Now, below: Offset) -> Option<f64> {
        let state = self.open_state().ok().filter(|state| state.config.compact)?;
        let cleanable = &state.segments[..state.cleanable(now.wall, below)];
        let clean = cleanable.partition_point(|segment| segment.extent.end <= state.cleaned_to);
        let size = |segments: &[Segment]| segments.iter().map(|s| s.extent.size).sum::<u64>();
        let ratio = size(&cleanable[clean..]) as f64 / size(cleanable).max(1) as f64;
        let reaches_tombstones = cleanable.last().is_some_and(|s| s.extent.end >= state.cleaned_to);
        let is_due = ratio > state.config.min_cleanable_dirty_ratio
            || cleanable[clean..].iter().any(|segment| state.is_overdue(segment, now.wall))
            || reaches_tombstones && state.tombstones_due.is_some_and(|due| due <= now.wall)
            || state.must_roll(now.wall, below);
        is_due.then_some(ratio)
    }

    /// Runs one round over the sealed segments below `below`, if `cleanup.policy` has `compact`.
    /// Its map of keys stays within `memory_bytes`; what does not fit is left for the next round.
    ///
    /// `pace` is told of the bytes as they are read, with no lock held, and may sleep or stop the
    /// round. It blocks.
    pub fn compact(
        &self,
        now: Now,
        below: Offset,
        memory_bytes: usize,
        pace: &mut dyn FnMut(usize) -> ControlFlow<()>,
    ) -> Result<Compacted, StorageError> {
        let _alone = self.0.compacting.lock();
        let io = self.lock_io()?;
        let mut state = self.open_state()?;
        let done = Compacted { cleaned_to: state.cleaned_to, ..Compacted::default() };
        if !state.config.compact {
            return Ok(done);
        }
        if state.must_roll(now.wall, below) {
            let end = state.end;
            self.note_change(&mut state);
            state.roll(self.dir(), end, now.wall);
            self.request_tending(&mut state);
            drop(state);
            self.store().map_err(|fault| self.dir().judge(fault))?;
            state = self.open_state()?;
        }
        let sources: Vec<_> = (0..state.cleanable(now.wall, below))
            .map(|index| Source::of(&state.segments[index], state.base_after(index)))
            .collect();
        let seed = [self.dir().random(), self.dir().random()];
        let mut round = Round {
            log: self,
            generation: state.generation,
            config: state.config.clone(),
            last_batches: state.derived.producers.last_batches().collect::<BTreeSet<_>>(),
            map: OffsetMap::new(memory_bytes, seed),
            mapped_to: Offset(0),
            tombstones_due: None,
            now,
            pace,
            unpaced_bytes: 0,
            done,
        };
        drop((state, io));

        match round.run(&sources) {
            Ok(()) => self.finish_round(&mut round),
            Err(Interrupted::Stopped) => {}
            Err(Interrupted::Failed(fault)) => {
                // A truncation may have cut the file that was being read.
                if self.open_state()?.generation == round.generation {
                    return Err(self.judge(fault));
                }
            }
        }
        Ok(round.done)
    }

    fn finish_round(&self, round: &mut Round<'_>) {
        let Ok(mut state) = self.open_state() else { return };
        // A round that stopped short of the last one has not seen all the tombstones.
        if state.generation == round.generation && round.mapped_to >= state.cleaned_to {
            (state.cleaned_to, state.tombstones_due) = (round.mapped_to, round.tombstones_due);
            round.done.cleaned_to = round.mapped_to;
            if state.declared {
                self.note_change(&mut state);
            }
        }
    }
}

impl State {
    /// How many of the first segments a round may touch. They are sealed, so a record is removed
    /// only in favour of one that is synced.
    fn cleanable(&self, now: Timestamp, below: Offset) -> usize {
        let below = self.copying.limit_compaction(below);
        let sealed = &self.segments[..self.on_disk.saturating_sub(1)];
        let cleanable = sealed.iter().enumerate().take_while(|&(index, segment)| {
            self.base_after(index) <= below && self.is_past_min_lag(segment, now)
        });
        cleanable.count()
    }

    fn is_past_min_lag(&self, segment: &Segment, now: Timestamp) -> bool {
        let lag = self.config.min_compaction_lag_ms;
        lag == 0 || now.millis_since(segment.newest()) >= lag
    }

    fn is_overdue(&self, segment: &Segment, now: Timestamp) -> bool {
        let oldest = match segment.extent.first_timestamp {
            Timestamp(..0) => segment.newest(),
            first => first.min(segment.newest()),
        };
        segment.extent.size > 0 && now.millis_since(oldest) > self.config.max_compaction_lag_ms
    }

    /// Whether the last segment has waited too long for an append to roll it.
    fn must_roll(&self, now: Timestamp, below: Offset) -> bool {
        self.end <= below && self.segments.last().is_some_and(|last| self.is_overdue(last, now))
    }
}
