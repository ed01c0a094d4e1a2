//! The transaction coordinator's core.
//!
//! A [`TransactionCoordinator`] is the state machine of one partition of `__transaction_state`, and
//! runs in a [`klamm_coordinator::Shard`]. A transaction is a two-phase commit: its verdict is
//! committed to that log, and only then written as a marker to each of its partitions.
//!
//! | Module | Role |
//! |---|---|
//! | `entry` | The state of one transactional id, and how its epoch rises |
//! | `init` | InitProducerId, which fences earlier producers |
//! | `enlist` | AddPartitionsToTxn and AddOffsetsToTxn |
//! | `end` | EndTxn, and the aborts that the coordinator makes by itself |
//! | `markers` | Which broker is sent which markers, and when again |
//! | `admin` | DescribeTransactions and ListTransactions |
//! | `record` | What is stored, in Kafka's format |
//!
//! Besides requests and deadlines, whoever drives it must:
//!
//! 1. pass each new image to [`TransactionCoordinator::adopt`];
//! 2. after every call, ask `shard.poll_effect(TransactionCoordinator::take_errands)`, and send each
//!    [`Errand`] once that is released;
//! 3. give each errand back to [`TransactionCoordinator::handle_errand`], answered or not.

mod admin;
mod coordinator;
mod end;
mod enlist;
mod entry;
mod init;
mod markers;
mod record;

pub use admin::TransactionFilter;
pub use coordinator::{Setback, TransactionCoordinator, TransactionSettings};
pub use end::{End, Protocol};
pub use enlist::Enlistment;
pub use init::Init;
pub use markers::Errand;

/// A transactional id, or a topic's name.
type Name = std::sync::Arc<str>;

/// No request waits in the machine, so none is answered through a ticket.
pub type Step = klamm_coordinator::Step<std::convert::Infallible>;
