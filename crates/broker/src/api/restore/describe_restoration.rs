//! DescribeRestoration. It needs Describe.

use klamm_metadata::{Action, Resource};
use klamm_wire::messages::klamm_admin::{
    AbortedOnRestore, DescribeRestorationRequest as Request,
    DescribeRestorationResponse as Response,
};
use klamm_wire::{ErrorCode, PartitionId, TopicId};

use crate::api::{Api, Caller};
use crate::replicas::Replicas;

pub(super) struct DescribeRestoration {
    pub(super) replicas: Replicas,
}

impl Api for DescribeRestoration {
    type Request = Request;

    async fn handle(&self, caller: &Caller, _: i16, request: Request) -> Response {
        let refusal = |error_code| Response { error_code, ..Response::default() };
        let image = self.replicas.host().image();
        let Some(topic) = image.topic(TopicId(request.topic_id)) else {
            return refusal(ErrorCode::UNKNOWN_TOPIC_ID);
        };
        if !caller.may(Action::Describe, Resource::topic(&topic.name)) {
            return refusal(ErrorCode::TOPIC_AUTHORIZATION_FAILED);
        }
        let aborted = (0..topic.partition_count()).flat_map(|index| {
            let hosted = self.replicas.get(PartitionId { topic: topic.id, index });
            let aborted = hosted.into_iter().flat_map(|it| it.replica.aborted_on_restore());
            aborted.map(move |(producer, first)| AbortedOnRestore {
                partition: index,
                producer_id: producer.0,
                first_offset: first.0,
            })
        });
        Response { aborted: aborted.collect(), ..Response::default() }
    }
}
