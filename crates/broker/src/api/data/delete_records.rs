//! DeleteRecords. The new log start is on disk before the reply.

use klamm_metadata::is_internal_topic;
use klamm_wire::messages::delete_records::{
    DeleteRecordsPartition, DeleteRecordsPartitionResult, DeleteRecordsRequest,
    DeleteRecordsResponse, DeleteRecordsTopicResult,
};
use klamm_wire::{ErrorCode, Offset};

use crate::api::{Api, Caller};
use crate::blocking;
use crate::replicas::{Replicas, TopicRef};

/// The offset that stands for the high watermark.
const ALL_COMMITTED: i64 = -1;

pub(super) struct DeleteRecords {
    pub(super) replicas: Replicas,
}

impl Api for DeleteRecords {
    type Request = DeleteRecordsRequest;

    async fn handle(
        &self,
        _: &Caller,
        _: i16,
        request: DeleteRecordsRequest,
    ) -> DeleteRecordsResponse {
        let replicas = self.replicas.clone();
        let topics = request.topics.into_iter().map(move |topic| {
            let partitions = topic.partitions.iter().map(|asked| {
                let start = delete(&replicas, &topic.name, asked);
                DeleteRecordsPartitionResult {
                    partition_index: asked.partition_index,
                    low_watermark: Offset::to_wire(start.ok()),
                    error_code: start.err().unwrap_or_default(),
                }
            });
            DeleteRecordsTopicResult { partitions: partitions.collect(), name: topic.name }
        });
        DeleteRecordsResponse {
            topics: blocking::run(|| topics.collect()).await,
            ..Default::default()
        }
    }
}

fn delete(
    replicas: &Replicas,
    topic: &str,
    asked: &DeleteRecordsPartition,
) -> Result<Offset, ErrorCode> {
    let replica = replicas.find(TopicRef::Name(topic), asked.partition_index)?;
    if is_internal_topic(topic) {
        return Err(ErrorCode::INVALID_TOPIC_EXCEPTION);
    }
    let config = replica.config();
    if config.log.compact && !config.log.delete {
        return Err(ErrorCode::POLICY_VIOLATION);
    }
    let offset = (asked.offset != ALL_COMMITTED).then_some(Offset(asked.offset));
    replica.delete_records(offset).map_err(|error| error.code())
}
