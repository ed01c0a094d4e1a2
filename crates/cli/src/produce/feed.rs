//! Moves the input into a producer.
//!
//! Each function returns quietly if the producer stops, since its flush then says why.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use klamm_client::Producer;
use tokio::io::Stdin;

use super::lines::{Lines, RECORD_BYTES_MAX};
use super::rejects::Rejects;
use super::shaper::Shaper;
use crate::output::note;
use crate::when;

pub(super) struct Feed<'a> {
    pub(super) shaper: Shaper<'a>,
    pub(super) producer: Producer,
    pub(super) rejects: Rejects<'a>,
}

impl Feed<'_> {
    /// Sends a record for each line. `plain` says that lines are taken as they are.
    pub(super) async fn lines(&mut self, lines: &mut Lines<Stdin>, mut plain: bool) -> Result<()> {
        loop {
            tokio::select! {
                more = lines.fill() => if !more? { return Ok(()) },
                refusal = self.producer.refusal() => if refusal.is_err() { return Ok(()) },
            }
            // The lock, the clock and the wait are each for all the lines that one read brought.
            let mut spent = false;
            while !spent {
                let Ok(mut room) = self.producer.room().await else { return Ok(()) };
                let now = when::now();
                while !room.is_full() {
                    let Some((number, line)) = lines.next()? else {
                        spent = true;
                        break;
                    };
                    if std::mem::take(&mut plain) && is_export(line) {
                        note!(
                            "This looks like `klamm consume -o json`; --input json restores its records."
                        );
                    }
                    if let Err(problem) = self.shaper.push(&mut room, number, now, line) {
                        self.rejects.add_unreadable(number, line, problem)?;
                    }
                }
                drop(room);
                self.rejects.collect(&mut self.producer).await?;
            }
        }
    }

    /// Sends each file as one record.
    pub(super) async fn files(&mut self, paths: &[PathBuf]) -> Result<()> {
        for (tag, path) in (0..).zip(paths) {
            let owned = path.clone();
            let bytes = tokio::task::spawn_blocking(move || read_whole(&owned)).await?;
            let bytes = bytes.with_context(|| format!("cannot read {path:?}"))?;
            let Ok(mut room) = self.producer.room().await else { return Ok(()) };
            let pushed = self.shaper.push(&mut room, tag, when::now(), &bytes);
            drop(room);
            pushed.or_else(|problem| self.rejects.add_unreadable(tag, &bytes, problem))?;
            self.rejects.collect(&mut self.producer).await?;
        }
        Ok(())
    }
}

fn is_export(line: &[u8]) -> bool {
    line.starts_with(br#"{"topic":""#) && super::json::Json::parse(line).is_ok()
}

/// Fails for a file that is sure to fail later, so that a slip in the last name sends nothing.
pub(super) fn check_file(path: &Path) -> Result<()> {
    if path != Path::new("-") {
        let metadata = path.metadata()?;
        ensure!(!metadata.is_dir(), "it is a directory");
        check_size(metadata.len())?;
    }
    Ok(())
}

fn check_size(bytes: u64) -> Result<()> {
    ensure!(bytes <= RECORD_BYTES_MAX as u64, "it is over 64 MiB, the limit for one record");
    Ok(())
}

fn read_whole(path: &Path) -> Result<Vec<u8>> {
    let input: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    input.take(RECORD_BYTES_MAX as u64 + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64)?;
    Ok(bytes)
}
