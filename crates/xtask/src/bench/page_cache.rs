//! Makes reading a node's files go to the disk.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};

/// Drops the files under `directory` from the page cache. Nothing may be writing them.
pub(super) fn evict(directory: &Path) -> Result<()> {
    // The kernel keeps a page that it has not yet written.
    rustix::fs::sync();
    drop_clean_pages(directory).with_context(|| format!("cannot evict the files in {directory:?}"))
}

fn drop_clean_pages(directory: &Path) -> Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        match entry.file_type()?.is_dir() {
            true => drop_clean_pages(&entry.path())?,
            false => forget(&File::open(entry.path())?)?,
        }
    }
    Ok(())
}

#[cfg(target_os = "linux")]
fn forget(file: &File) -> Result<()> {
    Ok(rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed)?)
}

#[cfg(not(target_os = "linux"))]
fn forget(_: &File) -> Result<()> {
    anyhow::bail!("only Linux can drop a file from the page cache")
}
