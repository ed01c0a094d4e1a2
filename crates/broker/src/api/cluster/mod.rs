//! The APIs that describe the cluster and change its topics.

mod acls;
mod create_partitions;
mod create_topics;
mod delete_topics;
mod describe_cluster;
mod describe_topic_partitions;
mod metadata;
#[cfg(test)]
mod tests;
mod view;

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

use klamm_controller::Refusal;
use klamm_metadata::settings::BrokerSettings;
use klamm_wire::{ErrorCode, Str};

pub(super) use describe_cluster::CONTROLLERS;

use super::ApiTable;
use crate::cluster::{Controller, Images};

pub(crate) fn register(
    table: &mut ApiTable,
    settings: &Arc<BrokerSettings>,
    images: &Images,
    controller: &Controller,
) {
    let (node, (settings, images, controller)) =
        (settings.node_id, (|| settings.clone(), || images.clone(), || controller.clone()));
    table.add(metadata::Metadata {
        settings: settings(),
        images: images(),
        controller: controller(),
    });
    table.add(describe_cluster::DescribeCluster { node, images: images() });
    table.add(describe_topic_partitions::DescribeTopicPartitions {
        settings: settings(),
        images: images(),
        controller: controller(),
    });
    table.add(create_topics::CreateTopics {
        settings: settings(),
        images: images(),
        controller: controller(),
    });
    table.add(delete_topics::DeleteTopics { controller: controller() });
    table.add(create_partitions::CreatePartitions { controller: controller() });
    table.add(acls::DescribeAcls);
    table.add(acls::CreateAcls);
    table.add(acls::DeleteAcls);
}

/// A result's error code and message.
pub(super) fn error_fields<T>(result: &Result<T, Refusal>) -> (ErrorCode, Option<Str>) {
    match result {
        Ok(_) => (ErrorCode::NONE, None),
        Err(refusal) => (refusal.code, Some(refusal.message.as_str().into())),
    }
}

/// A filter that passes each key the first time. What a request repeats is answered once.
pub(super) fn first_time<K: Hash + Eq>() -> impl FnMut(K) -> bool {
    let mut seen = HashSet::new();
    move |key| seen.insert(key)
}
