//! CreatePartitions. v3: THROTTLING_QUOTA_EXCEEDED.

use klamm_controller::NewPartitions;
use klamm_metadata::{Action, Resource};
use klamm_wire::NodeId;
use klamm_wire::messages::create_partitions::{
    CreatePartitionsAssignment, CreatePartitionsRequest, CreatePartitionsResponse,
    CreatePartitionsTopicResult,
};

use super::{check_each, error_fields, first_time, run_checked};
use crate::api::{Api, Caller};
use crate::cluster::{Controller, Terms};
use crate::quotas::{Overdraft, Ration};

const THROTTLING_FROM: i16 = 3;

pub(super) struct CreatePartitions {
    pub(super) controller: Controller,
}

impl Api for CreatePartitions {
    type Request = CreatePartitionsRequest;

    async fn handle(
        &self,
        caller: &Caller,
        version: i16,
        request: CreatePartitionsRequest,
    ) -> CreatePartitionsResponse {
        let replicas = |given: &CreatePartitionsAssignment| {
            given.broker_ids.iter().copied().map(NodeId).collect()
        };
        let wishes = request.topics.iter().map(|topic| NewPartitions {
            topic: topic.name.to_string(),
            count: topic.count,
            assignments: topic
                .assignments
                .as_ref()
                .map(|given| given.iter().map(replicas).collect()),
        });
        let terms =
            Terms::of(caller).validate_only(request.validate_only).timeout_ms(request.timeout_ms);
        let names = request.topics.iter().map(|topic| &*topic.name);
        let mut checks =
            check_each(names, |name| caller.check(Action::Alter, Resource::topic(name)));
        let (wishes, grow) = (Vec::from_iter(wishes), klamm_controller::CreatePartitions);
        let overdraft =
            Overdraft::at(version, THROTTLING_FROM).validate_only(request.validate_only);
        let ration = Ration::take(caller, overdraft, &wishes, &mut checks);
        let results = run_checked(&self.controller, terms, wishes, checks, grow).await;
        let throttle_time_ms = ration.settle(&results);

        let mut is_new = first_time();
        let names = request.topics.into_iter().map(|topic| topic.name);
        let results =
            names.zip(results).filter(|(name, _)| is_new(name.clone())).map(|(name, result)| {
                if !request.validate_only {
                    caller.note_if_refused("CreatePartitions", Resource::topic(&name), &result);
                }
                let (error_code, error_message) = error_fields(&result);
                CreatePartitionsTopicResult { name, error_code, error_message }
            });
        CreatePartitionsResponse { results: results.collect(), throttle_time_ms }
    }
}
