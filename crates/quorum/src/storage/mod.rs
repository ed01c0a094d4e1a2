//! What a member keeps on disk: a file called `log` and, after a while, one called `snapshot`.

mod frames;
mod log;
mod machine;
mod snapshot;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use klamm_wire::NodeId;
use openraft::{ErrorSubject, ErrorVerb, StorageIOError};

pub(crate) use log::LogStore;
pub use machine::Commit;
pub(crate) use machine::{Applied, Machine};
use snapshot::SnapshotFile;

use crate::{Member, StorageError};

/// The format of both files. The entries and images inside them have a version of their own.
const FORMAT_VERSION: u32 = 1;

type RaftResult<T> = Result<T, openraft::StorageError<Member>>;

/// Opens the files in `directory`, or creates the directory and an empty log.
pub(crate) fn open(directory: &Path, node: NodeId) -> Result<(LogStore, Machine), StorageError> {
    let snapshots = Arc::new(SnapshotFile::new(directory.join("snapshot")));
    let machine = Machine::load(snapshots.clone())?;
    let log = LogStore::open(directory.join("log"), node, snapshots.covered())?;
    if log.purged() > *snapshots.covered().borrow() {
        return Err(StorageError::Missing(snapshots.path().into()));
    }
    Ok((log, machine))
}

/// Any of these stops Raft for good, so a failed write or sync is never tried again.
fn fatal(
    verb: ErrorVerb,
    error: impl std::error::Error + 'static,
) -> openraft::StorageError<Member> {
    StorageIOError::new(ErrorSubject::Store, verb, &error).into()
}
