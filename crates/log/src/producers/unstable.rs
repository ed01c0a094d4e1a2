//! The transactions that hold back the last stable offset.

use std::collections::{BTreeSet, VecDeque};

use bytes::BufMut;
use klamm_wire::Offset;

use crate::codec::Fields;

/// Past this many, the newest count as one. That can only hold the last stable offset back for
/// longer, and only in a log whose high watermark is far behind or, as in a copy, is not known.
const ENDED_MAX: usize = 256;

#[derive(Debug, Default)]
pub(super) struct Unstable {
    /// The first offset of each open transaction.
    open: BTreeSet<Offset>,
    /// Those whose markers may not be committed yet. Both offsets rise: a transaction that lies
    /// within another holds back nothing more, and is left out.
    ended: VecDeque<Ended>,
}

#[derive(Clone, Copy, Debug)]
struct Ended {
    first: Offset,
    marker: Offset,
}

impl Unstable {
    pub(super) fn open(&mut self, first: Offset) {
        self.open.insert(first);
    }

    pub(super) fn forget(&mut self, first: Offset) {
        self.open.remove(&first);
    }

    pub(super) fn end(&mut self, first: Offset, marker: Offset) {
        self.forget(first);
        self.ended.truncate(self.ended.partition_point(|ended| ended.first < first));
        match self.ended.get_mut(ENDED_MAX - 1) {
            Some(newest) => newest.marker = marker,
            None => self.ended.push_back(Ended { first, marker }),
        }
    }

    pub(super) fn first_open(&self) -> Option<Offset> {
        self.open.first().copied()
    }

    pub(super) fn first(&self, high_watermark: Offset) -> Option<Offset> {
        let ended = self.ended.get(self.settled(high_watermark));
        ended.map(|ended| ended.first).into_iter().chain(self.first_open()).min()
    }

    pub(super) fn settle(&mut self, high_watermark: Offset) {
        self.ended.drain(..self.settled(high_watermark));
    }

    fn settled(&self, high_watermark: Offset) -> usize {
        self.ended.partition_point(|ended| ended.marker < high_watermark)
    }

    /// The open transactions are stored with their producers.
    pub(super) fn encode_ended(&self, out: &mut Vec<u8>) {
        out.put_u32(self.ended.len() as u32);
        for ended in &self.ended {
            out.put_i64(ended.first.0);
            out.put_i64(ended.marker.0);
        }
    }

    pub(super) fn decode_ended(fields: &mut Fields<'_>) -> Option<Unstable> {
        let ended = (0..fields.u32()?)
            .map(|_| Some(Ended { first: fields.offset()?, marker: fields.offset()? }));
        Some(Unstable { open: BTreeSet::new(), ended: ended.collect::<Option<_>>()? })
    }
}
