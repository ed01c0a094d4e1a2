//! Why a node does not start, or does not stop cleanly.

use std::io;
use std::path::PathBuf;

use klamm_log::{OpenError, StorageError};

use crate::ClusterError;

/// Why a node did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// A listener's address is taken or is not this machine's.
    #[error("cannot listen on {address} for {listener}: {cause}; {}", bind_remedy(cause))]
    Bind {
        /// The listener's name.
        listener: String,
        /// Its `HOST:PORT`.
        address: String,
        /// What the system said.
        cause: io::Error,
    },
    /// A listener cannot be protected as its settings ask.
    #[error("{0}")]
    Security(String),
    /// A data directory cannot be used.
    #[error(transparent)]
    Directory(#[from] OpenError),
    /// Two data directories have one id.
    #[error("{0:?} is a copy of {1:?}; list only one of them in log.dirs")]
    CopiedDirectory(PathBuf, PathBuf),
    /// Two data directories belong to different clusters.
    #[error("{0:?} and {1:?} belong to different clusters; list only this node's in log.dirs")]
    MixedClusters(PathBuf, PathBuf),
    /// The cluster's metadata cannot be used.
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    /// The system refused a thread or a descriptor.
    #[error("cannot start the node's threads: {0}; raise the limits on processes and open files")]
    Threads(io::Error),
    /// The start was abandoned, and what it had opened did not close cleanly.
    #[error(transparent)]
    Abandoned(Box<StopError>),
}

fn bind_remedy(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::AddrInUse => {
            "stop the program that has the port, or choose another with --listen or the listeners setting"
        }
        io::ErrorKind::PermissionDenied => "choose a port above 1023",
        _ => "listeners must name this machine; put outside names in advertised.listeners",
    }
}

/// Why a node stopped by itself, or did not stop cleanly.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StopError {
    /// A data directory failed. The next start recovers it.
    #[error(transparent)]
    Storage(#[from] StorageError),
    /// The disk that held the metadata failed, and the node could not start over on another.
    #[error(transparent)]
    Restart(Box<StartError>),
    /// The node could no longer be part of its cluster.
    #[error(transparent)]
    Cluster(#[from] ClusterError),
}
