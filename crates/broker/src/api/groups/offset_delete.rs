//! OffsetDelete. Partitions fail separately.

use klamm_metadata::Action;
use klamm_wire::ErrorCode;
use klamm_wire::messages::offset_delete::{
    OffsetDeleteRequest, OffsetDeleteRequestTopic, OffsetDeleteResponse,
    OffsetDeleteResponsePartition, OffsetDeleteResponseTopic,
};

use super::check_group;
use crate::api::{Api, Caller};
use crate::groups::Groups;
use crate::replicas::TopicRef;

pub(super) struct OffsetDelete(pub(super) Groups);

impl Api for OffsetDelete {
    type Request = OffsetDeleteRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        mut request: OffsetDeleteRequest,
    ) -> OffsetDeleteResponse {
        if let Err(error_code) = check_group(caller, Action::Delete, &request.group_id) {
            return OffsetDeleteResponse { error_code, ..Default::default() };
        }
        let denied = caller.set_aside(&mut request.topics, |topic| {
            caller.check_topic(Action::Read, TopicRef::Name(&topic.name))
        });
        let deleted = async {
            let topics = Vec::from_iter(request.topics.iter().map(|topic| &*topic.name)).join(", ");
            super::begin(caller, &self.0, "OffsetDelete", &request.group_id, topics).await?;
            let delete = self.0.run(&request.group_id, |groups, step, image| {
                groups.delete_offsets(step, image, &request)
            });
            delete.await?
        };
        match deleted.await {
            Ok(mut topics) => {
                topics.extend(denied.into_iter().map(refused));
                OffsetDeleteResponse { topics, ..Default::default() }
            }
            Err(error_code) => OffsetDeleteResponse { error_code, ..Default::default() },
        }
    }
}

fn refused(
    (topic, error_code): (OffsetDeleteRequestTopic, ErrorCode),
) -> OffsetDeleteResponseTopic {
    let indexes = topic.partitions.iter().map(|partition| partition.partition_index);
    let partitions = indexes
        .map(|partition_index| OffsetDeleteResponsePartition { partition_index, error_code });
    OffsetDeleteResponseTopic { partitions: partitions.collect(), name: topic.name }
}
