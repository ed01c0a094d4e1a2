//! Bounds the files that responses hold open.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use klamm_log::{Chunk as LogChunk, FileRange};
use klamm_wire::Chunk;

/// Counts the file ranges in responses that are not yet sent.
#[derive(Clone, Debug)]
pub(super) struct OpenFiles {
    limit: usize,
    count: Arc<AtomicUsize>,
}

impl OpenFiles {
    pub(super) fn new(limit: usize) -> OpenFiles {
        OpenFiles { limit, count: Arc::default() }
    }

    pub(super) fn is_spent(&self) -> bool {
        self.count.load(Relaxed) >= self.limit
    }

    /// The chunk as a response carries it. Gives it back if it is a file and too many are open.
    pub(super) fn admit(&self, chunk: LogChunk) -> Result<Chunk, FileRange> {
        match chunk {
            LogChunk::Memory(bytes) => Ok(Chunk::Memory(bytes)),
            LogChunk::File(range) if self.is_spent() => Err(range),
            LogChunk::File(range) => {
                self.count.fetch_add(1, Relaxed);
                Ok(Chunk::File(Arc::new(Counted { range, count: self.count.clone() })))
            }
        }
    }
}

#[derive(Debug)]
struct Counted {
    range: FileRange,
    count: Arc<AtomicUsize>,
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.count.fetch_sub(1, Relaxed);
    }
}

impl klamm_wire::FileRange for Counted {
    fn size(&self) -> usize {
        self.range.len()
    }

    fn descriptor(&self) -> Option<(BorrowedFd<'_>, u64)> {
        Some((self.range.fd()?, self.range.position()))
    }

    fn read_at(&self, skip: usize, into: &mut [u8]) -> io::Result<()> {
        self.range.read_at(skip, into)
    }

    fn is_void(&self) -> bool {
        self.range.is_void()
    }
}
