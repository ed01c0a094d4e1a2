//! What a broker tells the controller about its replicas.

use klamm_wire::{BrokerEpoch, LeaderEpoch, NodeId, PartitionEpoch, PartitionId, Uuid};
use serde::{Deserialize, Serialize};

use crate::LogEnd;

/// News of one replica. It may arrive late or twice, so it names the state that it is about, and
/// the controller refuses it on any other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// The partition.
    pub partition: PartitionId,
    /// The leader epoch that the broker knew.
    pub leader_epoch: LeaderEpoch,
    /// The partition epoch that the broker knew.
    pub partition_epoch: PartitionEpoch,
    /// The news.
    pub finding: Finding,
}

/// What a [`Report`] says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Finding {
    /// The leader wants the in-sync set to be itself and these followers (KIP-497).
    ///
    /// Each has the broker epoch in which it last fetched, if it has. One that has restarted since
    /// may have lost its log, and is not admitted (KIP-903).
    InSync(Vec<(NodeId, Option<BrokerEpoch>)>),
    /// The replica is a survivor, and its log ends here.
    LogEnd(LogEnd),
    /// The log is damaged. It is erased and rebuilt once it is neither in sync nor eligible, and
    /// another replica leads.
    Damaged,
    /// The disk has no room for more, so the partition should go on without this replica if it can.
    OutOfSpace,
    /// The replica is whole and synced in this directory, and takes no writes in the old one.
    Moved(Uuid),
}
