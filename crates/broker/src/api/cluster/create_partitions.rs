//! CreatePartitions. Its versions differ only in their encoding.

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

pub(super) struct CreatePartitions {
    pub(super) controller: Controller,
}

impl Api for CreatePartitions {
    type Request = CreatePartitionsRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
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
        let checks = check_each(names, |name| caller.check(Action::Alter, Resource::topic(name)));
        let (wishes, grow) = (wishes.collect(), klamm_controller::CreatePartitions);
        let results = run_checked(&self.controller, terms, wishes, checks, grow).await;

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
        CreatePartitionsResponse {
            results: results.collect(),
            ..CreatePartitionsResponse::default()
        }
    }
}
