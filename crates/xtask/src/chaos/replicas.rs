//! Compares the replicas of a partition, as stopped nodes left them in their segments.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

/// Requires the same batches in every directory, byte for byte, from offset 0 up to `end`. Each
/// replica may have rolled its segments in other places. Returns the size of those batches.
pub(super) fn compare(directories: &[PathBuf], partition: &str, end: i64) -> Result<usize> {
    let logs: Vec<_> =
        directories.iter().map(|directory| read(directory, partition)).collect::<Result<_>>()?;
    let (mut position, mut offset) = (0, 0);
    while offset < end {
        let mut first = None;
        for (log, directory) in logs.iter().zip(directories) {
            let Some((batch, next)) = batch_at(&log[position..], offset) else {
                bail!("{partition} in {directory:?} has no batch at offset {offset} of {end}");
            };
            ensure!(
                first.get_or_insert((batch, next)).0 == batch,
                "{partition} at offset {offset} differs between {:?} and {directory:?}",
                directories[0]
            );
        }
        let (batch, next) = first.context("there is no replica")?;
        (position, offset) = (position + batch.len(), next);
    }
    Ok(position)
}

/// A replica's segments, end to end. One that was never written to has none.
fn read(directory: &Path, partition: &str) -> Result<Vec<u8>> {
    let mut segments = Vec::new();
    for entry in fs::read_dir(directory)? {
        let replica = entry?.path();
        // A log whose usual name was taken has its id for an extension.
        if replica.file_stem().is_some_and(|name| name == partition) {
            for entry in fs::read_dir(replica)? {
                segments.push(entry?.path());
            }
        }
    }
    segments.retain(|path| path.extension().is_some_and(|extension| extension == "log"));
    segments.sort();
    Ok(segments.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?.concat())
}

/// The batch at the front of `bytes` and the offset after it, if it is whole and starts at `offset`.
fn batch_at(bytes: &[u8], offset: i64) -> Option<(&[u8], i64)> {
    let field = |at: usize| Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?));
    let (length, last_offset_delta) = (field(8)?, field(23)?);
    let batch = bytes.get(..12 + length as usize)?;
    batch
        .starts_with(&offset.to_be_bytes())
        .then_some((batch, offset + i64::from(last_offset_delta) + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two records from `offset`, under a header whose other fields are all `filler`.
    fn batch(offset: i64, filler: u8) -> Vec<u8> {
        [
            &offset.to_be_bytes()[..],
            &49_u32.to_be_bytes(),
            &[filler; 11],
            &[0, 0, 0, 1],
            &[filler; 34],
        ]
        .concat()
    }

    /// Compares a replica that has three batches in one segment with one that has `segments`.
    fn compare_with(segments: &[Vec<u8>]) -> Result<usize, String> {
        let root = tempfile::tempdir().unwrap();
        let directories = ["a", "b"].map(|name| root.path().join(name));
        let whole = [[batch(0, 1), batch(2, 1), batch(4, 1)].concat()];
        for (directory, segments) in directories.iter().zip([&whole, segments]) {
            fs::create_dir_all(directory.join("t-0")).unwrap();
            for (number, segment) in segments.iter().enumerate() {
                fs::write(directory.join(format!("t-0/{number}.log")), segment).unwrap();
            }
        }
        compare(&directories, "t-0", 6).map_err(|error| error.to_string())
    }

    #[test]
    fn replicas_may_roll_in_different_places() {
        assert_eq!(compare_with(&[batch(0, 1), batch(2, 1), batch(4, 1)]), Ok(3 * 61));
    }

    #[test]
    fn a_replica_that_differs_is_caught_at_the_offset() {
        for (segments, complaint) in [
            (vec![batch(0, 1), batch(2, 9), batch(4, 1)], "at offset 2 differs"),
            (vec![batch(0, 1), batch(4, 1)], "no batch at offset 2 of 6"),
            (vec![batch(0, 1), batch(2, 1)], "no batch at offset 4 of 6"),
            (vec![batch(0, 1), batch(2, 1)[..40].to_vec()], "no batch at offset 2 of 6"),
            (vec![], "no batch at offset 0 of 6"),
        ] {
            let error = compare_with(&segments).unwrap_err();
            assert!(error.contains(complaint), "{error}");
        }
    }
}
