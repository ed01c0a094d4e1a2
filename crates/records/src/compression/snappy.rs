//! Snappy in its two forms: the single raw block that librdkafka writes, and the framing of
//! Java's xerial library, which is a header and then blocks that each have a length in front.

use std::io::{self, Write};

use super::decompressor::{Window, split, split_array};

/// The magic, then the framing's version and the oldest that can read it, both big-endian.
const XERIAL_HEADER: &[u8; 16] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";
const XERIAL_MAGIC_BYTES: usize = 8;
/// How much Java puts in a block.
const BLOCK_BYTES: usize = 32 << 10;
/// At best, three bytes of a block stand for 64.
const EXPANSION_MAX: usize = 22;
/// A block can only be decompressed whole, and librdkafka makes one block of a batch.
const BLOCK_BYTES_MAX: usize = 128 << 20;

pub(super) struct Decoder<'a> {
    input: &'a [u8],
    framed: bool,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(input: &'a [u8]) -> Decoder<'a> {
        match input.split_at_checked(XERIAL_HEADER.len()) {
            Some((header, blocks)) if header.starts_with(&XERIAL_HEADER[..XERIAL_MAGIC_BYTES]) => {
                Decoder { input: blocks, framed: true }
            }
            _ => Decoder { input, framed: false },
        }
    }

    /// Writes a block to the window's room and returns its size, or `None` at the end.
    pub(super) fn next_block(&mut self, window: &mut Window) -> io::Result<Option<usize>> {
        let input = &mut self.input;
        if input.is_empty() {
            return Ok(None);
        }
        let length = if self.framed {
            u32::from_be_bytes(split_array(input)?) as usize
        } else {
            input.len()
        };
        let block = split(input, length)?;
        let size = snap::raw::decompress_len(block)?;
        if size > block.len().saturating_mul(EXPANSION_MAX) {
            return Err(io::Error::other("a block claims more bytes than it can hold"));
        }
        if size > BLOCK_BYTES_MAX {
            return Err(io::Error::other("a block is over 128 MiB; send smaller batches"));
        }
        Ok(Some(snap::raw::Decoder::new().decompress(block, window.room(size))?))
    }
}

/// Writes the xerial framing, which every client reads.
pub(super) struct Encoder {
    encoder: snap::raw::Encoder,
    pending: Vec<u8>,
    pub(super) output: Vec<u8>,
}

impl Encoder {
    pub(super) fn new() -> Encoder {
        Encoder {
            encoder: snap::raw::Encoder::new(),
            pending: Vec::new(),
            output: XERIAL_HEADER.to_vec(),
        }
    }
}

impl Write for Encoder {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(BLOCK_BYTES - self.pending.len());
        self.pending.extend_from_slice(&bytes[..taken]);
        if self.pending.len() == BLOCK_BYTES {
            self.flush()?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.pending.is_empty() {
            let block = self.encoder.compress_vec(&self.pending)?;
            self.output.extend_from_slice(&(block.len() as u32).to_be_bytes());
            self.output.extend_from_slice(&block);
            self.pending.clear();
        }
        Ok(())
    }
}
