//! Opening a directory: the checkpoint, then the segments, then the journal on top of them.
//!
//! Each step can be repeated, so recovery may itself be interrupted. It ends by syncing all that
//! it found, because after a mere kill that may be in the page cache only.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use klamm_records::BatchView;
use klamm_wire::{BrokerEpoch, Now, Offset};

use super::checkpoint_file::CheckpointFile;
use super::discovery::discover;
use super::readers::read_each;
use super::{Checkpointed, Directory};
use crate::config::DataDirConfig;
use crate::disk::{Fs, OpenMode, SyncSet};
use crate::error::{Fault, OpenError};
use crate::journal::{Entry, Replay};
use crate::log::{Found, Label, Log, Replayed};
use crate::names::{self, JOURNAL, LogId};

pub(super) struct Recovery {
    checkpointed: Vec<Checkpointed>,
    closed_in: Option<BrokerEpoch>,
    replay: Replay,
    history: History,
}

/// What the journal says, apart from batches.
#[derive(Default)]
struct History {
    /// With the offset at which each began.
    declared: BTreeMap<LogId, (Label, Offset)>,
    deleted: BTreeSet<LogId>,
    starts: BTreeMap<LogId, Offset>,
    all_cleaned_to: BTreeMap<LogId, Offset>,
    /// The position of each void entry, and its offset.
    voids: BTreeMap<LogId, Vec<(u64, Offset)>>,
}

impl History {
    fn note(&mut self, position: u64, entry: Entry<'_>) {
        match entry {
            Entry::Declare { log, replaces, partition, topic, start } => {
                let label = Label { id: log, partition, topic: topic.into() };
                self.declared.insert(log, (label, start));
                self.starts.insert(log, start);
                self.deleted.extend(replaces);
            }
            Entry::Start { log, start } => drop(self.starts.insert(log, start)),
            Entry::Void { log, from } => {
                self.voids.entry(log).or_default().push((position, from));
                self.all_cleaned_to.entry(log).and_modify(|offset| *offset = from.min(*offset));
            }
            Entry::AllCleaned { log, offset } => drop(self.all_cleaned_to.insert(log, offset)),
            Entry::Delete { log } => drop(self.deleted.insert(log)),
            Entry::Mark { .. } | Entry::Batch { .. } => {}
        }
    }

    fn is_void(&self, log: LogId, position: u64, last_offset: Offset) -> bool {
        let voids = self.voids.get(&log).map_or(&[][..], Vec::as_slice);
        voids.iter().any(|&(at, from)| at > position && last_offset >= from)
    }
}

impl Recovery {
    pub(super) fn survey(fs: &Fs, root: &Path) -> Result<Recovery, OpenError> {
        let checkpoint = CheckpointFile::read(fs, root)?;
        fs.ensure_dir(&root.join(JOURNAL))?;
        // The checkpoint that was just read must be the one that a power cut would leave.
        fs.sync_dir(root)?;
        let mut history = History::default();
        let from = checkpoint.as_ref().map(|checkpoint| checkpoint.replay_from);
        let replay =
            Replay::survey(fs, root, from, |position, entry| history.note(position, entry));
        let replay = replay.map_err(|fault| match fault {
            Fault::Damage { .. } => OpenError::Unusable(format!(
                "{fault}. `klamm log salvage {root:?}` keeps the entries that are intact"
            )),
            other => other.into(),
        })?;
        let closed_in = checkpoint.as_ref().and_then(|checkpoint| checkpoint.closed_in);
        let checkpointed = checkpoint.map(|checkpoint| checkpoint.logs).unwrap_or_default();
        Ok(Recovery { checkpointed, closed_in, replay, history })
    }

    /// Opens the journal, which from now on shows that the directory was not stopped cleanly.
    pub(super) fn directory(
        &self,
        fs: &Fs,
        root: &Path,
        mut config: DataDirConfig,
        now: Now,
    ) -> Result<Directory, Fault> {
        let journal = self.replay.resume(fs, root)?;
        // Log ids must not repeat, even if a caller gives the same seed twice.
        config.seed ^= journal.position().rotate_left(32) ^ now.wall.0 as u64;
        Ok(Directory::new(fs.clone(), root, config, journal, self.replay.first))
    }

    /// Gives the broker epoch of the last stop, if that was clean and no log has lost anything.
    pub(super) fn restore_logs(
        self,
        dir: &Arc<Directory>,
        threads: usize,
        now: Now,
    ) -> Result<Option<BrokerEpoch>, Fault> {
        let mut files = SyncSet::default();
        files.add_directory(&dir.root);
        let recover = |found: Found| Ok((found.label.id, Log::recover(dir, found, now.wall)?));
        let logs = BTreeMap::from_iter(read_each(self.gather(dir, threads)?, threads, recover)?);
        self.replay_batches(dir, &logs, &mut files, now)?;
        for (id, log) in &logs {
            log.finish_recovery(self.history.all_cleaned_to.get(id).copied(), &mut files)?;
        }
        if !self.replay.was_clean() {
            dir.sync_files(&files)?;
            dir.commit_journal()?;
            return Ok(None);
        }
        let is_whole = |entry: &Checkpointed| {
            let log = logs.get(&entry.id).filter(|log| !log.is_damaged() && !log.needs_mending());
            log.is_some_and(|log| log.offsets().start <= entry.start)
        };
        Ok(self.closed_in.filter(|_| self.checkpointed.iter().all(is_whole)))
    }

    /// Joins what the checkpoint, the journal and the directories each know of every live log.
    fn gather(&self, dir: &Directory, threads: usize) -> Result<Vec<Found>, Fault> {
        let mut logs = BTreeMap::new();
        for (&id, (label, _)) in &self.history.declared {
            logs.insert(id, Found::new(label.clone()));
        }
        for entry in &self.checkpointed {
            let (id, partition, topic) = (entry.id, entry.partition, entry.topic.clone());
            let found = Found::new(Label { id, partition, topic });
            logs.insert(id, Found { checkpointed: Some(entry.clone()), ..found });
        }
        let living = self.checkpointed.iter().filter(|log| !self.history.deleted.contains(&log.id));
        let homes = living.map(|log| log.home.as_str()).collect();
        for (id, (name, label)) in discover(dir, &homes, threads)? {
            let home = dir.root.join(name);
            if self.history.deleted.contains(&id) {
                let renamed = names::deleted_directory(&dir.root, id);
                dir.fs.rename(&home, &renamed)?;
                dir.throw_away(renamed);
            } else {
                logs.entry(id).or_insert_with(|| Found::new(label)).home = Some(home);
            }
        }
        logs.retain(|id, _| !self.history.deleted.contains(id));
        for (id, found) in &mut logs {
            let checkpointed = found.checkpointed.as_ref().map(|entry| entry.start);
            found.start =
                checkpointed.max(self.history.starts.get(id).copied()).unwrap_or_default();
            found.origin = self.history.declared.get(id).map(|&(_, origin)| origin);
        }
        Ok(logs.into_values().collect())
    }

    fn replay_batches(
        &self,
        dir: &Directory,
        logs: &BTreeMap<LogId, Log>,
        files: &mut SyncSet,
        now: Now,
    ) -> Result<(), Fault> {
        let mut stranded = BTreeSet::new();
        let mut saved = BTreeMap::<LogId, u64>::new();
        self.replay.revisit(&dir.fs, &dir.root, |position, entry| {
            let Entry::Batch { log: id, end, bytes: [bytes, _] } = entry else { return Ok(()) };
            let batch = BatchView::parse(bytes)
                .map_err(|cause| Fault::damage(&dir.root.join(JOURNAL), position, cause))?;
            let is_void = self.history.is_void(id, position, batch.header().last_offset());
            let Some(log) = logs.get(&id).filter(|_| !is_void) else { return Ok(()) };
            match log.replay(end, batch, now.wall) {
                Replayed::Held => {}
                Replayed::Stranded => drop(stranded.insert(id)),
                // The journal will be dropped, and whoever repairs the log may want these.
                Replayed::Offline => {
                    let first = self.replay.first.position;
                    let path = dir.root.join(format!("{id}.{first}.unreplayed"));
                    let len = saved.entry(id).or_default();
                    dir.fs.open(path.clone(), OpenMode::Create)?.write_at([bytes], *len)?;
                    *len += bytes.len() as u64;
                    files.add_file(path);
                }
            }
            Ok(())
        })?;
        // New appends could bring a log's end to just where a stranded entry would match.
        for id in stranded {
            dir.journal.stage(Some(Entry::Void { log: id, from: logs[&id].offsets().end }), None);
        }
        Ok(())
    }
}
