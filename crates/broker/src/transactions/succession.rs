//! Keeps a partition's leader from believing a coordinator that has been deposed.
//!
//! One that does not know it yet still calls a transaction open that its successor has ended. In the
//! classic protocol nothing else would then keep a late batch out of the partition.

use klamm_coordinator::partition_for;
use klamm_wire::LeaderEpoch;

use super::{TransactionRole, Transactions};
use crate::coordinators::Role;

impl Transactions {
    /// Whether [`Transactions::enlist`] would ask the coordinator that sent a marker for `id` in
    /// `epoch`, or a later one, once this node has tried to catch up with the controller.
    pub(crate) async fn has_heard_of(&self, id: &str, epoch: LeaderEpoch) -> bool {
        if self.coordinator_epoch(id) < Some(epoch) {
            // This future is large, and every transactional write would otherwise carry it.
            Box::pin(self.0.controller.catch_up()).await;
        }
        self.coordinator_epoch(id) >= Some(epoch)
    }

    fn coordinator_epoch(&self, id: &str) -> Option<LeaderEpoch> {
        let image = self.0.shards.image();
        let topic = image.topic_named(TransactionRole::TOPIC)?;
        Some(topic.partition(partition_for(id, topic.partition_count()))?.leader_epoch)
    }
}
