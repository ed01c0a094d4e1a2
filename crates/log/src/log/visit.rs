//! One log's part in a checkpoint.

use klamm_wire::{Offset, Timestamp};

use super::{Log, LogToken, State, Status};
use crate::dir::Checkpointed;
use crate::disk::SyncSet;
use crate::error::{Fault, StorageError};
use crate::names::{LogId, Part};
use crate::segment::{Entries, Extent};

/// A snapshot is written with any new index entry, or after this many bytes without one. For less,
/// reading the batches again costs recovery no more than reading a snapshot would.
const SNAPSHOT_BYTES: u64 = 16 * 1024;
/// How many stored batches of a log that is in use stay findable without the index.
const RECENT_BATCHES_KEPT: usize = 64;

/// What a checkpoint may say of a log, once the files that the visit named are synced.
#[derive(Clone, Copy)]
pub(crate) struct Visit {
    id: LogId,
    generation: u32,
    end: Offset,
}

impl Log {
    pub(crate) fn has_grown_on_disk(&self) -> bool {
        self.state().grown_on_disk
    }

    /// Stores the log up to its present end, and adds to `files` what must then be synced.
    pub(crate) fn visit(&self, files: &mut SyncSet) -> Result<Option<Visit>, StorageError> {
        let io = self.lock_io();
        let mut state = self.state();
        state.listed.changed = false;
        self.dir().budget.remove_changed_log();
        let _io = io?;
        if matches!(state.status, Status::Deleted) {
            return Ok(None);
        }
        if state.segments.is_empty() {
            let end = state.end;
            state.roll(self.dir(), end, Timestamp::NONE);
        }
        let visit = Visit { id: state.id, generation: state.generation, end: state.end };
        let (count, bytes) = (state.segments.len(), state.bytes_since_snapshot);
        let last = &state.segments[count - 1];
        let extent = last.extent;
        let entries = last.live.as_ref().map(|live| live.unindexed.clone()).unwrap_or_default();
        let snapshot = (!entries.is_empty() || bytes >= SNAPSHOT_BYTES)
            .then(|| state.derived.snapshot(&extent));
        drop(state);

        let stored = self.store_segments(count).and_then(|()| match snapshot {
            Some(snapshot) => self.store_snapshot(&extent, &entries, &snapshot, bytes),
            None => Ok(()),
        });
        stored.map_err(|fault| self.dir().judge(fault))?;
        let mut state = self.state();
        // Anything appended since this visit began has listed the log again.
        state.grown_on_disk &= state.listed.changed;
        self.add_unsealed_files(&state, files);
        Ok(Some(visit))
    }

    fn store_snapshot(
        &self,
        extent: &Extent,
        entries: &Entries,
        snapshot: &[u8],
        bytes_covered: u64,
    ) -> Result<(), Fault> {
        let (fs, home) = (&self.dir().fs, self.state().home());
        if !entries.is_empty() {
            entries.store_unsealed(fs, &home, extent)?;
        }
        fs.write(Part::Snapshot.path(&home, extent.end), snapshot)?;

        let mut state = self.state();
        let index = state.on_disk - 1;
        state.segments[index].live().unindexed.drop_stored(entries);
        state.bytes_since_snapshot = state.bytes_since_snapshot.saturating_sub(bytes_covered);
        // Recovery needs the newest that a checkpoint covers, until one covers this.
        let covered = state.snapshots.partition_point(|&offset| Some(offset) <= state.checkpointed);
        let outdated: Vec<_> = state.snapshots.drain(..covered.saturating_sub(1)).collect();
        if state.snapshots.last() != Some(&extent.end) {
            state.snapshots.push(extent.end);
        }
        drop(state);
        outdated.into_iter().try_for_each(|offset| fs.remove(&Part::Snapshot.path(&home, offset)))
    }

    /// Adds every file of the last segment that is on the disk, and the directory.
    pub(super) fn add_unsealed_files(&self, state: &State, files: &mut SyncSet) {
        let (home, extent) = (state.home(), &state.segments[state.on_disk - 1].extent);
        self.add_last_file(state, files);
        files.add_directory(&home);
        if let Some(&offset) = state.snapshots.last() {
            files.add_file(Part::Snapshot.path(&home, offset));
            files.add_file(Part::OffsetIndex.path(&home, extent.base));
            files.add_file(Part::TimeIndex.path(&home, extent.base));
            if extent.abort_entries > 0 {
                files.add_file(Part::TransactionIndex.path(&home, extent.base));
            }
        }
    }

    /// The visit's files are synced. Gives the log's token if that is progress.
    pub(crate) fn confirm_visit(&self, visit: Visit) -> Option<LogToken> {
        let mut state = self.state();
        if state.id != visit.id {
            return None;
        }
        state.home_is_synced = true;
        if state.generation != visit.generation {
            // It was truncated meanwhile, but its start must still outlive the journal.
            state.checkpointed.get_or_insert_default();
            return None;
        }
        state.checkpointed = Some(visit.end);
        let shown = state.progress.shown();
        state.progress.synced = state.progress.synced.max(visit.end.min(state.progress.written));
        (state.progress.shown() > shown).then(|| self.token())
    }

    pub(crate) fn cancel_visit(&self) {
        let mut state = self.state();
        if state.declared && !matches!(state.status, Status::Deleted) {
            state.grown_on_disk = true;
            self.note_change(&mut state);
        }
    }

    pub(crate) fn checkpoint_entry(&self) -> Option<Checkpointed> {
        let state = self.state();
        let synced_to = state.checkpointed.filter(|_| !matches!(state.status, Status::Deleted))?;
        Some(Checkpointed {
            id: state.id,
            partition: self.partition(),
            topic: self.topic().into(),
            home: state.home.as_ref()?.file_name()?.to_string_lossy().into_owned(),
            start: state.start,
            synced_to,
            high_watermark: self.noted_high_watermark().min(synced_to),
            cleaned: state.cleaning.cleaned.up_to(synced_to),
            moved_in: state.moved_in,
        })
    }

    /// Frees the buffers of a log that has not changed since its last visit, and trims the others'.
    pub(crate) fn cool(&self) {
        let _io = self.0.io.lock();
        let mut state = self.state();
        let is_idle = !state.listed.changed && state.on_disk == state.segments.len();
        let Some(segment) = state.segments.last_mut() else { return };
        let (extent, stored) = (segment.extent, segment.stored());
        let Some(live) = &mut segment.live else { return };
        if is_idle && live.tail.footprint() == 0 && live.unindexed.is_empty() {
            segment.live = None;
        } else {
            live.recent.trim(&extent, stored, RECENT_BATCHES_KEPT);
        }
    }
}
