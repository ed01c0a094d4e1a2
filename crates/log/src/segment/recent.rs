//! Where a segment's newest batches are, so that a reader near the end needs no index.

use std::collections::VecDeque;
use std::ops::Range;

use klamm_records::BatchHeader;
use klamm_wire::Offset;

use super::Extent;
use crate::log::ReadLimits;

/// Bytes further back than this may have left the page cache, so they are not called recent.
const RECENT_BYTES_MAX: u64 = 32 << 20;

pub(crate) struct Recent {
    /// Every batch that holds this offset or a later one is listed.
    from: Offset,
    batches: VecDeque<Placed>,
}

#[derive(Clone, Copy)]
struct Placed {
    /// Counted from the segment's base.
    last_offset: u32,
    end_position: u32,
    size: u32,
}

/// Whole batches in one segment.
pub(crate) struct Span {
    pub positions: Range<u64>,
    /// Where to read on from.
    pub next: Offset,
}

impl Placed {
    fn position(&self) -> u64 {
        (self.end_position - self.size).into()
    }

    fn next_offset(&self, extent: &Extent) -> Offset {
        extent.base + i64::from(self.last_offset) + 1
    }
}

impl Recent {
    pub(crate) fn starting_at(from: Offset) -> Recent {
        Recent { from, batches: VecDeque::new() }
    }

    pub(crate) fn covers(&self, offset: Offset) -> bool {
        offset >= self.from
    }

    /// Lists a batch that is about to be added to `extent`.
    pub(crate) fn push(&mut self, extent: &Extent, header: &BatchHeader) {
        self.batches.push_back(Placed {
            last_offset: (header.last_offset() - extent.base) as u32,
            end_position: (extent.size + header.size as u64) as u32,
            size: header.size as u32,
        });
    }

    /// The batches to read from `from`, which must be covered. `None` if the segment has no more.
    pub(crate) fn span(&self, extent: &Extent, from: Offset, limits: ReadLimits) -> Option<Span> {
        let first = self.batches.partition_point(|batch| batch.next_offset(extent) <= from);
        let first = self.batches.get(first)?;
        let floor = if limits.at_least_one { first.size.into() } else { 0 };
        let end_max = first.position().saturating_add((limits.max_bytes as u64).max(floor));
        let fitting = self.batches.partition_point(|batch| {
            u64::from(batch.end_position) <= end_max && batch.next_offset(extent) <= limits.upto
        });
        let last = fitting.checked_sub(1).map(|last| self.batches[last]);
        let start = first.position();
        Some(match last.filter(|last| last.position() >= start) {
            Some(last) => {
                Span { positions: start..last.end_position.into(), next: last.next_offset(extent) }
            }
            None => Span { positions: start..start, next: from },
        })
    }

    /// Forgets all but the last `keep` batches, and any that lie at or past `stored`.
    pub(crate) fn trim(&mut self, extent: &Extent, stored: u64, keep: usize) {
        while let Some(oldest) = self.batches.front()
            && oldest.position() < stored
            && (self.batches.len() > keep
                || extent.size - u64::from(oldest.end_position) > RECENT_BYTES_MAX)
        {
            self.from = oldest.next_offset(extent);
            self.batches.pop_front();
        }
        if self.batches.capacity() > 4 * keep {
            self.batches.shrink_to(keep);
        }
    }
}
