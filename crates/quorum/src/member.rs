//! Who takes part in the quorum.

use std::fmt;

use klamm_wire::{NodeId, Uuid};

/// A node together with its metadata log.
///
/// A node that lost its log has forgotten its votes and its entries. It comes back with another
/// directory id, and so as a stranger whose word does not count for the member it was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Member {
    /// Its `node.id`.
    pub node: NodeId,
    /// Chosen at random when the log was created.
    pub directory: Uuid,
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (directory {})", self.node, self.directory)
    }
}
