//! The replica core: leadership, in-sync set, waiting requests and fetch sessions.
//!
//! A [`Replica`] is this node's copy of one partition. It has no task, socket or clock: a driver
//! tells it the time, the controller's decisions and its log's progress, and a request that must
//! wait leaves a [`Waker`](std::task::Waker). Methods that can wait on the disk say so.

mod config;
mod error;
mod fetch;
mod host;
mod leadership;
mod replica;
mod watcher;

pub use config::ReplicaConfig;
pub use error::ReplicaError;
pub use fetch::{
    DiskAccess, FetchLimits, FetchSessions, FetchStep, PendingFetch, ReplicaLookup, TopicKey,
};
pub use host::{Directory, FutureLog, Host, Hosted, OpenedDirectory};
pub use leadership::InSyncChange;
pub use replica::{Acks, FollowError, FollowPosition, OffsetQuery, Replica, Ticket};
