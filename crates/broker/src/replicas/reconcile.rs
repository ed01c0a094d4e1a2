//! Makes the replicas on this node match each new image.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_metadata::settings::{BrokerSettings, Defaults, TopicSettings};
use klamm_metadata::{ConfigScope, Delta, Image, Partition, Topic};
use klamm_replication::{Replica, ReplicaConfig};
use klamm_wire::{NodeId, PartitionId, TopicId};
use parking_lot::Mutex;

use super::{Hosted, ReplicaHandle, Replicas};
use crate::clock;
use crate::cluster::Subscriber;
use crate::storage::{Directories, Recovered};

/// The only writer of [`Replicas`].
pub(crate) struct Reconciler {
    settings: Arc<BrokerSettings>,
    directories: Directories,
    replicas: Replicas,
    /// Logs on disk that no image has yet given to this node. They are never erased for that
    /// alone, since the image may be what is behind or wrong.
    unclaimed: Mutex<BTreeMap<PartitionId, Recovered>>,
}

/// The settings of the topics met so far in one change, with and without other replicas.
type Configs = BTreeMap<(TopicId, bool), Arc<ReplicaConfig>>;

impl Reconciler {
    pub(crate) fn new(
        settings: Arc<BrokerSettings>,
        directories: Directories,
        recovered: Vec<Recovered>,
    ) -> (Reconciler, Replicas) {
        let replicas = Replicas { node: settings.node_id, hosted: Arc::default() };
        let unclaimed = recovered.into_iter().map(|found| (found.log.partition(), found)).collect();
        let unclaimed = Mutex::new(unclaimed);
        (Reconciler { settings, directories, replicas: replicas.clone(), unclaimed }, replicas)
    }

    fn delete_topics(&self, hosted: &mut Hosted, image: &Image, delta: &Delta) {
        for old in delta.deleted_topics.iter().filter_map(|deleted| hosted.image.topic(deleted.id))
        {
            for index in 0..old.partition_count() {
                if let Some(handle) = hosted.replicas.remove(&PartitionId { topic: old.id, index })
                {
                    handle.directory.delete(&handle.replica);
                }
            }
        }
        let mut unclaimed = self.unclaimed.lock();
        for (_, found) in unclaimed.extract_if(.., |id, _| image.is_deleted(id.topic)) {
            found.directory.data.delete(&found.log);
        }
    }

    fn update_partitions(&self, hosted: &mut Hosted, image: &Image, delta: &Delta) {
        let (now, mut configs) = (clock::monotonic(), Configs::new());
        let mut homeless = BTreeSet::new();
        for id in affected_partitions(image, delta, self.settings.node_id) {
            let Some(topic) = image.topic(id.topic) else { continue };
            let is_here =
                |partition: &&Arc<Partition>| partition.replicas.contains(&self.settings.node_id);
            let Some(partition) = topic.partition(id.index).filter(is_here) else { continue };
            let config = self.config(&mut configs, image, topic, partition);
            if let Some(handle) = hosted.replicas.get(&id) {
                handle.replica.set_config(config);
                handle.replica.assign(partition, now);
            } else if let Some(handle) = self.open(topic, id, partition, config) {
                handle.replica.assign(partition, now);
                hosted.replicas.insert(id, handle);
            } else {
                homeless.insert(&topic.name);
            }
        }
        for topic in homeless {
            tracing::error!(
                "topic {topic} has partitions in a data directory that this node no longer has, \
                 and they stay offline: put it back in log.dirs, or delete the topic"
            );
        }
    }

    /// Gives `None` if the replica's directory is missing. An empty log in its place would hide
    /// that its records are gone.
    fn open(
        &self,
        topic: &Topic,
        id: PartitionId,
        partition: &Partition,
        config: Arc<ReplicaConfig>,
    ) -> Option<ReplicaHandle> {
        let node = self.settings.node_id;
        let Recovered { directory, log } = self.unclaimed.lock().remove(&id).or_else(|| {
            let directory = self.directories.with_id(partition.directory_on(node)?)?.clone();
            let log = directory.data.create_log(&topic.name, id, config.log.clone());
            Some(Recovered { directory, log })
        })?;
        let replica = Replica::new(node, log, config);
        directory.attach(&replica);
        Some(ReplicaHandle { replica, directory })
    }

    fn config(
        &self,
        configs: &mut Configs,
        image: &Image,
        topic: &Topic,
        partition: &Partition,
    ) -> Arc<ReplicaConfig> {
        let unreplicated = partition.replicas.len() == 1;
        let resolve = || {
            let settings =
                TopicSettings::resolve(&topic.overrides, Defaults::of(image, &self.settings));
            Arc::new(ReplicaConfig::new(&settings, &self.settings, unreplicated))
        };
        configs.entry((topic.id, unreplicated)).or_insert_with(resolve).clone()
    }

    fn warn_of_unclaimed(&self) {
        let unclaimed = self.unclaimed.lock();
        let places =
            unclaimed.values().map(|found| (found.log.topic(), found.directory.data.path()));
        for (topic, path) in places.collect::<BTreeSet<_>>() {
            tracing::warn!(
                "{path:?} has logs of topic {topic:?} that the metadata does not give to this \
                 node; they are kept and not served, and can be removed while it is stopped"
            );
        }
    }
}

impl Subscriber for Reconciler {
    async fn adopt(&self, image: Arc<Image>, delta: Delta) {
        let previous = {
            let mut hosted = self.replicas.hosted.write();
            self.delete_topics(&mut hosted, &image, &delta);
            self.update_partitions(&mut hosted, &image, &delta);
            std::mem::replace(&mut hosted.image, image)
        };
        if previous.cluster_id().is_empty() {
            self.warn_of_unclaimed();
        }
    }
}

/// The partitions whose state or settings changed.
fn affected_partitions(image: &Image, delta: &Delta, node: NodeId) -> BTreeSet<PartitionId> {
    let changed = |scope| delta.changed_configs.contains(&scope);
    let reconfigured: Vec<_> =
        if changed(ConfigScope::Cluster) || changed(ConfigScope::Broker(node)) {
            image.topics().collect()
        } else {
            let topic = |scope: &ConfigScope| match scope {
                ConfigScope::Topic(id) => image.topic(*id),
                ConfigScope::Cluster | ConfigScope::Broker(_) => None,
            };
            delta.changed_configs.iter().filter_map(topic).collect()
        };
    let reconfigured = reconfigured.into_iter().flat_map(|topic| {
        (0..topic.partition_count()).map(|index| PartitionId { topic: topic.id, index })
    });
    reconfigured.chain(delta.changed_partitions.iter().copied()).collect()
}
