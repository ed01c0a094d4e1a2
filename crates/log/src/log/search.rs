//! Finding records by their timestamps.

use std::cmp::Reverse;
use std::ops::{ControlFlow, Range};

use klamm_records::{BatchView, CorruptBatch, batches};
use klamm_wire::{LeaderEpoch, Offset, Timestamp};

use super::{Log, ReadLimits};
use crate::error::{Fault, ReadError, StorageError};
use crate::names::Part;
use crate::segment::TimeEntry;

/// A search usually ends within an index interval of where it starts, so it reads little at first.
const STEP_BYTES: Range<usize> = 16 * 1024..1 << 20;

/// A record that was found by its timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimedOffset {
    /// Its offset.
    pub offset: Offset,
    /// Its own timestamp.
    pub timestamp: Timestamp,
    /// The epoch of its batch.
    pub leader_epoch: Option<LeaderEpoch>,
}

/// The part of one segment that a search may look at.
struct Candidate {
    base: Offset,
    offsets: Range<Offset>,
    max_timestamp: Timestamp,
}

impl Log {
    /// The first record below `upto` whose timestamp is `target` or later. It blocks.
    pub fn offset_for_timestamp(
        &self,
        target: Timestamp,
        upto: Offset,
    ) -> Result<Option<TimedOffset>, StorageError> {
        let mut found = None;
        for candidate in self.candidates(upto)? {
            if candidate.max_timestamp < target {
                continue;
            }
            self.scan_candidate(
                &candidate,
                |entry| entry.timestamp < target,
                |batch| {
                    let record = batch.first_at_or_after(target, candidate.offsets.start)?;
                    found = record.map(|(offset, timestamp)| timed(batch, offset, timestamp));
                    Ok(if found.is_some() {
                        ControlFlow::Break(())
                    } else {
                        ControlFlow::Continue(())
                    })
                },
            )?;
            if found.is_some() {
                break;
            }
        }
        Ok(found)
    }

    /// The record below `upto` with the largest timestamp, or the first of several. It blocks.
    pub fn offset_of_max_timestamp(
        &self,
        upto: Offset,
    ) -> Result<Option<TimedOffset>, StorageError> {
        let rank = |timestamp, offset| (timestamp, Reverse(offset));
        let mut candidates = self.candidates(upto)?;
        candidates.sort_by_key(|candidate| Reverse(candidate.max_timestamp));
        let mut best: Option<TimedOffset> = None;
        for candidate in candidates {
            let Candidate { offsets, max_timestamp, .. } = &candidate;
            let beats = |best: Option<TimedOffset>, timestamp, offset| {
                timestamp > Timestamp::NONE
                    && best.is_none_or(|best| {
                        rank(timestamp, offset) > rank(best.timestamp, best.offset)
                    })
            };
            if !beats(best, *max_timestamp, offsets.start) {
                continue;
            }
            self.scan_candidate(
                &candidate,
                |entry| entry.offset < offsets.end,
                |batch| {
                    if beats(best, batch.header().max_timestamp, batch.header().base_offset) {
                        let mut records = batch.records();
                        while let Some(record) = records.next_record()? {
                            let (offset, timestamp) = (record.offset, record.timestamp);
                            if offset >= offsets.start && beats(best, timestamp, offset) {
                                best = Some(timed(batch, offset, timestamp));
                            }
                        }
                    }
                    let can_improve = beats(best, *max_timestamp, batch.header().next_offset());
                    Ok(if can_improve { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
                },
            )?;
        }
        Ok(best)
    }

    fn candidates(&self, upto: Offset) -> Result<Vec<Candidate>, StorageError> {
        let state = self.open_state()?;
        let upto = upto.min(state.progress.written);
        let candidates = state.segments.iter().enumerate().map(|(index, segment)| Candidate {
            base: segment.base(),
            offsets: segment.base().max(state.start)..state.base_after(index).min(upto),
            max_timestamp: segment.extent.max_timestamp,
        });
        Ok(candidates.filter(|candidate| !candidate.offsets.is_empty()).collect())
    }

    /// Shows `visit` the candidate's batches, from that of the last time entry to pass `before`.
    fn scan_candidate(
        &self,
        candidate: &Candidate,
        before: impl Fn(TimeEntry) -> bool,
        mut visit: impl FnMut(&BatchView<'_>) -> Result<ControlFlow<()>, CorruptBatch>,
    ) -> Result<(), StorageError> {
        let Range { start: mut from, end: upto } = candidate.offsets;
        let files = self.0.files.read();
        let bases = self.open_state()?.segments.binary_search_by_key(&candidate.base, |s| s.base());
        if bases.is_ok() {
            let entry =
                self.index_floor(candidate.base, before).map_err(|fault| self.judge(fault))?;
            from = entry.map_or(from, |entry| entry.offset.max(from));
        }
        drop(files);

        let mut max_bytes = STEP_BYTES.start;
        while from < upto {
            let fetched =
                match self.find_batches(from, ReadLimits { upto, max_bytes, at_least_one: true }) {
                    Ok(fetched) if fetched.bytes > 0 => fetched,
                    Err(ReadError::OutOfRange { start, .. }) if start > from => {
                        from = start;
                        continue;
                    }
                    Ok(_) | Err(ReadError::OutOfRange { .. }) => break,
                    Err(ReadError::Storage(error)) => return Err(error),
                };
            for chunk in fetched.chunks {
                for batch in batches(&chunk.into_bytes()?) {
                    match batch.and_then(|batch| visit(&batch)) {
                        Ok(ControlFlow::Continue(())) => {}
                        Ok(ControlFlow::Break(())) => return Ok(()),
                        Err(cause) => return Err(self.unreadable(candidate.base, from, &cause)),
                    }
                }
            }
            (from, max_bytes) = (fetched.next, STEP_BYTES.end.min(2 * max_bytes));
        }
        Ok(())
    }

    /// Finds the position of a batch whose records cannot be read, and takes the log offline.
    fn unreadable(&self, base: Offset, from: Offset, cause: &CorruptBatch) -> StorageError {
        let limits = ReadLimits { upto: Offset(i64::MAX), max_bytes: 0, at_least_one: true };
        let position =
            match self.find_batches(from, limits).map(|found| found.chunks.into_iter().next()) {
                Ok(Some(super::Chunk::File(range))) => range.position(),
                _ => 0,
            };
        let home = self.state().home.clone().unwrap_or_else(|| self.dir().root.as_path().into());
        let cause = format!("here or in a batch soon after, {cause}");
        self.judge(Fault::damage(&Part::Log.path(&home, base), position, cause))
    }
}

fn timed(batch: &BatchView<'_>, offset: Offset, timestamp: Timestamp) -> TimedOffset {
    TimedOffset { offset, timestamp, leader_epoch: batch.header().leader_epoch }
}
