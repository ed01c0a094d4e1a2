//! What can go wrong.

use std::io;
use std::path::{Path, PathBuf};

use klamm_wire::NodeId;

use crate::Member;

/// The metadata files cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    /// The operating system refused.
    #[error("cannot use {path:?}: {cause}")]
    Io {
        /// The file or directory.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// Something that was once synced is no longer as it was written.
    #[error(
        "{path:?} is damaged at byte {position}: {problem}. Nothing was changed; restore the \
         directory from a backup"
    )]
    Damaged {
        /// The file.
        path: PathBuf,
        /// Where the damaged frame starts.
        position: usize,
        /// What is wrong with it.
        problem: String,
    },
    /// One file is gone or out of date, though another depends on it.
    #[error(
        "{0:?} is missing or older than the file beside it: restore the directory from a backup"
    )]
    Missing(PathBuf),
    /// A later release wrote the file.
    #[error("{0:?} is in a newer format than this release reads: run the release that wrote it")]
    Newer(PathBuf),
    /// The log is another node's.
    #[error(
        "{path:?} belongs to node {stored}, but node.id is {configured}: set node.id={stored}, or \
         use another directory"
    )]
    OtherNode {
        /// The log.
        path: PathBuf,
        /// The node that wrote it.
        stored: NodeId,
        /// This node.
        configured: NodeId,
    },
}

impl StorageError {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> StorageError {
        |cause| StorageError::Io { path: path.into(), cause }
    }

    pub(crate) fn damaged(path: &Path, position: usize, problem: impl ToString) -> StorageError {
        StorageError::Damaged { path: path.into(), position, problem: problem.to_string() }
    }
}

/// The quorum cannot start, or cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum QuorumError {
    /// Its files cannot be used.
    #[error(transparent)]
    Storage(#[from] StorageError),
    /// Its thread cannot be made.
    #[error("cannot start the quorum's thread: {0}")]
    Thread(io::Error),
    /// It has other voters, and no transport to reach them.
    #[error("the metadata log lists node {0} as a voter, but this node is set to run alone")]
    NotAlone(Member),
    /// A peer sent something that is not a message for this member.
    #[error("refused a peer's message: {0}")]
    BadMessage(String),
    /// Raft was shut down, or stopped after a failed write.
    #[error("the metadata quorum has stopped: {0}")]
    Stopped(String),
}

impl QuorumError {
    pub(crate) fn stopped(cause: impl ToString) -> QuorumError {
        QuorumError::Stopped(cause.to_string())
    }
}

/// Why a proposal is not known to have taken effect.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProposeError {
    /// The entry was committed but did nothing, because another came first.
    #[error("the metadata changed while the request was being decided")]
    Stale,
    /// This node does not lead the quorum, or stopped leading it before the entry was committed.
    #[error("this node does not lead the metadata quorum")]
    NotLeader,
    /// Raft has stopped. The entry may yet turn out to be committed.
    #[error("the metadata quorum has stopped: {0}")]
    Stopped(String),
}
