//! A shard whose partition takes part in producers' transactions.
//!
//! Its markers are appended under its lock, so the machine sees them in the order of the log, and
//! an operation that finds a transaction open can write to it before it ends.

use std::sync::Arc;

use klamm_records::Marker;
use klamm_replication::{Replica, Ticket, TransactionProtocol};
use klamm_wire::ErrorCode;

use super::LedShard;
use crate::clock;
use crate::coordinators::{Coordinators, Role};

impl<R: Role> Coordinators<R> {
    /// The shard of this partition of the topic, if this node leads it.
    pub(crate) fn shard_at(&self, index: i32) -> Option<Arc<LedShard<R>>> {
        self.0.shards.load().get(usize::try_from(index).ok()?)?.clone()
    }
}

impl<R: Role> LedShard<R> {
    /// Its partition.
    pub(crate) fn replica(&self) -> &Replica {
        &self.replica.replica
    }

    /// As [`Replica::append_marker`], and ends the transaction in the machine too. The errors are a
    /// partition's, since that is what the marker's sender takes it for.
    pub(crate) fn append_marker(
        &self,
        marker: Marker,
        protocol: TransactionProtocol,
    ) -> Result<Ticket, ErrorCode> {
        let mut outcome = Err(ErrorCode::NOT_LEADER_OR_FOLLOWER);
        let append = |epoch| {
            let ticket = self.replica().append_marker(marker, protocol, Some(epoch), clock::now());
            outcome = ticket.map_err(|error| error.code());
            outcome.map(|ticket| ticket.end)
        };
        _ = self.change(|state| state.shard.end_transaction(marker, append));
        outcome
    }
}
