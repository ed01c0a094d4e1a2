//! Groups that the broker assigns.

mod crashes;
mod membership;
mod migration;
mod offsets;
mod random;
pub(crate) mod readers;
mod storage;
mod topics;
