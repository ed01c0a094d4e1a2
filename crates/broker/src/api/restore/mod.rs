//! Klamm's own APIs for deleted topics that can still be restored. A right on such a topic is the
//! right on the name that it had.

mod describe_restoration;
mod list_deleted_topics;
mod purge_topic;
mod restore_topic;

use std::sync::Arc;

use klamm_controller::Refusal;
use klamm_metadata::{Action, Image, Resource};
use klamm_wire::{ErrorCode, TopicId};

use super::{ApiTable, Caller};
use crate::cluster::{Controller, Images};
use crate::replicas::Replicas;

pub(crate) fn register(
    table: &mut ApiTable,
    images: &Images,
    controller: &Controller,
    replicas: &Replicas,
) {
    let (images, controller) = (|| images.clone(), || controller.clone());
    table.add(list_deleted_topics::ListDeletedTopics { images: images() });
    table.add(restore_topic::RestoreTopic { images: images(), controller: controller() });
    table.add(purge_topic::PurgeTopic { images: images(), controller: controller() });
    table.add(describe_restoration::DescribeRestoration { replicas: replicas.clone() });
}

/// Puts `check` to the last name of the topic `id`, which a refusal does not give away.
fn check_by_id(
    caller: &Caller,
    image: &Image,
    id: TopicId,
    check: impl FnOnce(&str) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    let name = last_name(image, id)?;
    check(&name).map_err(|refusal| match caller.could(Action::Describe, Resource::topic(&name)) {
        true => refusal,
        false => {
            Refusal::new(refusal.code, format!("the topic with the id {id} may not be described"))
        }
    })
}

/// The name that a topic has, or had when it was retired.
fn last_name(image: &Image, id: TopicId) -> Result<Arc<str>, Refusal> {
    let topic = image.retired_topic(id).map(|retired| &retired.topic).or(image.topic(id));
    topic.map(|topic| topic.name.clone()).ok_or_else(|| {
        let message = format!("no deleted topic has the id {id}: it may have been purged");
        Refusal::new(ErrorCode::UNKNOWN_TOPIC_ID, message)
    })
}
