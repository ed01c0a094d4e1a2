//! The runtime that coordinators share: decide, append, reply on commit, replay.
//!
//! A coordinator keeps its durable state in an internal topic. Each partition of that topic has a
//! [`Shard`], which is active on the partition's leader and holds a [`StateMachine`]. An operation
//! runs on the machine with a [`Step`], through which it writes records and answers requests that
//! were waiting. The shard appends the records and hands out every reply as a [`Held`], which opens
//! only once the log is committed up to the point that the operation saw. Messages to other nodes
//! are held in the same way, by [`Shard::poll_effect`].
//!
//! The machine changes before its records are committed, and there is no undo. If an append fails
//! or leadership moves, the shard drops the machine, and a [`Loader`] builds another from the log.

mod held;
mod loader;
mod partitioner;
mod pattern;
mod record;
mod shard;
mod step;
mod timers;

pub use held::{CommitPoint, Held};
pub use klamm_records::{Marker, Verdict};
pub use loader::{LoadError, Loader};
pub use partitioner::partition_for;
pub use pattern::{BadPattern, Pattern};
pub use record::{BadRecord, Record, Versioned};
pub use shard::{Log, Outcome, Shard, StateMachine, Unavailable};
pub use step::{BatchRules, Producer, Step, Ticket, TooLarge};
pub use timers::Timers;
