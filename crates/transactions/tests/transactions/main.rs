//! The transaction coordinator in a shard, on a log in memory and in virtual time.

mod ending;
mod fencing;
mod markers;
mod node;
mod random;
mod storage;
