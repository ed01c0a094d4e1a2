//! Groups that the broker assigns.

mod membership;
mod migration;
mod offsets;
mod random;
pub(crate) mod readers;
mod storage;
mod topics;
