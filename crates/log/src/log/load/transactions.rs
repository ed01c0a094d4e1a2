//! The part of loading that concerns transactions: the sealed segments' lists of aborts, and the
//! open transactions in a snapshot that compaction has overtaken.

use klamm_wire::Offset;

use super::Loader;
use crate::disk::Window;
use crate::error::Fault;
use crate::producers::awaits_marker;
use crate::segment::{Aborted, Entries, IndexEntry, Scanner, Segment};
use crate::snapshot::{Derived, Snapshot};

impl Loader<'_> {
    /// Counts the aborts of each sealed segment, and rebuilds the indexes that are unusable.
    pub(super) fn load_aborts(&self, sealed: &mut [Segment]) -> Result<(), Fault> {
        // What follows from the segments before the one at `reached`.
        let (mut derived, mut reached) = (Derived::default(), 0);
        for index in 0..sealed.len() {
            let extent = &mut sealed[index].extent;
            if let Some((count, last)) = self.last_entry::<Aborted>(extent.base)?
                && last.is_none_or(|last| last.makes_sense(extent.base, extent.end))
            {
                extent.abort_entries = count;
                extent.last_abort = last.map(|last| last.last_offset);
                continue;
            }
            for nearer in (reached..=index).rev() {
                if let Some(snapshot) = self.snapshot_at(sealed[nearer].base())? {
                    (derived, reached) = (snapshot.derived, nearer);
                    break;
                }
            }
            for segment in &sealed[reached..index] {
                self.replay(segment, &mut derived)?;
            }
            let aborts = self.replay(&sealed[index], &mut derived)?;
            reached = index + 1;

            let (extent, mut entries) = (&mut sealed[index].extent, Entries::default());
            aborts.into_iter().for_each(|aborted| extent.add_abort(aborted, &mut entries));
            let path = Aborted::PART.path(self.home, extent.base);
            tracing::info!("rebuilt {path:?}");
            self.fs.replace(&path, &entries.aborts)?;
        }
        Ok(())
    }

    /// Compaction removes a marker once its transaction has no record left that awaits it. An earlier snapshot may
    /// still call that transaction open, and reading on from there would never end it.
    pub(super) fn forget_vanished_transactions(
        &self,
        snapshot: &mut Snapshot,
    ) -> Result<(), Fault> {
        let mut unseen = snapshot.derived.producers.open_transactions();
        let Some(&earliest) = unseen.values().min() else { return Ok(()) };
        if !self.has_gap_after(snapshot)? {
            return Ok(());
        }
        let first = self.bases.partition_point(|&base| base <= earliest).saturating_sub(1);
        for &base in self.bases[first..].iter().take_while(|&&base| base < snapshot.extent.end) {
            let file = self.open(base)?;
            let is_cut_short = base == snapshot.extent.base;
            let size = if is_cut_short { snapshot.extent.size } else { file.stat()?.len };
            let mut scanner = Scanner::new(&file, 0, size, Window::BULK);
            while let Some(header) = scanner.peek()?.filter(|_| !unseen.is_empty()) {
                scanner.skip(&header);
                if let Some(producer) = header.producer_id.filter(|_| awaits_marker(&header))
                    && unseen.get(&producer).is_some_and(|&first| first <= header.base_offset)
                {
                    unseen.remove(&producer);
                }
            }
        }
        unseen.into_keys().for_each(|id| snapshot.derived.producers.forget_transaction(id));
        Ok(())
    }

    fn has_gap_after(&self, snapshot: &Snapshot) -> Result<bool, Fault> {
        let (mut next, mut position): (Offset, _) = (snapshot.extent.end, snapshot.extent.size);
        for &base in self.bases.iter().filter(|&&base| base >= snapshot.extent.base) {
            if base > next {
                return Ok(true);
            }
            let file = self.open(base)?;
            let mut scanner = Scanner::new(&file, position, file.stat()?.len, Window::BULK);
            loop {
                match scanner.next_batch() {
                    Ok(Some(batch)) if batch.header().base_offset > next => return Ok(true),
                    Ok(Some(batch)) => next = batch.header().next_offset(),
                    // What damage means is decided when the batches are replayed.
                    Ok(None) | Err(Fault::Damage { .. }) => break,
                    Err(fault) => return Err(fault),
                }
            }
            position = 0;
        }
        Ok(false)
    }
}
