//! How much disk space topics take.

use std::collections::BTreeMap;

use klamm_client::{Disks, Partition, Topic, TopicPartition};
use klamm_wire::NodeId;
use tokio::task::JoinSet;

use crate::output::{nodes, note};
use crate::session::Session;

/// What the brokers that answered hold.
pub(super) struct Sizes(BTreeMap<NodeId, Disks>);

impl Sizes {
    /// Asks every broker about `topic`, or about all topics. A size is only ever part of a command's
    /// result, so a broker that is down or forbids the question is a note and no failure.
    pub(super) async fn measure(session: &Session, topic: Option<&Topic>) -> Sizes {
        let client = session.brisk_client();
        let asked = client.brokers().into_keys().map(|node| {
            let (client, topic) = (client.clone(), topic.cloned());
            async move { (node, client.disks(node, topic.as_ref()).await) }
        });
        let (mut answers, mut failures) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        for (node, answer) in BTreeMap::from_iter(JoinSet::from_iter(asked).join_all().await) {
            match answer {
                Ok(disks) => drop(answers.insert(node, disks)),
                Err(error) => failures.entry(error.to_string()).or_default().push(node),
            }
        }
        for (reason, silent) in failures {
            note!("No sizes from {}: {reason}", nodes(&silent));
        }
        Sizes(answers)
    }

    /// The size of the partition's largest replica, unless none of its brokers answered.
    pub(super) fn of_partition(&self, topic: &Topic, partition: &Partition) -> Option<u64> {
        self.of_replicas(topic, partition).max()
    }

    /// The size of one copy of the topic, if every partition's is known.
    pub(super) fn of_topic(&self, topic: &Topic) -> Option<u64> {
        topic.partitions.iter().map(|partition| self.of_partition(topic, partition)).sum()
    }

    /// The size of all the replicas whose brokers answered.
    pub(super) fn on_disk(&self, topic: &Topic) -> Option<u64> {
        let replicas = topic.partitions.iter().flat_map(|it| self.of_replicas(topic, it));
        replicas.reduce(u64::saturating_add)
    }

    fn of_replicas(&self, topic: &Topic, partition: &Partition) -> impl Iterator<Item = u64> {
        let name = TopicPartition::new(&topic.name, partition.index);
        let holders = partition.replicas.iter().filter_map(|node| self.0.get(node));
        holders.map(move |disks| disks.bytes.get(&name).copied().unwrap_or_default())
    }
}

/// The share of `bytes` that `part` of `whole` records take, if all are of one size.
pub(super) fn estimate(bytes: u64, part: u64, whole: u64) -> u64 {
    (u128::from(bytes) * u128::from(part)).checked_div(whole.into()).unwrap_or_default() as u64
}
