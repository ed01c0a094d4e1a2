//! Buffered reading for code that walks forward through a file.

use super::File;
use crate::error::Fault;

/// A view of the first `end` bytes of a file, through a buffer that follows the reader.
pub(crate) struct Window<'a> {
    pub file: &'a File,
    pub end: u64,
    step: usize,
    start: u64,
    filled: usize,
    buffer: Vec<u8>,
}

impl<'a> Window<'a> {
    /// For reading every byte.
    pub(crate) const BULK: usize = 256 * 1024;
    /// For reading a few headers.
    pub(crate) const PEEK: usize = 8 * 1024;

    /// Reads at least `step` bytes at a time.
    pub(crate) fn new(file: &'a File, end: u64, step: usize) -> Window<'a> {
        Window { file, end, step, start: 0, filled: 0, buffer: Vec::new() }
    }

    /// The `len` bytes at `position`, or `None` if they pass the end.
    pub(crate) fn get(&mut self, position: u64, len: usize) -> Result<Option<&[u8]>, Fault> {
        let wanted_end = position + len as u64;
        if wanted_end > self.end {
            return Ok(None);
        }
        if position < self.start || wanted_end > self.start + self.filled as u64 {
            let size = (self.end - position).min(len.max(self.step) as u64) as usize;
            // A batch's header is looked at first, which may have brought in most of it.
            let passed = position.checked_sub(self.start).unwrap_or(u64::MAX);
            let kept = passed.min(self.filled as u64) as usize..self.filled;
            self.buffer.copy_within(kept.clone(), 0);
            self.buffer.resize(size.max(self.buffer.len()), 0);
            self.filled = 0;
            self.file.read_at(&mut self.buffer[kept.len()..size], position + kept.len() as u64)?;
            (self.start, self.filled) = (position, size);
        }
        Ok(Some(&self.buffer[(position - self.start) as usize..][..len]))
    }
}
