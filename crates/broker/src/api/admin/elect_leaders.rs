//! ElectLeaders. A null list of topics means all of them. Partitions fail separately.
//!
//! v1: unclean elections, and an error code for the whole request.

use klamm_controller::{self as controller, Operation, Refusal};
use klamm_metadata::{Action, Resource};
use klamm_wire::ErrorCode;
use klamm_wire::messages::elect_leaders::{
    ElectLeadersRequest, ElectLeadersResponse, PartitionResult, ReplicaElectionResult,
};

use super::check_partition_count;
use crate::api::cluster::error_fields;
use crate::api::{Api, Caller};
use crate::cluster::{Controller, Terms};

const PREFERRED: i8 = 0;
const UNCLEAN: i8 = 1;

pub(super) struct ElectLeaders {
    pub(super) controller: Controller,
}

impl Api for ElectLeaders {
    type Request = ElectLeadersRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: Self::Request,
    ) -> ElectLeadersResponse {
        let topics = match self.elect(caller, &request).await {
            Ok(topics) => topics,
            Err(refusal) => return refuse_all(request, refusal.code),
        };
        let results = topics.into_iter().map(|(topic, results)| {
            let results = results.iter().map(|(partition_id, result)| {
                let (error_code, error_message) = error_fields(result);
                PartitionResult { partition_id: *partition_id, error_code, error_message }
            });
            ReplicaElectionResult { topic: topic.into(), partition_result: results.collect() }
        });
        ElectLeadersResponse { replica_election_results: results.collect(), ..Default::default() }
    }
}

impl ElectLeaders {
    async fn elect(
        &self,
        caller: &Caller,
        request: &ElectLeadersRequest,
    ) -> Result<<controller::ElectLeaders as Operation>::Outcome, Refusal> {
        caller.check(Action::Alter, Resource::CLUSTER)?;
        let unclean = match request.election_type {
            PREFERRED => false,
            UNCLEAN => true,
            _ => return Err(Refusal::new(ErrorCode::INVALID_REQUEST, "no such type of election")),
        };
        let named = request.topic_partitions.as_deref();
        check_partition_count(
            named.unwrap_or_default().iter().map(|it| it.partitions.len()).sum(),
        )?;
        let partitions = named.map(|topics| {
            topics.iter().map(|it| (it.topic.to_string(), it.partitions.clone())).collect()
        });
        let terms = Terms::of(caller).timeout_ms(request.timeout_ms);
        self.controller.run(terms, controller::ElectLeaders { unclean, partitions }).await
    }
}

/// Gives each partition the code too, since v0 has no other place for it.
fn refuse_all(request: ElectLeadersRequest, error_code: ErrorCode) -> ElectLeadersResponse {
    let refused = |partition_id| PartitionResult { partition_id, error_code, error_message: None };
    let results = request.topic_partitions.into_iter().flatten().map(|it| ReplicaElectionResult {
        topic: it.topic,
        partition_result: it.partitions.into_iter().map(refused).collect(),
    });
    ElectLeadersResponse {
        error_code,
        replica_election_results: results.collect(),
        ..Default::default()
    }
}
