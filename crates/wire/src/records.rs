//! The record batches of a Fetch response, which may still be in a file.

use std::fmt::Debug;
use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use bytes::Bytes;

/// A run of bytes in an open file, to be sent without passing through memory.
pub trait FileRange: Debug + Send + Sync {
    /// The number of bytes.
    fn size(&self) -> usize;

    /// The file and the range's position in it, unless the file is simulated.
    fn descriptor(&self) -> Option<(BorrowedFd<'_>, u64)>;

    /// Copies the bytes that start `skip` bytes into the range.
    fn read_at(&self, skip: usize, into: &mut [u8]) -> io::Result<()>;

    /// Whether the file was truncated since the range was taken, so that it may hold other bytes.
    fn is_void(&self) -> bool;
}

/// Consecutive bytes of record batches.
#[derive(Clone, Debug)]
pub enum Chunk {
    /// Bytes in memory.
    Memory(Bytes),
    /// Bytes in a file.
    File(Arc<dyn FileRange>),
}

impl Chunk {
    /// The number of bytes.
    pub fn size(&self) -> usize {
        match self {
            Chunk::Memory(bytes) => bytes.len(),
            Chunk::File(range) => range.size(),
        }
    }
}

impl PartialEq for Chunk {
    fn eq(&self, other: &Chunk) -> bool {
        match (self, other) {
            (Chunk::Memory(left), Chunk::Memory(right)) => left == right,
            (Chunk::File(left), Chunk::File(right)) => Arc::ptr_eq(left, right),
            _ => false,
        }
    }
}

/// Record batches, in order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Records(pub Vec<Chunk>);

impl Records {
    /// The number of bytes.
    pub fn size(&self) -> usize {
        self.0.iter().map(Chunk::size).sum()
    }

    /// All the bytes in one piece. Decoded records are in one already, and cannot fail.
    pub fn to_bytes(&self) -> io::Result<Bytes> {
        if let [Chunk::Memory(bytes)] = self.0.as_slice() {
            return Ok(bytes.clone());
        }
        let mut joined = Vec::with_capacity(self.size());
        for chunk in &self.0 {
            match chunk {
                Chunk::Memory(bytes) => joined.extend_from_slice(bytes),
                Chunk::File(range) => {
                    let start = joined.len();
                    joined.resize(start + range.size(), 0);
                    range.read_at(0, &mut joined[start..])?;
                }
            }
        }
        Ok(joined.into())
    }
}

impl From<Bytes> for Records {
    fn from(bytes: Bytes) -> Records {
        Records(if bytes.is_empty() { Vec::new() } else { vec![Chunk::Memory(bytes)] })
    }
}
