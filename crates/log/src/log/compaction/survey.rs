//! A round's first pass, which finds the last committed record of each key.

use std::ops::Range;

use klamm_records::{BatchView, CorruptBatch};
use klamm_wire::Offset;

use super::offset_map::{Full, OffsetMap};
use super::round::{Interrupted, Round, Source};
use crate::disk::Window;
use crate::error::Fault;
use crate::segment::{OffsetEntry, Scanner};

impl Round<'_> {
    /// Maps the records in `dirty` until `map` is full, and gives the offset that it got to.
    pub(super) fn survey(
        &mut self,
        sources: &mut [Source],
        dirty: Range<Offset>,
        map: &mut OffsetMap,
    ) -> Result<Offset, Interrupted> {
        let (mut unmapped, mut has_transactions) = (None, false);
        for source in sources.iter_mut().filter(|it| it.end > dirty.start && !dirty.is_empty()) {
            let file = self.open(source)?;
            let mut scanner = Scanner::new(&file, 0, source.size, Window::BULK);
            if source.base < dirty.start {
                let _files = self.log.0.files.read();
                self.find(std::slice::from_ref(source))?;
                let is_clean = |entry: OffsetEntry| entry.last_offset < dirty.start;
                self.log.skip_by_index(&mut scanner, source.base, is_clean)?;
            }
            while unmapped.is_none() {
                let position = scanner.position;
                let Some(batch) = scanner.next_batch()? else { break };
                let header = batch.header();
                self.pace(header.size)?;
                has_transactions |= header.attributes.is_transactional();
                // A marker's key is no user's, and an aborted record supersedes nothing.
                if header.attributes.is_control() {
                    source.has_markers = true;
                } else if self.aborts.find(header)?.is_none() {
                    unmapped = map_batch(map, &batch, dirty.start)
                        .map_err(|cause| Fault::damage(&file.path, position, cause))?;
                }
            }
            if unmapped.is_some() {
                break;
            }
        }
        // The round acts on markers that may lie in the last segment, and must outlast a power cut.
        if has_transactions {
            self.log.dir().sync_log(self.log)?;
        }
        Ok(unmapped.or_else(|| map.flush().err()).map_or(dirty.end, |Full(offset)| offset))
    }
}

fn map_batch(
    map: &mut OffsetMap,
    batch: &BatchView<'_>,
    from: Offset,
) -> Result<Option<Full>, CorruptBatch> {
    let mut records = batch.records();
    while let Some(record) = records.next_record()? {
        if let Some(key) = record.key.filter(|_| record.offset >= from)
            && let Err(full) = map.insert(key, record.offset)
        {
            return Ok(Some(full));
        }
    }
    Ok(None)
}
