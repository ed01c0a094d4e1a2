//! Runs the group coordinator on the partitions of `__consumer_offsets` that this node leads.
//!
//! A request runs on its connection's task, under the lock of its shard, and then waits for the log
//! without the lock. Each shard has one task of its own, which loads it and keeps its deadlines.

mod shard;

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use klamm_coordinator::{BatchRules, Step, Ticket, partition_for};
use klamm_groups::{GroupCoordinator, GroupSettings, Reply};
use klamm_metadata::settings::{BrokerSettings, Defaults, TopicSettings};
use klamm_metadata::{Broker, Delta, Image, OFFSETS_TOPIC, Topic};
use klamm_records::Compression;
use klamm_wire::{ErrorCode, PartitionId};
use parking_lot::Mutex;
use shard::{LedShard, Shared};

use crate::cluster::{Controller, Subscriber};
use crate::replicas::Replicas;

/// How long FindCoordinator waits for the topic to be created and for shards to load. A client that
/// is refused instead backs off, some for a second.
const FIND_PATIENCE: Duration = Duration::from_secs(2);

/// The groups that this node coordinates.
#[derive(Clone)]
pub(crate) struct Groups(Arc<Inner>);

struct Inner {
    settings: Arc<BrokerSettings>,
    controller: Controller,
    replicas: Replicas,
    shared: Arc<Shared>,
    /// One for each partition of the topic; `None` where this node does not lead.
    shards: ArcSwap<Vec<Option<Arc<LedShard>>>>,
    /// Locked while `shards` is replaced, so that no shard starts after a shutdown.
    stopped: Mutex<bool>,
}

/// Nothing is coordinated until the first image is adopted, which the replicas must do first.
pub(crate) fn start(
    settings: Arc<BrokerSettings>,
    controller: Controller,
    replicas: Replicas,
) -> Groups {
    let shared = Arc::new(Shared {
        settings: group_settings(&settings),
        commit_timeout: settings.offsets_commit_timeout,
        image: ArcSwap::default(),
    });
    let (shards, stopped) = Default::default();
    Groups(Arc::new(Inner { settings, controller, replicas, shared, shards, stopped }))
}

fn group_settings(settings: &BrokerSettings) -> GroupSettings {
    GroupSettings {
        session_timeouts_ms: settings.group_min_session_timeout_ms
            ..=settings.group_max_session_timeout_ms,
        initial_rebalance_delay: settings.group_initial_rebalance_delay,
        members_max: settings.group_max_size,
        offset_metadata_max: settings.offset_metadata_max_bytes,
        offsets_retention_ms: settings.offsets_retention.as_millis() as i64,
        retention_check_interval: settings.offsets_retention_check_interval,
    }
}

fn batch_rules(settings: &BrokerSettings, image: &Image, topic: &Topic) -> BatchRules {
    let topic = TopicSettings::resolve(&topic.overrides, Defaults::of(image, settings));
    let compression = Compression::ALL[settings.offsets_topic_compression_codec as usize];
    BatchRules { compression, bytes_max: topic.max_message_bytes }
}

impl Subscriber for Groups {
    async fn adopt(&self, image: Arc<Image>, delta: Delta) {
        let stopped = self.0.stopped.lock();
        if *stopped {
            return;
        }
        // A commit reads the image under its shard's lock. So either it sees a topic's deletion, or
        // it is done before the offsets of that topic are deleted below.
        self.0.shared.image.store(image.clone());
        let topic = image.topic_named(OFFSETS_TOPIC);
        let shards = topic.map(|topic| self.shards_for(&image, topic)).unwrap_or_default();
        self.replace_shards(shards);
        if !delta.deleted_topics.is_empty() {
            self.0.shards.load().iter().flatten().for_each(|shard| shard.forget_deleted_topics());
        }
    }
}

impl Groups {
    /// Runs `operation` on the shard of `group_id`, and gives its result once all that it wrote or
    /// saw is committed.
    pub(crate) async fn run<T>(
        &self,
        group_id: &str,
        operation: impl FnOnce(&mut GroupCoordinator, &mut Step<Reply>, &Image) -> T,
    ) -> Result<T, ErrorCode> {
        self.shard_of(group_id)?.run(operation).await
    }

    /// Like [`Groups::run`], on every shard that this node leads.
    pub(crate) async fn read_all<T>(
        &self,
        read: impl Fn(&GroupCoordinator) -> T,
    ) -> Result<Vec<T>, ErrorCode> {
        let mut results = Vec::new();
        for shard in self.0.shards.load_full().iter().flatten() {
            match shard.run(|groups, _, _| read(groups)).await {
                Ok(result) => results.push(result),
                // Unless the shard is now another node's to report, the list would be incomplete.
                Err(ErrorCode::NOT_COORDINATOR) if shard.is_retired() => {}
                Err(ErrorCode::NOT_COORDINATOR) => {
                    return Err(ErrorCode::COORDINATOR_NOT_AVAILABLE);
                }
                Err(code) => return Err(code),
            }
        }
        Ok(results)
    }

    /// Runs an operation that is answered through a ticket. The wait can last minutes, so the future
    /// borrows nothing, and the caller can first drop its request.
    pub(crate) fn submit<F: FnOnce(&mut GroupCoordinator, &mut Step<Reply>, Ticket)>(
        &self,
        group_id: &str,
        operation: F,
    ) -> Result<shard::Submitted, ErrorCode> {
        Ok(self.shard_of(group_id)?.submit(operation))
    }

    /// The latest image.
    pub(crate) fn image(&self) -> Arc<Image> {
        self.0.shared.image.load_full()
    }

    /// The broker that coordinates each group, if one does. The first call creates the topic.
    pub(crate) async fn find(&self, group_ids: &[impl AsRef<str>]) -> Vec<Option<Arc<Broker>>> {
        _ = tokio::time::timeout(FIND_PATIENCE, self.prepare(group_ids)).await;
        let image = self.image();
        let coordinator_of = |group_id: &str| {
            let topic = image.topic_named(OFFSETS_TOPIC)?;
            let leader =
                topic.partition(partition_for(group_id, topic.partition_count()))?.leader?;
            image.broker(leader).filter(|broker| !broker.fenced).cloned()
        };
        group_ids.iter().map(|group_id| coordinator_of(group_id.as_ref())).collect()
    }

    /// Fails the requests that are waiting, and coordinates no more groups.
    pub(crate) fn shutdown(&self) {
        let mut stopped = self.0.stopped.lock();
        *stopped = true;
        self.replace_shards(Vec::new());
    }

    async fn prepare(&self, group_ids: &[impl AsRef<str>]) {
        if let Err(refusal) = self.0.controller.ensure_offsets_topic().await {
            return tracing::warn!("cannot create {OFFSETS_TOPIC}: {}", refusal.message);
        }
        for group_id in group_ids {
            if let Ok(shard) = self.shard_of(group_id.as_ref()) {
                shard.loaded().await;
            }
        }
    }

    fn shard_of(&self, group_id: &str) -> Result<Arc<LedShard>, ErrorCode> {
        let shards = self.0.shards.load();
        if shards.is_empty() {
            return Err(ErrorCode::NOT_COORDINATOR);
        }
        let index = partition_for(group_id, shards.len() as i32);
        shards[index as usize].clone().ok_or(ErrorCode::NOT_COORDINATOR)
    }

    /// Keeps the shards whose leadership goes on, and starts those that are new.
    fn shards_for(&self, image: &Image, topic: &Topic) -> Vec<Option<Arc<LedShard>>> {
        let Inner { settings, replicas, shared, shards, .. } = &*self.0;
        let (current, rules) = (shards.load(), batch_rules(settings, image, topic));
        let shards = topic.partitions().map(|(index, partition)| {
            partition.leader.filter(|leader| *leader == settings.node_id)?;
            let (id, epoch) = (PartitionId { topic: topic.id, index }, partition.leader_epoch);
            match current.get(index as usize) {
                Some(Some(shard)) if shard.leadership() == (id, epoch) => {
                    shard.set_rules(rules);
                    Some(shard.clone())
                }
                _ => Some(LedShard::start(shared, id, epoch, replicas.get(id)?, rules)),
            }
        });
        shards.collect()
    }

    fn replace_shards(&self, shards: Vec<Option<Arc<LedShard>>>) {
        let new = Arc::new(shards);
        for (index, old) in self.0.shards.swap(new.clone()).iter().enumerate() {
            let kept = new.get(index).and_then(Option::as_ref);
            if let Some(old) =
                old.as_ref().filter(|old| !kept.is_some_and(|it| Arc::ptr_eq(it, old)))
            {
                old.retire();
            }
        }
    }
}
