//! The batches that are in the journal but not yet in their segment's file.

use std::mem;
use std::ops::Range;

use bytes::Bytes;

/// Small enough that copying one for a reader is cheap, and that freed ones are soon reused.
const CHUNK_BYTES: usize = 4096;

/// Whole batches in chunks. Readers share the closed chunks and copy from the open one, which
/// grows from nothing, so that a tail costs about what it holds.
#[derive(Default)]
pub(crate) struct Tail {
    closed: Vec<Bytes>,
    closed_len: u64,
    open: Vec<u8>,
}

impl Tail {
    pub(crate) fn len(&self) -> u64 {
        self.closed_len + self.open.len() as u64
    }

    /// The memory that it holds.
    pub(crate) fn footprint(&self) -> u64 {
        self.closed_len + self.open.capacity() as u64
    }

    pub(crate) fn push(&mut self, [head, body]: [&[u8]; 2]) {
        let size = head.len() + body.len();
        if self.open.len() + size > CHUNK_BYTES {
            self.close();
        }
        let needed = self.open.len() + size;
        if needed > self.open.capacity() {
            let roomy = if self.closed.is_empty() { 2 * self.open.len() } else { CHUNK_BYTES };
            self.open.reserve_exact(needed.max(roomy.min(CHUNK_BYTES)) - self.open.len());
        }
        self.open.extend_from_slice(head);
        self.open.extend_from_slice(body);
    }

    fn close(&mut self) {
        if !self.open.is_empty() {
            self.closed_len += self.open.len() as u64;
            self.closed.push(mem::take(&mut self.open).into_boxed_slice().into());
        }
    }

    pub(crate) fn slices(&self) -> impl Iterator<Item = &[u8]> {
        let open = Some(&self.open[..]).filter(|open| !open.is_empty());
        self.closed.iter().map(|chunk| &chunk[..]).chain(open)
    }

    /// All of it, to be written while appends go on. Then call [`Tail::drop_shared`].
    pub(crate) fn share(&mut self) -> Vec<Bytes> {
        self.close();
        self.closed.clone()
    }

    pub(crate) fn drop_shared(&mut self, shared: &[Bytes]) {
        self.closed = self.closed.split_off(shared.len());
        self.closed_len -= shared.iter().map(|chunk| chunk.len() as u64).sum::<u64>();
    }

    /// The bytes in `range`, counted from the tail's start.
    pub(crate) fn read(&self, range: Range<u64>, mut emit: impl FnMut(Bytes)) {
        let within = |start: u64, len: usize| {
            let clamp = |position: u64| position.saturating_sub(start).min(len as u64) as usize;
            Some(clamp(range.start)..clamp(range.end)).filter(|part| !part.is_empty())
        };
        if range.start < self.closed_len {
            let mut start = 0;
            for chunk in &self.closed {
                if let Some(part) = within(start, chunk.len()) {
                    emit(chunk.slice(part));
                }
                start += chunk.len() as u64;
            }
        }
        if let Some(part) = within(self.closed_len, self.open.len()) {
            emit(Bytes::copy_from_slice(&self.open[part]));
        }
    }
}
