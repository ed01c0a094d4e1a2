//! Brings a log's files up to its state in memory. All of it runs under the log's `io` lock, and
//! each step can be repeated after a passing fault.

use std::io::ErrorKind;
use std::mem;
use std::path::Path;
use std::sync::Arc;

use klamm_wire::{Offset, Timestamp};

use super::append::WRITEBACK_BYTES;
use super::{Label, Log, Status};
use crate::dir::OpenFile;
use crate::disk::{OpenMode, SyncSet};
use crate::error::{Fault, StorageError};
use crate::names::{LABEL, Part};

/// How many stored batches stay findable without the index, in a log too slow to fill its tail.
const RECENT_BATCHES_KEPT: usize = 8;

impl Log {
    pub(crate) fn tail_footprint(&self) -> u64 {
        self.state().tail_footprint()
    }

    pub(crate) fn ask_for_tending(&self) {
        self.request_tending(&mut self.state());
    }

    /// Maintenance's answer to a request. After an error the log still counts as listed.
    pub(crate) fn tend(&self) -> Result<(), StorageError> {
        let _io = self.lock_io()?;
        let mut state = self.state();
        state.listed.tending = false;
        if matches!(state.status, Status::Deleted) || state.segments.is_empty() {
            return Ok(());
        }
        drop(state);
        self.store().and_then(|()| self.start_writeback()).map_err(|fault| {
            self.state().listed.tending = true;
            self.dir().judge(fault)
        })
    }

    /// Puts all that has been appended so far in segment files.
    pub(super) fn store(&self) -> Result<(), Fault> {
        let mut state = self.state();
        if state.segments.is_empty() {
            let end = state.end;
            state.roll(self.dir(), end, Timestamp::NONE);
        }
        let count = state.segments.len();
        drop(state);
        self.store_segments(count)
    }

    /// Gives the first `count` segments their files, and stores their tails.
    pub(super) fn store_segments(&self, count: usize) -> Result<(), Fault> {
        self.dir().check_sound()?;
        if self.state().on_disk == 0 {
            self.make_first_file()?;
        }
        loop {
            let last = self.state().on_disk - 1;
            self.store_tail(last)?;
            if last + 1 >= count {
                return Ok(());
            }
            self.finish_roll(last)?;
        }
    }

    /// Syncs nothing: the journal vouches for the log until a sync or a checkpoint covers these.
    fn make_first_file(&self) -> Result<(), Fault> {
        let fs = &self.dir().fs;
        let state = self.state();
        let (home, labelled, base) = (state.home.clone(), state.labelled, state.segments[0].base());
        let label = Label { id: state.id, partition: self.partition(), topic: self.topic().into() };
        drop(state);
        let home = match home {
            Some(home) => home,
            None => self.make_home(&label)?,
        };
        if !labelled {
            fs.write(home.join(LABEL), label.encode().as_bytes())?;
            self.state().labelled = true;
        }
        let file = fs.open(Part::Log.path(&home, base), OpenMode::Truncate)?;
        let file = self.dir().keep_open(file);
        let mut state = self.state();
        state.segments[0].file = Arc::downgrade(&file);
        (state.on_disk, state.home_is_synced) = (1, false);
        Ok(())
    }

    /// The usual name can be taken by a log of an earlier topic that nobody has deleted, or by one
    /// that differs in letter case.
    fn make_home(&self, label: &Label) -> Result<Arc<Path>, Fault> {
        let dir = self.dir();
        let [usual, unique] = label.directories().map(|name| dir.root.join(name));
        let home: Arc<Path> = match dir.fs.create_dir(&usual) {
            Ok(()) => usual.into(),
            Err(fault)
                if fault.is(ErrorKind::AlreadyExists) || fault.is(ErrorKind::InvalidFilename) =>
            {
                dir.fs.create_dir(&unique)?;
                unique.into()
            }
            Err(fault) => return Err(fault),
        };
        self.state().home = Some(home.clone());
        Ok(home)
    }

    fn store_tail(&self, index: usize) -> Result<(), Fault> {
        let dir = self.dir();
        let state = self.state();
        let (base, is_empty) =
            (state.segments[index].base(), state.segments[index].tail_len() == 0);
        drop(state);
        if is_empty {
            return Ok(());
        }
        let file = self.open_segment(base)?;

        let mut state = self.state();
        let position = state.segments[index].stored();
        let chunks = state.change_tail(dir, index, |tail| tail.share());
        state.storing = true;
        drop(state);
        let outcome = file.write_at(chunks.iter().map(|chunk| &chunk[..]), position);

        let mut state = self.state();
        state.storing = false;
        outcome?;
        state.change_tail(dir, index, |tail| tail.drop_shared(&chunks));
        state.grown_on_disk = true;
        let segment = &mut state.segments[index];
        let (extent, stored) = (segment.extent, segment.stored());
        segment.live().recent.trim(&extent, stored, RECENT_BATCHES_KEPT);
        dir.budget.add_unsynced(stored - position);
        Ok(())
    }

    /// Seals the segment at `old`, whose tail is stored, and makes the next one's file. The first
    /// is wholly durable before the second exists, so recovery need check only a log's last.
    fn finish_roll(&self, old: usize) -> Result<(), Fault> {
        let (dir, mut files) = (self.dir(), SyncSet::default());
        let mut state = self.state();
        let (home, extent) = (state.home(), state.segments[old].extent);
        let entries = state.segments[old].live().unindexed.clone();
        let base = state.segments[old + 1].base();
        let snapshot = state.segments[old + 1].live().opening_snapshot.clone();
        self.add_last_file(&state, &mut files);
        drop(state);

        for index in entries.store(&dir.fs, &home, &extent)? {
            files.add_file(index.path);
        }
        let snapshot = snapshot.expect("a segment that follows another opens with a snapshot");
        files.add_file(dir.fs.write(Part::Snapshot.path(&home, base), &snapshot)?.path);
        files.add_directory(&home);
        dir.sync_files(&files)?;

        let file = dir.fs.open(Part::Log.path(&home, base), OpenMode::Truncate)?;
        let mut name = SyncSet::default();
        name.add_directory(&home);
        dir.sync_files(&name)?;

        let file = dir.keep_open(file);
        let mut state = self.state();
        state.segments[old].live = None;
        state.segments[old + 1].live().opening_snapshot = None;
        state.segments[old + 1].file = Arc::downgrade(&file);
        (state.on_disk, state.home_is_synced) = (old + 2, true);
        let outdated = mem::take(&mut state.snapshots);
        drop(state);
        for offset in outdated.into_iter().filter(|&offset| offset != base) {
            dir.fs.remove(&Part::Snapshot.path(&home, offset))?;
        }
        Ok(())
    }

    fn start_writeback(&self) -> Result<(), Fault> {
        let mut state = self.state();
        let last = state.on_disk - 1;
        let segment = &mut state.segments[last];
        let (base, stored) = (segment.base(), segment.stored());
        let Some(live) = segment.live.as_mut() else { return Ok(()) };
        if stored - live.written_back < WRITEBACK_BYTES {
            return Ok(());
        }
        // The last page is left out, since the next append would have to wait for it.
        let end = (stored - 1) & !0xffff;
        let range = mem::replace(&mut live.written_back, end)..end;
        drop(state);
        self.open_segment(base)?.raw.start_writeback(range);
        Ok(())
    }

    /// The file of the segment that starts at `base`. The caller holds `io` or `files`.
    pub(super) fn open_segment(&self, base: Offset) -> Result<Arc<OpenFile>, Fault> {
        let state = self.state();
        let (index, home) = (state.index_of(base), state.home());
        if let Some(file) = OpenFile::get(&state.segments[index].file) {
            return Ok(file);
        }
        drop(state);
        let file = self.dir().fs.open(Part::Log.path(&home, base), OpenMode::Existing)?;
        let mut state = self.state();
        let slot = &mut state.segments[index].file;
        let file = OpenFile::get(slot).unwrap_or_else(|| self.dir().keep_open(file));
        *slot = Arc::downgrade(&file);
        Ok(file)
    }
}
