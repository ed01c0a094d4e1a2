//! `kafka-dump-log` on the node's files.
//!
//! The tool exits with 0 whatever it finds, so its complaints are read from what it prints.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::driver::{Acks, Driver, Topic};
use super::tool::capture;
use super::{Check, same};
use crate::kafka::Program;
use crate::node::Node;
use crate::toolchain;

pub(super) const CHECKS: &[Check] = &[
    ("kafka-dump-log reads a log that survived SIGKILL", dump_and_verify),
    ("damaged files are caught", damage_is_caught),
];

/// A partition's files that have an extension, in the order of their offsets.
fn files(directory: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(directory).with_context(|| format!("cannot list {directory:?}"))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    Ok(paths)
}

fn first_partition(node: &Node, topic: &str) -> PathBuf {
    node.data_directory().join(format!("{topic}-0"))
}

/// What the tool prints for each file, without the heading. Any complaint is an error.
fn dump(paths: &[PathBuf], options: &[&str]) -> Result<Vec<String>> {
    let list: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    let output =
        capture(Program::DumpLog.command()?.args(options).args(["--files", &list.join(",")]), "")?;
    // It reports a gap before any segment that starts above 0, Kafka's own included.
    let spurious = |line: &str| {
        line.starts_with("Non-consecutive offsets in") || line.starts_with("  -1 is followed by")
    };
    let satisfied = output.succeeded && output.stderr.lines().all(spurious);
    ensure!(satisfied, "kafka-dump-log says: {}", output.stderr);
    let sections: Vec<_> = output.stdout.split("Dumping ").skip(1).collect();
    ensure!(sections.len() == paths.len(), "kafka-dump-log left files out:\n{}", output.stdout);
    let body = |section: &&str| section.split_once('\n').map_or("", |(_, body)| body).to_owned();
    Ok(sections.iter().map(body).collect())
}

/// The word after `name` in a line such as `baseOffset: 0 lastOffset: 9`.
fn field<'a>(line: &'a str, name: &str) -> Result<&'a str> {
    let value =
        line.split_whitespace().skip_while(|word| word.strip_suffix(':') != Some(name)).nth(1);
    value.with_context(|| format!("kafka-dump-log printed {line:?}, with no {name}"))
}

/// Requires that each topic's first segment holds a batch in its codec. The node must be stopped.
pub(super) fn expect_codecs(node: &Node, topics: &[(String, &str)]) -> Result<()> {
    let first_segment = |topic| first_partition(node, topic).join(format!("{:020}.log", 0));
    let paths: Vec<_> = topics.iter().map(|(topic, _)| first_segment(topic)).collect();
    // Deep iteration makes the tool decompress each batch.
    for ((topic, codec), text) in topics.iter().zip(dump(&paths, &["--deep-iteration"])?) {
        let found = text.lines().any(|line| field(line, "compresscodec").ok() == Some(codec));
        ensure!(found, "{topic} has no {codec} batch:\n{text}");
    }
    Ok(())
}

/// Requires whole, valid segments that hold offsets from 0 on. Returns how many records they have.
fn verify_segments(directory: &Path) -> Result<usize> {
    let paths = files(directory, "log")?;
    ensure!(paths.len() >= 3, "the log rolled into only {} segments", paths.len());
    let mut next = 0;
    for text in dump(&paths, &["--deep-iteration"])? {
        for line in text.lines() {
            if line.starts_with("Log starting offset:") {
                same("a segment's name", &[field(line, "offset")?.parse::<usize>()?], &[next])?;
            } else if line.starts_with("baseOffset:") {
                ensure!(field(line, "isvalid")? == "true", "a wrong checksum: {line}");
            } else if line.starts_with('|') {
                same("a record's offset", &[field(line, "offset")?.parse::<usize>()?], &[next])?;
                next += 1;
            } else {
                bail!("kafka-dump-log says: {line}");
            }
        }
    }
    Ok(next)
}

/// Requires that each segment has an index of this kind, and that its entries are true of the log.
fn verify_indexes(directory: &Path, extension: &str) -> Result<()> {
    let paths: Vec<_> =
        files(directory, "log")?.iter().map(|log| log.with_extension(extension)).collect();
    // While it lists the entries, the tool compares each with the log, as --verify-index-only does.
    let listings = dump(&paths, &[])?;
    // An empty index has no mismatch either. Only the newest segment may be too short for entries.
    for (path, listing) in paths.iter().zip(&listings).rev().skip(1) {
        ensure!(listing.lines().count() >= 3, "{path:?} has next to no entries:\n{listing}");
    }
    for verdict in dump(&paths, &["--index-sanity-check"])? {
        ensure!(verdict.contains("passed sanity check"), "kafka-dump-log says: {verdict}");
    }
    Ok(())
}

/// Writes about 1.7 MB, as small and large batches, some of them compressed.
fn write_mixture(driver: &Driver, topic: &mut Topic) -> Result<usize> {
    let mut written = 0;
    for (count, codec) in [(2, "none"), (300, "none"), (1, "none"), (200, "lz4")].repeat(12) {
        driver.produce(&topic.records(count), Acks::ALL, codec)?;
        written += count;
    }
    Ok(written)
}

const SMALL_SEGMENTS: &[(&str, &str)] = &[("segment.bytes", "1048576")];

fn dump_and_verify(node: &mut Node, driver: &Driver) -> Result<()> {
    let topic = &mut driver.create("dumped", 1, SMALL_SEGMENTS)?;
    let mut written = write_mixture(driver, topic)?;
    // Recovery rebuilds the indexes of the segment that was open, and later writes extend them.
    node.kill()?;
    node.start()?;
    written += write_mixture(driver, topic)?;
    written += driver.append(topic, 1)?.len();
    node.stop()?;

    let directory = first_partition(node, "dumped");
    same("records in the segments", &[verify_segments(&directory)?], &[written])?;
    verify_indexes(&directory, "index")?;
    verify_indexes(&directory, "timeindex")?;
    node.start()
}

/// Proves that the checks above can fail, on copies of a sound log with one bit changed.
fn damage_is_caught(node: &mut Node, driver: &Driver) -> Result<()> {
    let topic = &mut driver.create("damaged", 1, SMALL_SEGMENTS)?;
    write_mixture(driver, topic)?;
    write_mixture(driver, topic)?;
    node.stop()?;

    // The last byte of: the second entry's offset, its timestamp, and the first batch's checksum.
    for (extension, position, complaint) in [
        ("index", 11, "Mismatches in"),
        ("timeindex", 19, "timestamp mismatch"),
        ("log", 20, "a wrong checksum"),
    ] {
        let copy = toolchain::scratch_directory()?;
        for entry in fs::read_dir(first_partition(node, "damaged"))? {
            let entry = entry?;
            fs::copy(entry.path(), copy.path().join(entry.file_name()))?;
        }
        let victim = &files(copy.path(), extension)?[0];
        let mut bytes = fs::read(victim)?;
        *bytes.get_mut(position).with_context(|| format!("{victim:?} is too short"))? ^= 1;
        fs::write(victim, bytes)?;

        let verdict = match extension {
            "log" => verify_segments(copy.path()).map(drop),
            _ => verify_indexes(copy.path(), extension),
        };
        let verdict =
            verdict.map_or_else(|error| error.to_string(), |()| "no complaint".to_owned());
        ensure!(verdict.contains(complaint), "a damaged .{extension} file gave: {verdict}");
    }
    node.start()
}
