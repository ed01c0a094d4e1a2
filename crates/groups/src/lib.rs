//! The group coordinator's core: membership under the classic protocol, and committed offsets.
//!
//! A [`GroupCoordinator`] is the state machine of one partition of `__consumer_offsets`, and runs
//! in a [`klamm_coordinator::Shard`]. Its methods are the group APIs, in modules by role:
//!
//! | Module | Role |
//! |---|---|
//! | `classic` | Who is in a group: JoinGroup, SyncGroup, Heartbeat and LeaveGroup |
//! | `offsets` | What a group has read: OffsetCommit, TxnOffsetCommit, OffsetFetch, OffsetDelete and expiry |
//! | `history` | What caused its recent rebalances |
//! | `admin` | DescribeGroups, ListGroups and DeleteGroups |
//! | `record` | What is stored, in Kafka's formats |
//!
//! Requests share the memory of their frames, so whatever is kept from one is copied first.

mod admin;
mod classic;
mod coordinator;
mod history;
mod offsets;
mod record;
mod settings;

pub use admin::GroupFilter;
pub use classic::{Client, join_refusal};
pub use coordinator::{GroupCoordinator, Reply};
pub use offsets::{commit_refusal, transactional_commit_refusal};
pub use settings::GroupSettings;

/// The id of a group, member, instance or protocol, or a topic's name.
type Name = std::sync::Arc<str>;

type Step = klamm_coordinator::Step<Reply>;
