//! The two passes of a round: map the keys, then copy what stays.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use klamm_records::{BatchHeader, BatchView, CorruptBatch, Retained};
use klamm_wire::{Now, Offset, Timestamp};

use super::{Compacted, OffsetMap};
use crate::config::LogConfig;
use crate::dir::OpenFile;
use crate::disk::{File, Window};
use crate::error::Fault;
use crate::log::{Log, Origin};
use crate::segment::{Entries, Extent, Scanner, Segment};

/// A sealed segment, as it was when the round began.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub base: Offset,
    /// The next segment's base.
    pub end: Offset,
    pub size: u64,
}

impl Source {
    pub(super) fn of(segment: &Segment, end: Offset) -> Source {
        Source { base: segment.base(), end, size: segment.extent.size }
    }
}

pub(super) enum Interrupted {
    /// By the caller, or because the log changed under the round.
    Stopped,
    Failed(Fault),
}

impl<E: Into<Fault>> From<E> for Interrupted {
    fn from(fault: E) -> Interrupted {
        Interrupted::Failed(fault.into())
    }
}

pub(super) struct Round<'a> {
    pub log: &'a Log,
    pub generation: u32,
    pub config: Arc<LogConfig>,
    /// Batches that stay even when empty, since they hold a producer's sequence number.
    pub last_batches: BTreeSet<Offset>,
    pub map: OffsetMap,
    /// The map has every dirty record below this, and the round touches no other.
    pub mapped_to: Offset,
    pub tombstones_due: Option<Timestamp>,
    pub now: Now,
    pub pace: &'a mut dyn FnMut(usize) -> ControlFlow<()>,
    pub unpaced_bytes: usize,
    pub done: Compacted,
}

/// The segment that will replace a group of others.
pub(super) struct Output {
    pub file: File,
    pub extent: Extent,
    pub entries: Entries,
    buffer: Vec<u8>,
    /// Whether it differs from its sources joined together.
    changed: bool,
}

impl Round<'_> {
    pub(super) fn run(&mut self, sources: &[Source]) -> Result<(), Interrupted> {
        self.map_keys(sources)?;
        let mut rest = &sources[..sources.partition_point(|source| source.base < self.mapped_to)];
        while let Some(first) = rest.first() {
            let (extent, mut size) = (Extent::empty(first.base), first.size);
            let joining = rest[1..].iter().take_while(|source| {
                size += source.size;
                size <= self.config.segment_bytes_max() && extent.can_name(source.end)
            });
            let group;
            (group, rest) = rest.split_at(1 + joining.count());
            let outcome = self.rewrite(group);
            let tidied = self.remove_output();
            outcome.and(tidied)?;
        }
        Ok(())
    }

    fn map_keys(&mut self, sources: &[Source]) -> Result<(), Interrupted> {
        let dirty_from = self.done.cleaned_to;
        for source in sources.iter().filter(|source| source.end > dirty_from) {
            let file = self.open(source)?;
            let mut scanner = Scanner::new(&file, 0, source.size, Window::BULK);
            loop {
                let position = scanner.position;
                let Some(batch) = scanner.next_batch()? else { break };
                self.pace(batch.header())?;
                let unmapped = self.map_batch(&batch, dirty_from);
                if let Some(offset) =
                    unmapped.map_err(|e| Fault::damage(&file.path, position, e))?
                {
                    self.mapped_to = offset;
                    return Ok(());
                }
            }
        }
        self.mapped_to = sources.last().map_or(Offset(0), |source| source.end);
        Ok(())
    }

    /// Gives the offset of the first record that the map has no room for.
    fn map_batch(
        &mut self,
        batch: &BatchView<'_>,
        from: Offset,
    ) -> Result<Option<Offset>, CorruptBatch> {
        if batch.header().last_offset() < from || is_exempt(batch.header()) {
            return Ok(None);
        }
        let mut records = batch.records();
        while let Some(record) = records.next_record()? {
            if let Some(key) = record.key.filter(|_| record.offset >= from)
                && !self.map.insert(key, record.offset)
            {
                return Ok(Some(record.offset));
            }
        }
        Ok(None)
    }

    fn rewrite(&mut self, group: &[Source]) -> Result<(), Interrupted> {
        let mut output = Output {
            file: self.create_output(&group[0])?,
            extent: Extent::empty(group[0].base),
            entries: Entries::default(),
            buffer: Vec::new(),
            changed: group.len() > 1,
        };
        for source in group {
            let mut aborts = self.log.aborted_between(source.base, source.end)?;
            aborts.retain(|aborted| aborted.last_offset < source.end);
            aborts.sort_unstable_by_key(|aborted| aborted.last_offset);
            aborts.into_iter().for_each(|it| output.extent.add_abort(it, &mut output.entries));
            let file = self.open(source)?;
            let mut scanner = Scanner::new(&file, 0, source.size, Window::BULK);
            loop {
                let position = scanner.position;
                let Some(batch) = scanner.next_batch()? else { break };
                let header = batch.header();
                self.pace(header)?;
                // A consumer needs the round's last batch to get past the offsets before it.
                let must_stay = header.next_offset() >= self.mapped_to
                    || self.last_batches.contains(&header.base_offset);
                match self.filter(&batch).map_err(|e| Fault::damage(&file.path, position, e))? {
                    Retained::Unchanged => self.copy(&mut output, batch)?,
                    Retained::Empty(_) if !must_stay => output.changed = true,
                    Retained::Empty(new) | Retained::Rebuilt(new) => {
                        output.changed |= new.header() != header;
                        self.copy(&mut output, new.view())?;
                    }
                }
            }
        }
        if output.changed {
            self.flush(&mut output)?;
            output.extent.index_max_timestamp(&mut output.entries);
            output.file.sync()?;
            self.swap_in(group, &output)?;
            self.done.bytes_before += group.iter().map(|source| source.size).sum::<u64>();
            self.done.bytes_after += output.extent.size;
        }
        Ok(())
    }

    fn filter(&mut self, batch: &BatchView<'_>) -> Result<Retained, CorruptBatch> {
        let header = batch.header();
        if header.base_offset >= self.mapped_to || is_exempt(header) {
            return Ok(Retained::Unchanged);
        }
        // A tombstone's time starts only once all that it deletes is gone.
        let new_horizon = (header.next_offset() <= self.mapped_to)
            .then(|| self.now.wall.plus_millis(self.config.delete_retention_ms));
        let tombstones_expired = header.delete_horizon().is_some_and(|at| at <= self.now.wall);
        let mut keeps_tombstone = false;
        let retained = batch.retain(new_horizon, |record| {
            if record.offset >= self.mapped_to {
                return true;
            }
            let is_last = |key| self.map.get(key).is_none_or(|last| last <= record.offset);
            let stays =
                record.key.is_some_and(is_last) && (record.value.is_some() || !tombstones_expired);
            keeps_tombstone |= stays && record.value.is_none();
            stays
        })?;
        if keeps_tombstone {
            let horizon = header.delete_horizon().or(new_horizon);
            self.tombstones_due = self.tombstones_due.into_iter().chain(horizon).min();
        }
        Ok(retained)
    }

    fn copy(&self, output: &mut Output, batch: BatchView<'_>) -> Result<(), Fault> {
        output.extent.add(batch.header(), self.config.index_interval_bytes, &mut output.entries);
        batch.slices().iter().for_each(|slice| output.buffer.extend_from_slice(slice));
        if output.buffer.len() >= Window::BULK { self.flush(output) } else { Ok(()) }
    }

    fn flush(&self, output: &mut Output) -> Result<(), Fault> {
        let (len, end) = (output.buffer.len() as u64, output.extent.size);
        // Compaction frees space, so it may borrow from the reserve.
        self.log.dir().claim_space(len, Origin::Coordinator, self.now.monotonic)?;
        output.file.write_at([&output.buffer[..]], end - len)?;
        output.file.raw.start_writeback(end - len..end);
        output.buffer.clear();
        Ok(())
    }

    fn open(&self, source: &Source) -> Result<Arc<OpenFile>, Interrupted> {
        let _files = self.log.0.files.read();
        self.find(std::slice::from_ref(source))?;
        Ok(self.log.open_segment(source.base)?)
    }

    fn pace(&mut self, header: &BatchHeader) -> Result<(), Interrupted> {
        self.unpaced_bytes += header.size;
        if self.unpaced_bytes >= Window::BULK
            && (self.pace)(std::mem::take(&mut self.unpaced_bytes)).is_break()
        {
            return Err(Interrupted::Stopped);
        }
        Ok(())
    }
}

/// Whether a transaction's record counts depends on its marker, and a marker's key is no user's.
/// Such batches are neither mapped nor changed.
fn is_exempt(header: &BatchHeader) -> bool {
    header.attributes.is_transactional() || header.attributes.is_control()
}
