//! Reads the journal back after a stop, and finds where it ends.

use std::path::Path;

use super::entry::{FRAME_BYTES, MARK_BYTES, framed_size};
use super::{Cursor, Entry, Journal};
use crate::disk::{File, Fs, OpenMode, Window};
use crate::error::Fault;
use crate::names::{self, JOURNAL};

/// The sound prefix of a journal.
pub(crate) struct Replay {
    /// Where it starts.
    pub first: Cursor,
    files: Vec<Sound>,
    /// Files that the checkpoint has passed, or that follow a torn one.
    useless: Vec<u64>,
}

struct Sound {
    start: Cursor,
    len: u64,
}

impl Replay {
    /// Shows `visit` each sound entry from `checkpoint` on, with its position. Changes nothing.
    pub(crate) fn survey(
        fs: &Fs,
        root: &Path,
        checkpoint: Option<Cursor>,
        mut visit: impl FnMut(u64, Entry<'_>),
    ) -> Result<Replay, Fault> {
        let listed = fs.list(&root.join(JOURNAL))?;
        let numbers = listed.iter().filter_map(|entry| names::journal_number(&entry.name));
        let mut replay =
            Replay { first: checkpoint.unwrap_or_default(), files: vec![], useless: vec![] };
        let (mut end, mut torn) = (replay.first.position, false);
        for number in numbers {
            if number < replay.first.file {
                replay.useless.push(number);
                continue;
            }
            let file = open(fs, root, number)?;
            let mut window = Window::new(&file, file.stat()?.len, Window::BULK);
            let start = match entry_at(&mut window, 0)? {
                Some((Entry::Mark { position, .. }, _)) => position,
                _ => end,
            };
            if checkpoint.is_none() && replay.files.is_empty() {
                (replay.first, end) = (Cursor { file: number, position: start }, start);
            }
            torn |= start != end;
            let mut len = 0;
            if torn {
                replay.useless.push(number);
            } else {
                while let Some((entry, size)) = entry_at(&mut window, len)? {
                    visit(start + len, entry);
                    len += size;
                }
                replay.files.push(Sound { start: Cursor { file: number, position: start }, len });
                end += len;
            }
            if was_synced_past(&mut window, start, len, end)? {
                let (number, len) =
                    replay.files.last().map_or((number, 0), |last| (last.start.file, last.len));
                let cause = "synced entries are unreadable";
                return Err(Fault::damage(&names::journal_file(root, number), len, cause));
            }
        }
        Ok(replay)
    }

    /// Whether the last stop was clean, which leaves no file to replay.
    pub(crate) fn was_clean(&self) -> bool {
        self.files.is_empty()
    }

    /// Cuts off what is not sound, makes the rest durable, and goes on from its end.
    pub(crate) fn resume(&self, fs: &Fs, root: &Path) -> Result<Journal, Fault> {
        for &number in &self.useless {
            fs.remove(&names::journal_file(root, number))?;
        }
        let mut last = None;
        for sound in &self.files {
            let file = open(fs, root, sound.start.file)?;
            file.set_len(sound.len)?;
            file.sync()?;
            last = Some((file, sound.start, sound.len));
        }
        let (file, start, len) = match last {
            Some(last) => last,
            None => {
                let path = names::journal_file(root, self.first.file);
                (fs.open(path, OpenMode::Truncate)?, self.first, 0)
            }
        };
        fs.sync_dir(&root.join(JOURNAL))?;
        Ok(Journal::resume(file, start, len))
    }

    /// Shows `visit` the same entries again.
    pub(crate) fn revisit(
        &self,
        fs: &Fs,
        root: &Path,
        mut visit: impl FnMut(u64, Entry<'_>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        for sound in &self.files {
            let file = open(fs, root, sound.start.file)?;
            let mut window = Window::new(&file, sound.len, Window::BULK);
            let mut at = 0;
            while at < sound.len {
                let changed = || Fault::damage(&file.path, at, "it changed while it was read");
                let (entry, size) = entry_at(&mut window, at)?.ok_or_else(changed)?;
                visit(sound.start.position + at, entry)?;
                at += size;
            }
        }
        Ok(())
    }
}

fn open(fs: &Fs, root: &Path, number: u64) -> Result<File, Fault> {
    fs.open(names::journal_file(root, number), OpenMode::Existing)
}

fn entry_at<'w>(window: &'w mut Window<'_>, at: u64) -> Result<Option<(Entry<'w>, u64)>, Fault> {
    let Some(size) = window.get(at, FRAME_BYTES)?.map(framed_size) else { return Ok(None) };
    Ok(window.get(at, size)?.and_then(Entry::decode).map(|entry| (entry, size as u64)))
}

/// Searches a file that starts at position `start`, from byte `from`, for a mark that says that
/// the journal was durable beyond `end`. A mark counts only where it says it is.
fn was_synced_past(
    window: &mut Window<'_>,
    start: u64,
    mut from: u64,
    end: u64,
) -> Result<bool, Fault> {
    const MARK_LENGTH: u8 = (MARK_BYTES - FRAME_BYTES) as u8;
    while from + MARK_BYTES as u64 <= window.end {
        let len = (window.end - from).min(Window::BULK as u64) as usize;
        let bytes = window.get(from, len)?.expect("it ends within the file");
        let candidates = bytes.len() - MARK_BYTES + 1;
        // Most of what follows the last entry is padding.
        let is_padding = bytes.chunks(4096).all(|chunk| *chunk == super::PADDING[..chunk.len()]);
        for at in 0..if is_padding { 0 } else { candidates } {
            if bytes[at + FRAME_BYTES - 1] == MARK_LENGTH
                && let Some(Entry::Mark { position, synced }) =
                    Entry::decode(&bytes[at..at + MARK_BYTES])
                && position == start + from + at as u64
                && synced > end
            {
                return Ok(true);
            }
        }
        from += candidates as u64;
    }
    Ok(false)
}
