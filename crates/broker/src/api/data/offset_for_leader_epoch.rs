//! OffsetForLeaderEpoch, with which a consumer checks that its position survived a change of
//! leader (KIP-320). Consumers and followers get the same answer.

use klamm_metadata::{Action, Resource};
use klamm_wire::messages::offset_for_leader_epoch::{
    EpochEndOffset, OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse,
    OffsetForLeaderPartition, OffsetForLeaderTopicResult,
};
use klamm_wire::{ErrorCode, LeaderEpoch};

use super::claimed_epoch;
use crate::api::{Api, Caller};
use crate::replicas::{Replicas, TopicRef};

pub(super) struct OffsetForLeaderEpoch {
    pub(super) replicas: Replicas,
}

impl Api for OffsetForLeaderEpoch {
    type Request = OffsetForLeaderEpochRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: Self::Request,
    ) -> OffsetForLeaderEpochResponse {
        let topics = request.topics.into_iter().map(|topic| {
            let resource = Resource::topic(&topic.topic);
            let is_allowed = caller.could_list(Action::ClusterAction, resource)
                || caller.may(Action::Describe, resource);
            let partitions = topic.partitions.iter().map(|asked| match is_allowed {
                true => self.end(&topic.topic, asked),
                false => EpochEndOffset {
                    partition: asked.partition,
                    error_code: ErrorCode::TOPIC_AUTHORIZATION_FAILED,
                    ..Default::default()
                },
            });
            OffsetForLeaderTopicResult { partitions: partitions.collect(), topic: topic.topic }
        });
        OffsetForLeaderEpochResponse { topics: topics.collect(), ..Default::default() }
    }
}

impl OffsetForLeaderEpoch {
    fn end(&self, topic: &str, asked: &OffsetForLeaderPartition) -> EpochEndOffset {
        let current = claimed_epoch(asked.current_leader_epoch);
        let found =
            self.replicas.find(TopicRef::Name(topic), asked.partition).and_then(|replica| {
                replica
                    .end_of_epoch(LeaderEpoch(asked.leader_epoch), current)
                    .map_err(|error| error.code())
            });
        let blank = EpochEndOffset { partition: asked.partition, ..Default::default() };
        match found {
            Ok(Some((epoch, end))) if asked.leader_epoch != -1 => {
                EpochEndOffset { leader_epoch: epoch.0, end_offset: end.0, ..blank }
            }
            Ok(_) => blank,
            Err(error_code) => EpochEndOffset { error_code, ..blank },
        }
    }
}
