//! A checkpoint, taken a few logs at a time: store, sync, record, and only then drop the journal.

use klamm_wire::BrokerEpoch;

use super::Directory;
use crate::disk::{OpenMode, SyncSet};
use crate::error::{Fault, StorageError};
use crate::journal::Cursor;
use crate::log::{Log, LogToken, Visit};
use crate::names::{self, JOURNAL};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    /// The logs whose segments have grown. It bounds what recovery reads.
    Segments,
    /// Every changed log, so that the journal's older files can go.
    Journal,
    /// As `Journal`, when nothing more will be written, so that all its files can go.
    Final(Option<BrokerEpoch>),
}

pub(super) struct Checkpoint {
    /// Where replay will start, if that moves.
    advance_to: Option<Cursor>,
    closed_in: Option<BrokerEpoch>,
    unsynced_bytes: u64,
    waiting: Vec<Log>,
    visited: Vec<(Log, Option<Visit>)>,
    files: SyncSet,
}

impl Checkpoint {
    pub(super) fn begin(dir: &Directory, scope: Scope) -> Result<Checkpoint, StorageError> {
        let advance_to = match scope {
            Scope::Segments => None,
            Scope::Journal => Some(rotate_journal(dir).map_err(|fault| dir.judge(fault))?),
            Scope::Final(_) => {
                dir.commit_journal()?;
                let file = dir.journal.current_file().file + 1;
                Some(Cursor { file, position: dir.journal.position() })
            }
        };
        let unsynced_bytes = dir.budget.unsynced_bytes();
        // A log is listed before its entry is staged, so this has all that the old files name.
        let mut waiting = dir.agenda.take_changed();
        if scope == Scope::Segments {
            let others: Vec<_> = waiting.extract_if(.., |log| !log.has_grown_on_disk()).collect();
            dir.agenda.changed(others);
        }
        waiting.reverse();
        let (visited, files) = Default::default();
        let closed_in = if let Scope::Final(epoch) = scope { epoch } else { None };
        Ok(Checkpoint { advance_to, closed_in, unsynced_bytes, waiting, visited, files })
    }

    /// Visits up to `count` logs, and says whether that was all of them.
    pub(super) fn advance(&mut self, count: usize) -> Result<bool, StorageError> {
        for _ in 0..count {
            let Some(log) = self.waiting.pop() else { break };
            let visit = log.visit(&mut self.files);
            self.visited.push((log, visit.clone().unwrap_or(None)));
            visit?;
        }
        Ok(self.waiting.is_empty())
    }

    pub(super) fn commit(
        &self,
        dir: &Directory,
        progressed: &mut Vec<LogToken>,
    ) -> Result<(), StorageError> {
        dir.sync_files(&self.files)?;
        for (log, visit) in &self.visited {
            progressed.extend(visit.and_then(|visit| log.confirm_visit(visit)));
        }
        dir.finish_deletions()?;
        dir.write_checkpoint(self.advance_to, self.closed_in)?;
        if let Some(cursor) = self.advance_to {
            drop_journal_files(dir, cursor.file).map_err(|fault| dir.judge(fault))?;
            dir.budget.set_journal_start(cursor.position);
        }
        dir.budget.remove_unsynced(self.unsynced_bytes);
        Ok(())
    }

    pub(super) fn into_visited(self) -> impl Iterator<Item = Log> {
        self.visited.into_iter().map(|(log, _)| log)
    }

    /// Leaves all its logs to the next checkpoint.
    pub(super) fn abandon(self, dir: &Directory) {
        dir.agenda.changed(self.waiting);
        self.visited.iter().for_each(|(log, _)| log.cancel_visit());
    }
}

fn rotate_journal(dir: &Directory) -> Result<Cursor, Fault> {
    let current = dir.journal.current_file();
    if current.position == dir.journal.position() {
        return Ok(current);
    }
    let file = dir.fs.open(names::journal_file(&dir.root, current.file + 1), OpenMode::Truncate)?;
    dir.fs.sync_dir(&dir.root.join(JOURNAL))?;
    Ok(dir.journal.rotate(file))
}

/// Removes the files before `first`, oldest first. If a crash undoes that, recovery repeats it.
fn drop_journal_files(dir: &Directory, first: u64) -> Result<(), Fault> {
    let files = dir.fs.list(&dir.root.join(JOURNAL))?;
    let numbers = files.iter().filter_map(|file| names::journal_number(&file.name));
    for number in numbers.filter(|&number| number < first) {
        dir.fs.remove(&names::journal_file(&dir.root, number))?;
    }
    Ok(())
}
