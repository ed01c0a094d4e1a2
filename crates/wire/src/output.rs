//! Encoded bytes waiting for a socket.

use bytes::Bytes;

use crate::{Chunk, FileRange};

/// Below this size, copying bytes costs less than giving them their own slot in a vectored write.
const COPY_BELOW_BYTES: usize = 2048;

/// Encoded messages: one buffer, with large payloads spliced in by reference instead of copied.
#[derive(Debug, Default)]
pub struct Output {
    pub(crate) buffer: Vec<u8>,
    /// Each chunk belongs before the buffer's byte at that position. Positions never fall.
    splices: Vec<(usize, Chunk)>,
    spliced_bytes: usize,
    /// The size of a string that was too long for the protocol and had to be cut.
    pub(crate) cut_string_bytes: Option<usize>,
}

/// A part of an [`Output`] that can be sent in one go.
#[derive(Clone, Copy, Debug)]
pub enum Piece<'a> {
    /// Bytes in memory; never empty.
    Memory(&'a [u8]),
    /// Bytes in a file.
    File(&'a dyn FileRange),
}

impl Output {
    /// The number of bytes to send.
    pub fn len(&self) -> usize {
        self.buffer.len() + self.spliced_bytes
    }

    /// Whether there is nothing to send.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes that this holds in memory, which leaves out file ranges.
    pub fn memory_bytes(&self) -> usize {
        let in_memory = |piece| if let Piece::Memory(bytes) = piece { bytes.len() } else { 0 };
        self.pieces().map(in_memory).sum()
    }

    /// Everything to send, in order.
    pub fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        let mut taken = 0;
        let spliced = self.splices.iter().flat_map(move |(position, chunk)| {
            let before = Piece::Memory(&self.buffer[taken..*position]);
            taken = *position;
            match chunk {
                Chunk::Memory(bytes) => [before, Piece::Memory(bytes)],
                Chunk::File(range) => [before, Piece::File(&**range)],
            }
        });
        let rest = &self.buffer[self.splices.last().map_or(0, |(position, _)| *position)..];
        spliced.chain([Piece::Memory(rest)]).filter(|piece| !matches!(piece, Piece::Memory([])))
    }

    /// Empties this for reuse, keeping at most `keep_bytes` of its memory.
    pub fn clear(&mut self, keep_bytes: usize) {
        if self.buffer.capacity() > keep_bytes {
            *self = Output::default();
        }
        self.buffer.clear();
        self.splices.clear();
        self.spliced_bytes = 0;
    }

    /// All the bytes in one piece.
    ///
    /// # Panics
    /// If this holds a file range.
    pub fn into_bytes(self) -> Bytes {
        if self.splices.is_empty() {
            return self.buffer.into();
        }
        let mut joined = Vec::with_capacity(self.len());
        for piece in self.pieces() {
            let Piece::Memory(bytes) = piece else { panic!("a file range cannot become bytes") };
            joined.extend_from_slice(bytes);
        }
        joined.into()
    }

    pub(crate) fn push_shared(&mut self, bytes: &Bytes) {
        if bytes.len() < COPY_BELOW_BYTES {
            self.buffer.extend_from_slice(bytes);
        } else {
            self.splice(Chunk::Memory(bytes.clone()));
        }
    }

    pub(crate) fn splice(&mut self, chunk: Chunk) {
        self.spliced_bytes += chunk.size();
        self.splices.push((self.buffer.len(), chunk));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_payloads_are_shared_and_small_ones_copied() {
        let large = Bytes::from(vec![7; COPY_BELOW_BYTES]);
        let mut output = Output::default();
        output.push_shared(&Bytes::from_static(b"head"));
        output.push_shared(&large);
        output.push_shared(&large);
        output.push_shared(&Bytes::from_static(b"tail"));

        let starts: Vec<_> = output
            .pieces()
            .map(|piece| matches!(piece, Piece::Memory(bytes) if bytes.as_ptr() == large.as_ptr()))
            .collect();
        assert_eq!(starts, [false, true, true, false]);
        assert_eq!(output.into_bytes(), [b"head", &large[..], &large[..], b"tail"].concat());
    }
}
