//! OffsetFetch. v2: all topics, and an error for the whole group. v5: leader epochs. v7: waiting
//! for open transactions. v8: several groups. v9: member epochs. v10: topic ids.

use klamm_wire::messages::offset_fetch::{
    OffsetFetchRequest, OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics,
    OffsetFetchResponse, OffsetFetchResponseGroup, OffsetFetchResponsePartition,
    OffsetFetchResponseTopic, OffsetFetchResponseTopics,
};
use klamm_wire::{ErrorCode, Str};

use super::without_repeats;
use crate::api::{Api, Caller};
use crate::groups::Groups;

const FIRST_VERSION_WITH_GROUP_ERROR: i16 = 2;
const FIRST_VERSION_WITH_SEVERAL_GROUPS: i16 = 8;

pub(super) struct OffsetFetch(pub(super) Groups);

impl Api for OffsetFetch {
    type Request = OffsetFetchRequest;

    async fn handle(
        &self,
        _: &Caller,
        version: i16,
        request: OffsetFetchRequest,
    ) -> OffsetFetchResponse {
        if version < FIRST_VERSION_WITH_SEVERAL_GROUPS {
            return self.fetch_single(version, request).await;
        }
        let mut groups = Vec::new();
        for group in without_repeats(request.groups, |group| &group.group_id) {
            let (topics, error_code) =
                match self.fetch(version, &group, request.require_stable).await {
                    Ok(topics) => (topics, ErrorCode::NONE),
                    Err(code) => (Vec::new(), code),
                };
            groups.push(OffsetFetchResponseGroup { group_id: group.group_id, topics, error_code });
        }
        OffsetFetchResponse { groups, ..Default::default() }
    }
}

impl OffsetFetch {
    async fn fetch(
        &self,
        version: i16,
        group: &OffsetFetchRequestGroup,
        require_stable: bool,
    ) -> Result<Vec<OffsetFetchResponseTopics>, ErrorCode> {
        self.0
            .run(&group.group_id, |groups, _, image| {
                groups.fetch_offsets(image, version, group, require_stable)
            })
            .await?
    }

    /// The older versions, which say the same of one group in other structures.
    async fn fetch_single(&self, version: i16, request: OffsetFetchRequest) -> OffsetFetchResponse {
        let topics = request.topics.map(|topics| topics.into_iter().map(newer_topic).collect());
        let group =
            OffsetFetchRequestGroup { group_id: request.group_id, topics, ..Default::default() };
        let topics = match self.fetch(version, &group, request.require_stable).await {
            Ok(topics) => topics.into_iter().map(older_topic).collect(),
            Err(error_code) if version >= FIRST_VERSION_WITH_GROUP_ERROR => {
                return OffsetFetchResponse { error_code, ..Default::default() };
            }
            Err(code) => {
                group.topics.into_iter().flatten().map(|it| failed_topic(it, code)).collect()
            }
        };
        OffsetFetchResponse { topics, ..Default::default() }
    }
}

fn newer_topic(topic: OffsetFetchRequestTopic) -> OffsetFetchRequestTopics {
    let OffsetFetchRequestTopic { name, partition_indexes } = topic;
    OffsetFetchRequestTopics { name, partition_indexes, ..Default::default() }
}

fn older_topic(topic: OffsetFetchResponseTopics) -> OffsetFetchResponseTopic {
    let partitions = topic.partitions.into_iter().map(|partition| OffsetFetchResponsePartition {
        partition_index: partition.partition_index,
        committed_offset: partition.committed_offset,
        committed_leader_epoch: partition.committed_leader_epoch,
        metadata: partition.metadata,
        error_code: partition.error_code,
    });
    OffsetFetchResponseTopic { name: topic.name, partitions: partitions.collect() }
}

fn failed_topic(
    topic: OffsetFetchRequestTopics,
    error_code: ErrorCode,
) -> OffsetFetchResponseTopic {
    let failed = |partition_index| OffsetFetchResponsePartition {
        partition_index,
        committed_offset: -1,
        committed_leader_epoch: -1,
        metadata: Some(Str::new()),
        error_code,
    };
    let partitions = topic.partition_indexes.into_iter().map(failed).collect();
    OffsetFetchResponseTopic { name: topic.name, partitions }
}
