//! Deleting offsets on request.

use std::collections::BTreeSet;

use klamm_metadata::Image;
use klamm_wire::ErrorCode;
use klamm_wire::messages::offset_delete::{
    OffsetDeleteRequest, OffsetDeleteRequestTopic, OffsetDeleteResponsePartition,
    OffsetDeleteResponseTopic,
};

use super::tombstone;
use crate::{GroupCoordinator, Step};

impl GroupCoordinator {
    /// OffsetDelete. The offsets of a topic that the group's members read are refused.
    pub fn delete_offsets(
        &mut self,
        step: &mut Step,
        image: &Image,
        request: &OffsetDeleteRequest,
    ) -> Result<Vec<OffsetDeleteResponseTopic>, ErrorCode> {
        if request.group_id.is_empty() {
            return Err(ErrorCode::INVALID_GROUP_ID);
        }
        let (id, group) =
            self.groups.get_key_value(&*request.group_id).ok_or(ErrorCode::GROUP_ID_NOT_FOUND)?;
        group.membership.admit_offset_delete()?;

        let mut doomed = BTreeSet::new();
        let delete_from_topic = |asked: &OffsetDeleteRequestTopic| {
            let topic = image.topic_named(&asked.name);
            let partitions = asked.partitions.iter().map(|partition| {
                let partition_index = partition.partition_index;
                let topic = topic.filter(|topic| topic.partition(partition_index).is_some());
                let error_code = match topic {
                    None => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
                    Some(topic) if group.membership.is_subscribed_to(&topic.name) => {
                        ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC
                    }
                    Some(topic) => {
                        if group.offsets.get(&topic.name, partition_index).is_some()
                            || group.offsets.is_pending(&topic.name, partition_index)
                        {
                            doomed.insert((&topic.name, partition_index));
                        }
                        ErrorCode::NONE
                    }
                };
                OffsetDeleteResponsePartition { partition_index, error_code }
            });
            OffsetDeleteResponseTopic { name: asked.name.clone(), partitions: partitions.collect() }
        };
        let topics = request.topics.iter().map(delete_from_topic).collect();
        let tombstones = doomed.into_iter().map(|(topic, index)| tombstone(id, topic, index));
        self.delete(step, tombstones.collect());
        Ok(topics)
    }
}
