//! Members of groups that the broker assigns.

use klamm_wire::messages::consumer_group_describe::{ConsumerGroupDescribeRequest, DescribedGroup};
use klamm_wire::messages::consumer_group_heartbeat::*;

use super::*;

/// A member of the consumer protocol.
#[derive(Clone, Debug)]
pub(crate) struct Reader {
    /// What it says when it states everything, with the partitions that it was last given.
    pub(crate) request: ConsumerGroupHeartbeatRequest,
}

impl Reader {
    pub(crate) fn of(group: &Str, topic: &Topic) -> Reader {
        let request = ConsumerGroupHeartbeatRequest {
            group_id: group.clone(),
            member_id: unique_name(),
            rebalance_timeout_ms: FOREVER_MS,
            subscribed_topic_names: Some(vec![topic.name.clone()]),
            topic_partitions: Some(Vec::new()),
            ..default()
        };
        Reader { request }
    }

    pub(crate) fn instance(mut self, instance: &str) -> Reader {
        self.request.instance_id = Some(instance.into());
        self
    }

    pub(crate) fn full_request(&self) -> ConsumerGroupHeartbeatRequest {
        self.request.clone()
    }

    /// A request that says only who it is from.
    pub(crate) fn bare_request(&self, member_epoch: i32) -> ConsumerGroupHeartbeatRequest {
        let ConsumerGroupHeartbeatRequest { group_id, member_id, instance_id, .. } =
            self.full_request();
        ConsumerGroupHeartbeatRequest {
            group_id,
            member_id,
            member_epoch,
            instance_id,
            ..default()
        }
    }

    /// Acts on the successful response to a full request.
    #[track_caller]
    pub(crate) fn learn(&mut self, response: ConsumerGroupHeartbeatResponse) {
        assert_eq!(response.error_code, ErrorCode::NONE, "{:?}", response.error_message);
        self.request.member_id = response.member_id.unwrap();
        self.request.member_epoch = response.member_epoch;
        self.request.topic_partitions = Some(response.assignment.unwrap().topic_partitions);
    }

    /// Of its partitions in all topics.
    pub(crate) fn indexes(&self) -> Vec<i32> {
        let topics = self.request.topic_partitions.iter().flatten();
        topics.flat_map(|topic| topic.partitions.clone()).collect()
    }

    /// Itself, as the classic requests name it.
    pub(crate) fn committer(&self) -> Member {
        let (id, generation) = (self.request.member_id.clone(), self.request.member_epoch);
        Member { id, generation, ..Member::of(&self.request.group_id) }
    }
}

impl Client {
    #[track_caller]
    pub(crate) fn beat(&mut self, reader: &mut Reader) -> ConsumerGroupHeartbeatResponse {
        let response = self.ask(&reader.full_request());
        reader.learn(response.clone());
        response
    }

    /// Sends heartbeats until `reader` has this many partitions.
    #[track_caller]
    pub(crate) fn await_partitions(&mut self, reader: &mut Reader, count: usize) {
        wait_until(&format!("{count} partitions"), || {
            self.beat(reader);
            reader.indexes().len() == count
        });
    }

    /// Waits until the coordinator has loaded the group.
    pub(crate) fn consumer_group(&mut self, group: &Str) -> DescribedGroup {
        let request = ConsumerGroupDescribeRequest { group_ids: vec![group.clone()], ..default() };
        wait_for("the coordinator to load", || {
            Some(only(self.ask(&request).groups)).filter(|group| !group.error_code.is_retriable())
        })
    }
}
