//! OffsetCommit. v2 to v4: the client's own retention. v6: leader epochs. v7: static members.
//! v9: member epochs, and GROUP_ID_NOT_FOUND. v10: topic ids. Partitions fail separately.

use klamm_groups::commit_refusal;
use klamm_metadata::Action;
use klamm_wire::ErrorCode;
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestTopic, OffsetCommitResponse,
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};

use super::check_group;
use crate::api::{Api, Caller};
use crate::groups::Groups;
use crate::replicas::TopicRef;

const TOPIC_IDS_FROM: i16 = 10;

pub(super) struct OffsetCommit(pub(super) Groups);

impl Api for OffsetCommit {
    type Request = OffsetCommitRequest;

    async fn handle(
        &self,
        caller: &Caller,
        version: i16,
        mut request: OffsetCommitRequest,
    ) -> OffsetCommitResponse {
        let allowed = check_group(caller, Action::Read, &request.group_id);
        let denied = caller.set_aside(&mut request.topics, |topic| {
            let topic = TopicRef::either(version >= TOPIC_IDS_FROM, &topic.name, topic.topic_id);
            allowed.and_then(|()| caller.check_topic(Action::Read, topic))
        });
        let mut response = OffsetCommitResponse::default();
        if allowed.is_ok() && (denied.is_empty() || !request.topics.is_empty()) {
            let commit = self.0.run(&request.group_id, |groups, step, image| {
                groups.commit_offsets(step, image, version, &request)
            });
            let refuse = |code| commit_refusal(&self.0.image(), version, &request, code);
            response = commit.await.unwrap_or_else(refuse);
        }
        response.topics.extend(denied.into_iter().map(refused));
        response
    }
}

fn refused(
    (topic, error_code): (OffsetCommitRequestTopic, ErrorCode),
) -> OffsetCommitResponseTopic {
    let indexes = topic.partitions.iter().map(|partition| partition.partition_index);
    let partitions = indexes
        .map(|partition_index| OffsetCommitResponsePartition { partition_index, error_code });
    OffsetCommitResponseTopic {
        partitions: partitions.collect(),
        name: topic.name,
        topic_id: topic.topic_id,
    }
}
