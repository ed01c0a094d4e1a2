//! ListOffsets.
//!
//! v2: isolation levels. v4: leader epochs. v5: OFFSET_NOT_AVAILABLE. v7 to v11: a special
//! timestamp each, except v10.

use std::collections::HashMap;

use klamm_log::TimedOffset;
use klamm_metadata::Action;
use klamm_replication::{Asker, OffsetQuery};
use klamm_wire::messages::list_offsets::{
    ListOffsetsPartition, ListOffsetsPartitionResponse, ListOffsetsRequest, ListOffsetsResponse,
    ListOffsetsTopicResponse,
};
use klamm_wire::{ErrorCode, LeaderEpoch, Timestamp};

use super::claimed_epoch;
use crate::api::{Api, Caller};
use crate::blocking;
use crate::replicas::{Replicas, TopicRef};

const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
const MAX_TIMESTAMP: i64 = -3;
const EARLIEST_LOCAL: i64 = -4;
const LATEST_TIERED: i64 = -5;
const EARLIEST_PENDING_UPLOAD: i64 = -6;

const CONSUMER_ID: i32 = -1;
const DEBUGGER_ID: i32 = -2;

const READ_COMMITTED: i8 = 1;

const OFFSET_NOT_AVAILABLE_FROM: i16 = 5;

pub(super) struct ListOffsets {
    pub(super) replicas: Replicas,
}

impl Api for ListOffsets {
    type Request = ListOffsetsRequest;

    async fn handle(
        &self,
        caller: &Caller,
        version: i16,
        mut request: ListOffsetsRequest,
    ) -> ListOffsetsResponse {
        let denied = caller.set_aside(&mut request.topics, |topic| {
            caller.check_topic(Action::Describe, TopicRef::Name(&topic.name))
        });
        let asked = request.topics.iter().flat_map(|topic| &topic.partitions);
        let mut queries = asked.filter_map(|partition| query(partition.timestamp, version).ok()?);
        let mut response = if queries.any(OffsetQuery::needs_disk) {
            let replicas = self.replicas.clone();
            blocking::run(move || answer(&replicas, version, &request)).await
        } else {
            answer(&self.replicas, version, &request)
        };
        response.topics.extend(denied.into_iter().map(|(topic, code)| {
            let refuse = |it: &ListOffsetsPartition| {
                partition_response(it.partition_index, Err(code), version)
            };
            let partitions = topic.partitions.iter().map(refuse).collect();
            ListOffsetsTopicResponse { name: topic.name, partitions }
        }));
        response
    }
}

/// `None` asks about tiered storage, in which nothing is.
fn query(timestamp: i64, version: i16) -> Result<Option<OffsetQuery>, ErrorCode> {
    Ok(match (timestamp, version) {
        (0.., _) => Some(OffsetQuery::AtOrAfter(Timestamp(timestamp))),
        (LATEST, _) => Some(OffsetQuery::Latest),
        (EARLIEST, _) | (EARLIEST_LOCAL, 8..) => Some(OffsetQuery::Earliest),
        (MAX_TIMESTAMP, 7..) => Some(OffsetQuery::LargestTimestamp),
        (LATEST_TIERED, 9..) | (EARLIEST_PENDING_UPLOAD, 11..) => None,
        _ => return Err(ErrorCode::UNSUPPORTED_VERSION),
    })
}

fn answer(replicas: &Replicas, version: i16, request: &ListOffsetsRequest) -> ListOffsetsResponse {
    let mut mentions = HashMap::<_, usize>::new();
    for topic in &request.topics {
        for partition in &topic.partitions {
            *mentions.entry((&topic.name, partition.partition_index)).or_default() += 1;
        }
    }
    let asker = match request.replica_id {
        CONSUMER_ID if request.isolation_level == READ_COMMITTED => Asker::CommittedConsumer,
        CONSUMER_ID => Asker::Consumer,
        DEBUGGER_ID => Asker::Debugger,
        _ => Asker::Replica,
    };
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|asked| {
            let found = match mentions[&(&topic.name, asked.partition_index)] {
                1 => find(replicas, &topic.name, asked, asker, version),
                _ => Err(ErrorCode::INVALID_REQUEST),
            };
            partition_response(asked.partition_index, found, version)
        });
        ListOffsetsTopicResponse { name: topic.name.clone(), partitions: partitions.collect() }
    });
    ListOffsetsResponse { topics: topics.collect(), ..Default::default() }
}

fn find(
    replicas: &Replicas,
    topic: &str,
    asked: &ListOffsetsPartition,
    asker: Asker,
    version: i16,
) -> Result<Option<TimedOffset>, ErrorCode> {
    let query = query(asked.timestamp, version)?;
    let replica = replicas.find(TopicRef::Name(topic), asked.partition_index)?;
    let epoch = claimed_epoch(asked.current_leader_epoch);
    // A question about tiered storage is still subject to the checks on leadership.
    let found = replica.find_offset(query.unwrap_or(OffsetQuery::Earliest), asker, epoch);
    Ok(query.and(found.map_err(|error| error.code())?))
}

fn partition_response(
    partition_index: i32,
    found: Result<Option<TimedOffset>, ErrorCode>,
    version: i16,
) -> ListOffsetsPartitionResponse {
    let blank = ListOffsetsPartitionResponse { partition_index, ..Default::default() };
    match found {
        Ok(None) => blank,
        Ok(Some(found)) => ListOffsetsPartitionResponse {
            timestamp: found.timestamp.0,
            offset: found.offset.0,
            leader_epoch: LeaderEpoch::to_wire(found.leader_epoch),
            ..blank
        },
        Err(ErrorCode::OFFSET_NOT_AVAILABLE) if version < OFFSET_NOT_AVAILABLE_FROM => {
            ListOffsetsPartitionResponse { error_code: ErrorCode::LEADER_NOT_AVAILABLE, ..blank }
        }
        Err(error_code) => ListOffsetsPartitionResponse { error_code, ..blank },
    }
}
