//! The Raft quorum that replicates cluster metadata.
//!
//! A [`Quorum`] commits [`Entry`](klamm_metadata::Entry)s and replays them into images. openraft
//! does the consensus, on a thread of its own, and none of its types show outside this crate.

mod error;
mod member;
mod network;
mod quorum;
mod schema;
mod storage;
mod thread;

pub use error::{ProposeError, QuorumError, StorageError};
pub use member::Member;
pub use network::{Reply, Transport};
pub use quorum::{Options, Quorum};
pub use storage::Commit;

use std::io::Cursor;

openraft::declare_raft_types!(
    /// A proposal is an encoded entry, and its result says whether the entry took effect.
    Types: D = bytes::Bytes, R = bool, NodeId = Member
);

type Raft = openraft::Raft<Types>;
type RaftEntry = openraft::Entry<Types>;
type LogId = openraft::LogId<Member>;
type Vote = openraft::Vote<Member>;
type Membership = openraft::Membership<Member, openraft::BasicNode>;
type SnapshotMeta = openraft::SnapshotMeta<Member, openraft::BasicNode>;
