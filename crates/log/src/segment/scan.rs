//! Walks through the batches of a segment file.

use klamm_records::{BatchHeader, BatchView, HEADER_BYTES};

use super::Extent;
use crate::disk::{File, Window};
use crate::error::Fault;

/// Anything that is not a whole, sound batch is [`Fault::Damage`]. Only recovery, which knows how
/// far the file was synced, may take that for a torn write.
pub(crate) struct Scanner<'a> {
    window: Window<'a>,
    /// Where the next batch starts.
    pub position: u64,
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(file: &'a File, position: u64, end: u64, step: usize) -> Scanner<'a> {
        Scanner { window: Window::new(file, end, step), position }
    }

    /// The next batch's header, without moving on.
    pub(crate) fn peek(&mut self) -> Result<Option<BatchHeader>, Fault> {
        let (file, position, end) = (self.window.file, self.position, self.window.end);
        if position == end {
            return Ok(None);
        }
        let cut_short = || Fault::damage(&file.path, position, "the file ends inside a batch");
        let head = self.window.get(position, HEADER_BYTES)?.ok_or_else(cut_short)?;
        let header =
            BatchHeader::parse(head).map_err(|cause| Fault::damage(&file.path, position, cause))?;
        if position + header.size as u64 > end {
            return Err(cut_short());
        }
        Ok(Some(header))
    }

    pub(crate) fn end(&self) -> u64 {
        self.window.end
    }

    /// The next batch, which must be sound and must follow on from `extent`. The checksum does not
    /// cover the base offset.
    pub(crate) fn next_in(&mut self, extent: &Extent) -> Result<Option<BatchView<'_>>, Fault> {
        let (file, position) = (self.window.file, self.position);
        let Some(batch) = self.next_batch()? else { return Ok(None) };
        let header = batch.header();
        let (base, end) = (header.base_offset, extent.end);
        if base < end || header.last_offset() < base || !extent.can_name(header.last_offset()) {
            let cause = format!("a batch at offset {base} cannot follow offset {end} here");
            return Err(Fault::damage(&file.path, position, cause));
        }
        Ok(Some(batch))
    }

    pub(crate) fn skip(&mut self, header: &BatchHeader) {
        self.position += header.size as u64;
    }

    /// The next batch, with its checksum verified.
    pub(crate) fn next_batch(&mut self) -> Result<Option<BatchView<'_>>, Fault> {
        let Some(header) = self.peek()? else { return Ok(None) };
        let (file, position) = (self.window.file, self.position);
        self.skip(&header);
        let bytes = self.window.get(position, header.size)?.expect("peek saw that it fits");
        BatchView::parse(bytes)
            .and_then(|batch| batch.verify_checksum().map(|()| Some(batch)))
            .map_err(|cause| Fault::damage(&file.path, position, cause))
    }
}
