//! A batch's body as a stream of plain bytes, decompressed a block at a time.

use std::cell::Cell;
use std::io::{self, Read};

use flate2::bufread::MultiGzDecoder;

use super::{Compression, lz4, snappy, zstandard};
use crate::CorruptBatch;

/// A batch may decompress to this many bytes, or to [`EXPANSION_MAX`] times its own size if that
/// is more. Producers fill batches to a megabyte or so, so only a bomb comes near.
const OUTPUT_BYTES_MAX: usize = 256 << 20;
const EXPANSION_MAX: usize = 32;

/// How much to ask for at once from a codec that can stop anywhere.
pub(super) const STEP_BYTES: usize = 128 << 10;

/// A thread keeps a buffer up to this size, which has room for the largest LZ4 block.
const KEPT_BYTES_MAX: usize = 9 << 20;

thread_local! {
    static SPARE_BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Reads a body. After an error its state is meaningless, though safe.
pub(crate) struct Decompressor<'a> {
    compression: Compression,
    decoder: Decoder<'a>,
    window: Window,
    size_so_far: usize,
    size_max: usize,
}

enum Decoder<'a> {
    /// What is left of an uncompressed body, which never passes through the window.
    Plain(&'a [u8]),
    Gzip(Box<MultiGzDecoder<&'a [u8]>>),
    Snappy(snappy::Decoder<'a>),
    Lz4(lz4::Decoder<'a>),
    Zstd(zstandard::Decoder<'a>),
}

impl<'a> Decompressor<'a> {
    pub(crate) fn new(compression: Compression, body: &'a [u8]) -> Decompressor<'a> {
        let decoder = match compression {
            Compression::None => Decoder::Plain(body),
            Compression::Gzip => Decoder::Gzip(Box::new(MultiGzDecoder::new(body))),
            Compression::Snappy => Decoder::Snappy(snappy::Decoder::new(body)),
            Compression::Lz4 => Decoder::Lz4(lz4::Decoder::new(body)),
            Compression::Zstd => Decoder::Zstd(zstandard::Decoder::new(body)),
        };
        Decompressor {
            compression,
            decoder,
            window: Window::default(),
            size_so_far: if compression == Compression::None { body.len() } else { 0 },
            size_max: OUTPUT_BYTES_MAX.max(body.len().saturating_mul(EXPANSION_MAX)),
        }
    }

    /// Lowers the limit on how much is decompressed.
    pub(crate) fn at_most(mut self, bytes: usize) -> Decompressor<'a> {
        self.size_max = self.size_max.min(bytes);
        self
    }

    /// How many plain bytes have been made, consumed or not.
    pub(crate) fn size_so_far(&self) -> usize {
        self.size_so_far
    }

    /// The bytes that are decompressed and not yet consumed.
    #[inline]
    pub(crate) fn at_hand(&self) -> &[u8] {
        match self.decoder {
            Decoder::Plain(bytes) => bytes,
            _ => &self.window.buffer[self.window.start..self.window.end],
        }
    }

    /// Drops the first `count` of the bytes at hand.
    #[inline]
    pub(crate) fn consume(&mut self, count: usize) {
        match &mut self.decoder {
            Decoder::Plain(bytes) => *bytes = &bytes[count..],
            _ => self.window.start += count,
        }
    }

    /// Consumes and returns `count` bytes, or `None` if the body ends first.
    #[inline(always)]
    pub(crate) fn take(&mut self, count: usize) -> Result<Option<&[u8]>, CorruptBatch> {
        if !self.fill(count)? {
            return Ok(None);
        }
        Ok(match &mut self.decoder {
            Decoder::Plain(bytes) => bytes.split_off(..count),
            _ => {
                self.window.start += count;
                Some(&self.window.buffer[self.window.start - count..self.window.start])
            }
        })
    }

    /// Decompresses until `count` bytes are at hand. False if the body ends first. Memory grows
    /// with what the body really holds, never with `count` alone.
    #[inline(always)]
    pub(crate) fn fill(&mut self, count: usize) -> Result<bool, CorruptBatch> {
        while self.at_hand().len() < count {
            if !self.decompress_block()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    #[inline(never)]
    fn decompress_block(&mut self) -> Result<bool, CorruptBatch> {
        let window = &mut self.window;
        let made = match &mut self.decoder {
            Decoder::Plain(_) => return Ok(false),
            Decoder::Gzip(decoder) => {
                decoder.read(window.room(STEP_BYTES)).map(|made| (made > 0).then_some(made))
            }
            Decoder::Snappy(decoder) => decoder.next_block(window),
            Decoder::Lz4(decoder) => decoder.next_block(window),
            Decoder::Zstd(decoder) => decoder.next_block(window),
        };
        let made = made.map_err(|cause| CorruptBatch::Compression {
            compression: self.compression,
            cause: cause.to_string(),
        })?;
        let Some(made) = made else { return Ok(false) };
        window.end += made;
        self.size_so_far += made;
        if self.size_so_far > self.size_max {
            return Err(CorruptBatch::ExpandsTooFar { limit: self.size_max });
        }
        Ok(true)
    }
}

/// Where a codec puts its output. `buffer[start..end]` is yet to be consumed.
#[derive(Default)]
pub(super) struct Window {
    buffer: Vec<u8>,
    start: usize,
    end: usize,
}

impl Window {
    /// Space for `size` bytes after those not yet consumed.
    pub(super) fn room(&mut self, size: usize) -> &mut [u8] {
        if self.buffer.is_empty() {
            self.buffer = SPARE_BUFFER.take();
        }
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        let needed = self.end + size;
        if self.buffer.len() < needed {
            // Unlike `resize`, this gets pages that cost nothing until they are written.
            let mut larger = vec![0; needed.max(2 * self.buffer.len())];
            larger[..self.end].copy_from_slice(&self.buffer[..self.end]);
            self.buffer = larger;
        }
        &mut self.buffer[self.end..needed]
    }
}

impl Drop for Window {
    #[inline]
    fn drop(&mut self) {
        if (1..=KEPT_BYTES_MAX).contains(&self.buffer.len()) {
            SPARE_BUFFER.set(std::mem::take(&mut self.buffer));
        }
    }
}

/// Splits `count` bytes off the front of a codec's input.
pub(super) fn split<'a>(input: &mut &'a [u8], count: usize) -> io::Result<&'a [u8]> {
    input.split_off(..count).ok_or_else(ends_early)
}

pub(super) fn split_array<const N: usize>(input: &mut &[u8]) -> io::Result<[u8; N]> {
    let (array, rest) = input.split_first_chunk().ok_or_else(ends_early)?;
    *input = rest;
    Ok(*array)
}

pub(super) fn ends_early() -> io::Error {
    io::Error::other("the data ends early")
}
