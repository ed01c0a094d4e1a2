//! Clusters to test. `use crate::harness::*` also brings the protocol tests' request builders.

mod cluster;
mod groups;
mod node;
mod process;
mod quorum;
mod requests;
mod writer;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use cluster::*;
pub(crate) use node::{Node, Role};
pub(crate) use process::Port;
pub(crate) use quorum::*;
pub(crate) use requests::*;
pub(crate) use writer::*;

pub(crate) use crate::support::*;

/// Longer than the default `broker.session.timeout.ms`.
pub(crate) const OUTAGE: Duration = Duration::from_secs(4);

/// Node ids in rising order, for comparing sets of them.
pub(crate) fn sorted(ids: &[i32]) -> Vec<i32> {
    let mut ids = ids.to_vec();
    ids.sort_unstable();
    ids
}

/// The contents of every file under a directory. One that goes meanwhile is left out.
pub(crate) fn files_in(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(files_in(&path));
        } else if let Ok(contents) = fs::read(&path) {
            files.insert(path, contents);
        }
    }
    files
}
