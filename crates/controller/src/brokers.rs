//! Brokers joining the cluster, for the first time or after a restart.

use klamm_metadata::{Broker, Endpoint, Image, Partition, Record};
use klamm_wire::{BrokerEpoch, NodeId, Uuid};
use serde::{Deserialize, Serialize};

use crate::refusal::refuse;
use crate::{Draft, Operation, Refusal};

/// What a broker says about itself each time it starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registration {
    /// Its `node.id`.
    pub id: NodeId,
    /// The cluster that it was told to join or that its data belongs to, if any.
    pub cluster_id: Option<String>,
    /// Its `broker.rack`.
    pub rack: Option<String>,
    /// Its advertised addresses.
    pub endpoints: Vec<Endpoint>,
    /// The ids of its data directories.
    pub directories: Vec<Uuid>,
}

impl Operation for Registration {
    const NAME: &'static str = "Registration";
    type Outcome = Result<BrokerEpoch, Refusal>;

    fn decide(self, draft: &mut Draft<'_>) -> Self::Outcome {
        draft.register_broker(self)
    }
}

impl Draft<'_> {
    /// Admits a broker under a new epoch. The first broker also gives the cluster its id.
    pub fn register_broker(&mut self, registration: Registration) -> Result<BrokerEpoch, Refusal> {
        let Registration { id, cluster_id, rack, endpoints, directories } = registration;
        if directories.is_empty() {
            refuse!(INVALID_REGISTRATION, "broker {id} has no data directory: set log.dirs");
        }
        match (self.image.cluster_id(), cluster_id) {
            ("", theirs) => {
                let random = || Uuid::from_random(self.controller.random.u128(..)).to_string();
                let cluster_id = theirs.unwrap_or_else(random);
                self.record(Record::ClusterId(cluster_id));
            }
            (ours, Some(theirs)) if ours != theirs => refuse!(
                INCONSISTENT_CLUSTER_ID,
                "broker {id} belongs to cluster {theirs:?}, but the metadata is that of cluster \
                 {ours:?}: check CLUSTER_ID, log.dirs and metadata.log.dir"
            ),
            _ => {}
        }
        // The version keeps epochs rising for an id that was unregistered in between.
        let previous = self.image.broker(id).map_or(0, |broker| broker.epoch.0);
        let epoch = BrokerEpoch(previous.max(self.image.version().0 as i64) + 1);
        self.record(Record::Broker(Broker {
            id,
            epoch,
            rack,
            endpoints,
            directories,
            ..Broker::default()
        }));

        let image = self.image.clone();
        for topic in image.topics() {
            self.revise_partitions(topic, |partition| after_restart(&image, partition, id));
        }
        Ok(epoch)
    }

    /// Refuses a request from an earlier life of the broker.
    pub(crate) fn check_broker_epoch(&self, id: NodeId, epoch: BrokerEpoch) -> Result<(), Refusal> {
        if self.image.broker(id).is_none_or(|broker| broker.epoch != epoch) {
            refuse!(STALE_BROKER_EPOCH, "broker {id} is not registered with epoch {epoch}");
        }
        Ok(())
    }
}

/// A broker that restarts may have lost writes that it had not synced. So it has to catch up before
/// it counts as in sync again, unless no other replica is known to have every committed record.
/// Even then it leads in a new epoch, by which followers and consumers notice what it lost.
fn after_restart(image: &Image, partition: &mut Partition, broker: NodeId) {
    partition.eligible.retain(|&replica| replica != broker);
    if partition.in_sync != [broker] {
        partition.in_sync.retain(|&replica| replica != broker);
    } else if let Some(position) = partition.eligible.iter().position(|&id| image.is_live(id)) {
        partition.in_sync = vec![partition.eligible.remove(position)];
    }
    if partition.leader == Some(broker) || partition.in_sync == [broker] {
        let can_lead = |id: &NodeId| partition.in_sync.contains(id) && image.is_live(*id);
        partition.leader = partition.replicas.iter().copied().find(can_lead);
        partition.leader_epoch.0 += 1;
    }
}
