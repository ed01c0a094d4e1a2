//! OffsetCommit.

use klamm_metadata::{Image, Topic};
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
    OffsetCommitResponse, OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use klamm_wire::{ErrorCode, Offset, PartitionId, Timestamp, TopicId};

use super::Committed;
use crate::membership::{Claim, Committer};
use crate::record::OffsetRecord;
use crate::{GroupCoordinator, Name, Step};

const FIRST_VERSION_WITH_MEMBER_EPOCHS: i16 = 9;
const FIRST_VERSION_WITH_TOPIC_IDS: i16 = 10;
const DEFAULT_RETENTION: i64 = -1;

impl GroupCoordinator {
    /// OffsetCommit. The partitions that are accepted are written as one batch.
    pub fn commit_offsets(
        &mut self,
        step: &mut Step,
        image: &Image,
        version: i16,
        request: &OffsetCommitRequest,
    ) -> OffsetCommitResponse {
        let group = self.kept_id(&request.group_id);
        let mut records = Vec::new();
        let response = respond(image, version, request, |topic, partition| {
            let committed = committed(step.now().wall, request.retention_time_ms, topic, partition);
            self.accept_offset(&mut records, &group, topic, partition.partition_index, committed)
        });
        let committer = Committer {
            claim: Claim {
                member: &request.member_id,
                instance: request.group_instance_id.as_deref(),
            },
            epoch: request.generation_id_or_member_epoch,
            is_transactional: false,
            knows_epochs: version >= FIRST_VERSION_WITH_MEMBER_EPOCHS,
        };
        if let Err(code) = self.admit_commit(step, image, &group, committer, &records) {
            return commit_refusal(image, version, request, code);
        }
        if let Err(error) = step.write(records.iter().map(OffsetRecord::encode)) {
            tracing::warn!(?group, "refused a commit of {} offsets: {error}", records.len());
            return commit_refusal(image, version, request, ErrorCode::UNKNOWN_SERVER_ERROR);
        }
        records.into_iter().for_each(|record| self.apply(record));
        self.schedule_expiry_check(step);
        response
    }

    /// Adds the record for one partition of a commit to `records`, or says why not.
    pub(super) fn accept_offset(
        &self,
        records: &mut Vec<OffsetRecord>,
        group: &Name,
        topic: &Topic,
        partition: i32,
        committed: Committed,
    ) -> ErrorCode {
        if committed.metadata.encode_utf16().count() > self.settings.offset_metadata_max {
            return ErrorCode::OFFSET_METADATA_TOO_LARGE;
        }
        let (group, topic) = (group.clone(), topic.name.clone());
        records.push(OffsetRecord { group, topic, partition, committed: Some(committed) });
        ErrorCode::NONE
    }

    /// The id of a group as it is kept, or would be.
    pub(super) fn kept_id(&self, group: &str) -> Name {
        self.groups.get_key_value(group).map_or_else(|| group.into(), |(id, _)| id.clone())
    }

    /// Checks that `committer` may write `records` for the group.
    pub(super) fn admit_commit(
        &mut self,
        step: &mut Step,
        image: &Image,
        group: &str,
        committer: Committer<'_>,
        records: &[OffsetRecord],
    ) -> Result<(), ErrorCode> {
        let partitions = records.iter().filter_map(|record| {
            let topic = image.topic_named(&record.topic)?.id;
            Some(PartitionId { topic, index: record.partition })
        });
        let existing = self.change_membership(step, group, |group, step, _| {
            group.admit_commit(step, committer, partitions)
        });
        existing.unwrap_or(match committer {
            // A consumer that assigns its own partitions, or a tool. Its commit makes the group.
            Committer { epoch: ..0, .. } => Ok(()),
            Committer { knows_epochs: true, .. } => Err(ErrorCode::GROUP_ID_NOT_FOUND),
            _ => Err(ErrorCode::ILLEGAL_GENERATION),
        })
    }
}

/// The response that fails every partition with `code`, except those that do not exist.
pub fn commit_refusal(
    image: &Image,
    version: i16,
    request: &OffsetCommitRequest,
    code: ErrorCode,
) -> OffsetCommitResponse {
    respond(image, version, request, |_, _| code)
}

/// Builds the response, asking `decide` about each partition that exists.
fn respond(
    image: &Image,
    version: i16,
    request: &OffsetCommitRequest,
    mut decide: impl FnMut(&Topic, &OffsetCommitRequestPartition) -> ErrorCode,
) -> OffsetCommitResponse {
    let respond_to_topic = |asked: &OffsetCommitRequestTopic| {
        let by_id = (version >= FIRST_VERSION_WITH_TOPIC_IDS).then_some(TopicId(asked.topic_id));
        let topic = super::find_topic(image, by_id, &asked.name);
        let partitions = asked.partitions.iter().map(|partition| {
            let partition_index = partition.partition_index;
            let error_code = super::with_partition(topic, partition_index)
                .map_or_else(|code| code, |topic| decide(topic, partition));
            OffsetCommitResponsePartition { partition_index, error_code }
        });
        OffsetCommitResponseTopic {
            name: asked.name.clone(),
            topic_id: asked.topic_id,
            partitions: partitions.collect(),
        }
    };
    let topics = request.topics.iter().map(respond_to_topic).collect();
    OffsetCommitResponse { topics, ..Default::default() }
}

fn committed(
    now: Timestamp,
    retention_ms: i64,
    topic: &Topic,
    partition: &OffsetCommitRequestPartition,
) -> Committed {
    // Never before 0, because a stored -1 means that there is no expiry time.
    let expires_at = (retention_ms != DEFAULT_RETENTION)
        .then(|| now.plus_millis(retention_ms).max(Timestamp(0)));
    Committed {
        offset: Offset(partition.committed_offset),
        leader_epoch: partition.committed_leader_epoch,
        metadata: partition.committed_metadata.as_deref().unwrap_or("").into(),
        committed_at: now,
        expires_at,
        topic_id: expires_at.is_none().then_some(topic.id),
    }
}
