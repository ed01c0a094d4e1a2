//! Kafka's transaction index: the transactions whose abort markers are in one segment.
//!
//! The other indexes only save time. Without this one consumers would be shown aborted records, so
//! every sealed segment has the file, even if it is empty, and a missing one is rebuilt.

use bytes::{Buf, BufMut};
use klamm_wire::{Offset, ProducerId};

use super::{Entries, Extent, IndexEntry};
use crate::names::Part;

const VERSION: i16 = 0;

/// An aborted transaction's place in one log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Aborted {
    /// Whose it was.
    pub producer: ProducerId,
    /// The offset of its first record, which may since have been removed.
    pub first_offset: Offset,
    /// The offset of its marker.
    pub last_offset: Offset,
    /// No transaction that ends later has a record below this.
    pub stable_offset: Offset,
}

impl IndexEntry for Aborted {
    const BYTES: u64 = 34;
    const PART: Part = Part::TransactionIndex;

    fn encode(self, _: Offset, out: &mut Vec<u8>) {
        out.put_i16(VERSION);
        out.put_i64(self.producer.0);
        out.put_i64(self.first_offset.0);
        out.put_i64(self.last_offset.0);
        out.put_i64(self.stable_offset.0);
    }

    fn decode(_: Offset, mut bytes: &[u8]) -> Aborted {
        bytes.advance(size_of_val(&VERSION));
        Aborted {
            producer: ProducerId(bytes.get_i64()),
            first_offset: Offset(bytes.get_i64()),
            last_offset: Offset(bytes.get_i64()),
            stable_offset: Offset(bytes.get_i64()),
        }
    }

    fn count(extent: &Extent) -> u64 {
        extent.abort_entries.into()
    }

    fn among(entries: &Entries) -> &[u8] {
        &entries.aborts
    }
}

impl Aborted {
    /// Whether it could be an entry of the segment that holds the offsets from `base` up to `end`.
    pub(crate) fn makes_sense(&self, base: Offset, end: Offset) -> bool {
        (base..end).contains(&self.last_offset)
            && (Offset(0)..self.last_offset).contains(&self.first_offset)
            && (Offset(0)..=self.last_offset + 1).contains(&self.stable_offset)
    }
}
