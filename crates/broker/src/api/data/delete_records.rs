//! DeleteRecords. The reply waits until every replica on a serving broker has its new log start on
//! disk, so that no change of leader brings the records back.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::time::Duration;

use klamm_metadata::{Action, Resource, is_internal_topic};
use klamm_replication::Replica;
use klamm_wire::messages::delete_records::{
    DeleteRecordsPartition, DeleteRecordsPartitionResult, DeleteRecordsRequest,
    DeleteRecordsResponse, DeleteRecordsTopicResult,
};
use klamm_wire::{ErrorCode, Offset};
use tokio::time::{Instant, timeout_at};

use crate::api::{Api, Caller};
use crate::replicas::{Replicas, TopicRef};
use crate::{blocking, clock};

/// The offset that stands for the high watermark.
const ALL_COMMITTED: i64 = -1;

pub(super) struct DeleteRecords {
    pub(super) replicas: Replicas,
}

impl Api for DeleteRecords {
    type Request = DeleteRecordsRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: DeleteRecordsRequest,
    ) -> DeleteRecordsResponse {
        let deadline = Instant::now() + Duration::from_millis(request.timeout_ms.max(0) as u64);
        let replicas = self.replicas.clone();
        let check = |name: &str| caller.check_topic(Action::Delete, TopicRef::Name(name));
        let checks: Vec<_> = request.topics.iter().map(|topic| check(&topic.name)).collect();
        let begun = self.begin(caller, &request, &checks).await;
        let checks = checks.into_iter().map(move |allowed| allowed.and(begun));
        let deletions = request.topics.into_iter().zip(checks).map(move |(topic, allowed)| {
            let delete = |asked: &DeleteRecordsPartition| {
                (
                    asked.partition_index,
                    allowed.and_then(|()| delete(&replicas, &topic.name, asked)),
                )
            };
            (topic.partitions.iter().map(delete).collect::<Vec<_>>(), topic.name)
        });

        let mut topics = Vec::new();
        for (deletions, name) in blocking::run(|| deletions.collect::<Vec<_>>()).await {
            let mut partitions = Vec::new();
            for (partition_index, deleted) in deletions {
                let low_watermark = match deleted {
                    Ok((replica, start)) => await_followers(&replica, start, deadline).await,
                    Err(code) => Err(code),
                };
                partitions.push(DeleteRecordsPartitionResult {
                    partition_index,
                    low_watermark: Offset::to_wire(low_watermark.ok()),
                    error_code: low_watermark.err().unwrap_or_default(),
                });
            }
            topics.push(DeleteRecordsTopicResult { name, partitions });
        }
        DeleteRecordsResponse { topics, ..Default::default() }
    }
}

impl DeleteRecords {
    /// Commits to the audit trail what is about to be deleted from the partitions that are here.
    async fn begin(
        &self,
        caller: &Caller,
        request: &DeleteRecordsRequest,
        checks: &[Result<(), ErrorCode>],
    ) -> Result<(), ErrorCode> {
        let mut intents = BTreeMap::<_, Vec<_>>::new();
        let allowed = request.topics.iter().zip(checks).filter(|(_, allowed)| allowed.is_ok());
        for (topic, _) in allowed {
            if is_internal_topic(&topic.name) {
                caller.note_tampering("DeleteRecords", &topic.name);
                continue;
            }
            for &DeleteRecordsPartition { partition_index: index, offset } in &topic.partitions {
                if self.replicas.find(TopicRef::Name(&topic.name), index).is_ok() {
                    intents.entry(&*topic.name).or_default().push(match offset {
                        ALL_COMMITTED => format!("all of partition {index}"),
                        _ => format!("partition {index} below {offset}"),
                    });
                }
            }
        }
        let intents = intents
            .into_iter()
            .map(|(name, cuts)| (Resource::topic(name).to_string(), cuts.join(", ")));
        caller
            .begin("DeleteRecords", intents.collect())
            .await
            .map_err(|_| ErrorCode::REQUEST_TIMED_OUT)
    }
}

async fn await_followers(
    replica: &Replica,
    start: Offset,
    deadline: Instant,
) -> Result<Offset, ErrorCode> {
    match timeout_at(deadline, poll_fn(|cx| replica.poll_low_watermark(start, cx))).await {
        Ok(outcome) => outcome.map_err(|error| error.code()),
        Err(_) => Err(ErrorCode::REQUEST_TIMED_OUT),
    }
}

/// Deletes on the leader, and gives its new log start.
fn delete(
    replicas: &Replicas,
    topic: &str,
    asked: &DeleteRecordsPartition,
) -> Result<(Replica, Offset), ErrorCode> {
    let replica = replicas.find(TopicRef::Name(topic), asked.partition_index)?;
    if is_internal_topic(topic) {
        return Err(ErrorCode::INVALID_TOPIC_EXCEPTION);
    }
    let config = replica.config();
    if config.log.compact && !config.log.delete {
        return Err(ErrorCode::POLICY_VIOLATION);
    }
    let offset = (asked.offset != ALL_COMMITTED).then_some(Offset(asked.offset));
    let start = replica.delete_records(offset, clock::now()).map_err(|error| error.code())?;
    Ok((replica, start))
}
