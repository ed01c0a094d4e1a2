//! OffsetFetch. v2: all topics, and an error for the whole group. v5: leader epochs. v7: waiting
//! for open transactions. v8: several groups. v9: member epochs. v10: topic ids.

use klamm_metadata::{Action, Resource};
use klamm_wire::messages::offset_fetch::{
    OffsetFetchRequest, OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics,
    OffsetFetchResponse, OffsetFetchResponseGroup, OffsetFetchResponsePartition,
    OffsetFetchResponsePartitions, OffsetFetchResponseTopic, OffsetFetchResponseTopics,
};
use klamm_wire::{ErrorCode, Str};

use super::{check_group, without_repeats};
use crate::api::{Api, Caller};
use crate::groups::Groups;
use crate::replicas::TopicRef;

const FIRST_VERSION_WITH_GROUP_ERROR: i16 = 2;
const FIRST_VERSION_WITH_SEVERAL_GROUPS: i16 = 8;
const FIRST_VERSION_WITH_TOPIC_IDS: i16 = 10;

pub(super) struct OffsetFetch(pub(super) Groups);

impl Api for OffsetFetch {
    type Request = OffsetFetchRequest;

    async fn handle(
        &self,
        caller: &Caller,
        version: i16,
        request: OffsetFetchRequest,
    ) -> OffsetFetchResponse {
        if version < FIRST_VERSION_WITH_SEVERAL_GROUPS {
            return self.fetch_single(caller, version, request).await;
        }
        let mut groups = Vec::new();
        for group in without_repeats(request.groups, |group| &group.group_id) {
            let (topics, error_code) =
                match self.fetch(caller, version, group.clone(), request.require_stable).await {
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
        caller: &Caller,
        version: i16,
        mut group: OffsetFetchRequestGroup,
        require_stable: bool,
    ) -> Result<Vec<OffsetFetchResponseTopics>, ErrorCode> {
        check_group(caller, Action::Describe, &group.group_id)?;
        let is_by_id = version >= FIRST_VERSION_WITH_TOPIC_IDS;
        let check = |it: &OffsetFetchRequestTopics| {
            caller.check_topic(Action::Describe, TopicRef::either(is_by_id, &it.name, it.topic_id))
        };
        let denied = group.topics.as_mut().map(|topics| caller.set_aside(topics, check));
        let found = self.0.run(&group.group_id, |groups, _, image| {
            groups.fetch_offsets(image, version, &group, require_stable)
        });
        let mut topics = found.await??;
        match denied {
            Some(denied) => {
                topics.extend(denied.into_iter().map(|(it, code)| failed_topic(it, code)))
            }
            None => topics.retain(|it| caller.could(Action::Describe, Resource::topic(&it.name))),
        }
        Ok(topics)
    }

    /// The older versions, which say the same of one group in other structures.
    async fn fetch_single(
        &self,
        caller: &Caller,
        version: i16,
        request: OffsetFetchRequest,
    ) -> OffsetFetchResponse {
        let topics = request.topics.map(|topics| topics.into_iter().map(newer_topic).collect());
        let group =
            OffsetFetchRequestGroup { group_id: request.group_id, topics, ..Default::default() };
        let topics = match self.fetch(caller, version, group.clone(), request.require_stable).await
        {
            Ok(topics) => topics.into_iter().map(older_topic).collect(),
            Err(error_code) if version >= FIRST_VERSION_WITH_GROUP_ERROR => {
                return OffsetFetchResponse { error_code, ..Default::default() };
            }
            Err(code) => {
                let topics = group.topics.into_iter().flatten();
                topics.map(|topic| older_topic(failed_topic(topic, code))).collect()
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
) -> OffsetFetchResponseTopics {
    let failed = |partition_index| OffsetFetchResponsePartitions {
        partition_index,
        committed_offset: -1,
        committed_leader_epoch: -1,
        metadata: Some(Str::new()),
        error_code,
    };
    let partitions = topic.partition_indexes.into_iter().map(failed).collect();
    OffsetFetchResponseTopics { name: topic.name, topic_id: topic.topic_id, partitions }
}
