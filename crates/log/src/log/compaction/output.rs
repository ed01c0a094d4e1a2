//! The segment that will replace a group of others. It has no file for as long as it is the same
//! as the first of them, so a segment that needs no change costs no write and no space.

use klamm_records::BatchView;

use super::round::{Interrupted, Round, Source};
use crate::Aborted;
use crate::disk::{File, Window};
use crate::log::Origin;
use crate::segment::{Entries, Extent};

pub(super) struct Output {
    first: Source,
    pub extent: Extent,
    pub entries: Entries,
    file: Option<File>,
    /// How many bytes the file has.
    written: u64,
    buffer: Vec<u8>,
}

impl Output {
    pub(super) fn new(first: Source) -> Output {
        let (extent, entries) = (Extent::empty(first.base), Entries::default());
        Output { first, extent, entries, file: None, written: 0, buffer: Vec::new() }
    }

    pub(super) fn has_diverged(&self) -> bool {
        self.file.is_some()
    }

    /// To be called before it first differs from its first source. Catches up on what came before.
    pub(super) fn diverge(&mut self, round: &mut Round<'_>) -> Result<(), Interrupted> {
        if self.has_diverged() {
            return Ok(());
        }
        self.file = Some(round.create_output(&self.first)?);
        let source = round.open(&self.first)?;
        while self.written < self.extent.size {
            self.buffer.resize((self.extent.size - self.written).min(Window::BULK as u64) as _, 0);
            source.read_at(&mut self.buffer, self.written)?;
            round.pace(self.buffer.len())?;
            self.flush(round)?;
        }
        Ok(())
    }

    /// Adds a batch, and if it is an abort marker, the transaction that it ends.
    pub(super) fn push(
        &mut self,
        round: &mut Round<'_>,
        batch: BatchView<'_>,
        ended: Option<Aborted>,
    ) -> Result<(), Interrupted> {
        self.extent.add(batch.header(), round.config.index_interval_bytes, &mut self.entries);
        if let Some(aborted) = ended {
            self.extent.add_abort(aborted, &mut self.entries);
        }
        if self.has_diverged() {
            batch.slices().iter().for_each(|slice| self.buffer.extend_from_slice(slice));
        }
        if self.buffer.len() >= Window::BULK { self.flush(round) } else { Ok(()) }
    }

    /// The synced file, unless the first source can stay as it is.
    pub(super) fn finish(&mut self, round: &mut Round<'_>) -> Result<Option<File>, Interrupted> {
        self.flush(round)?;
        self.extent.index_max_timestamp(&mut self.entries);
        self.file.as_ref().map(File::sync).transpose()?;
        Ok(self.file.take())
    }

    fn flush(&mut self, round: &mut Round<'_>) -> Result<(), Interrupted> {
        let Some(file) = self.file.as_ref().filter(|_| !self.buffer.is_empty()) else {
            return Ok(());
        };
        let len = self.buffer.len();
        // Compaction frees space, so it may borrow from the reserve.
        round.log.dir().claim_space(len as u64, Origin::Coordinator, round.now.monotonic)?;
        file.write_at([&self.buffer[..]], self.written)?;
        file.raw.start_writeback(self.written..self.written + len as u64);
        self.written += len as u64;
        self.buffer.clear();
        round.pace(len)
    }
}
