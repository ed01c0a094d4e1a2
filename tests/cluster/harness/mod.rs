//! Clusters to test. `use crate::harness::*` also brings the protocol tests' request builders.

mod cluster;
mod node;
mod process;
mod requests;

pub(crate) use cluster::*;
pub(crate) use node::{Node, Role};
pub(crate) use requests::*;

pub(crate) use crate::support::*;

/// Node ids in rising order, for comparing sets of them.
pub(crate) fn sorted(ids: &[i32]) -> Vec<i32> {
    let mut ids = ids.to_vec();
    ids.sort_unstable();
    ids
}
