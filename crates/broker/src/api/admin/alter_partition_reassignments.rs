//! AlterPartitionReassignments. Null replicas cancel. Partitions fail separately.
//!
//! v1: the client may forbid a change in the number of replicas.

use klamm_controller::{Reassign, Refusal};
use klamm_metadata::{Action, Resource};
use klamm_wire::NodeId;
use klamm_wire::messages::alter_partition_reassignments::{
    AlterPartitionReassignmentsRequest as Request, AlterPartitionReassignmentsResponse as Response,
    ReassignablePartitionResponse, ReassignableTopicResponse,
};

use super::check_partition_count;
use crate::api::cluster::error_fields;
use crate::api::{Api, Caller};
use crate::cluster::{Controller, Terms};

pub(super) struct AlterPartitionReassignments {
    pub(super) controller: Controller,
}

impl Api for AlterPartitionReassignments {
    type Request = Request;

    async fn handle(&self, caller: &Caller, _: i16, request: Request) -> Response {
        if request.topics.is_empty() && caller.could(Action::Alter, Resource::CLUSTER) {
            return Response::default();
        }
        let outcome = self.reassign(caller, &request).await;
        let (error_code, error_message) = error_fields(&outcome);
        // When the whole request fails, each partition has its code.
        let mut results = outcome.iter().flatten().map(error_fields);
        let responses = request.topics.into_iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|it| {
                let (error_code, error_message) = results.next().unwrap_or((error_code, None));
                let partition_index = it.partition_index;
                ReassignablePartitionResponse { partition_index, error_code, error_message }
            });
            ReassignableTopicResponse { partitions: partitions.collect(), name: topic.name }
        });
        Response {
            allow_replication_factor_change: request.allow_replication_factor_change
                || outcome.is_err(),
            error_code,
            error_message,
            responses: responses.collect(),
            ..Response::default()
        }
    }
}

impl AlterPartitionReassignments {
    async fn reassign(
        &self,
        caller: &Caller,
        request: &Request,
    ) -> Result<Vec<Result<(), Refusal>>, Refusal> {
        caller.check(Action::Alter, Resource::CLUSTER)?;
        check_partition_count(request.topics.iter().map(|topic| topic.partitions.len()).sum())?;
        let mut partitions = Vec::new();
        for topic in &request.topics {
            for it in &topic.partitions {
                let target =
                    it.replicas.as_ref().map(|ids| ids.iter().copied().map(NodeId).collect());
                partitions.push((bounded_name(&topic.name), it.partition_index, target));
            }
        }
        let allow_replication_factor_change = request.allow_replication_factor_change;
        let terms = Terms::of(caller).timeout_ms(request.timeout_ms);
        let reassign = Reassign { partitions, allow_replication_factor_change };
        let results = self.controller.run(terms, reassign).await?;
        let names = request.topics.iter().flat_map(|it| it.partitions.iter().map(|_| &it.name));
        for (name, result) in names.zip(&results) {
            caller.note_if_refused("Reassign", Resource::topic(name), result);
        }
        Ok(results)
    }
}

/// A client's name for a topic, to be repeated for each of its partitions. One that is too long for
/// any topic is cut, but not so far that it could name one.
fn bounded_name(name: &str) -> String {
    const BYTES_MAX: usize = 256;
    name[..name.floor_char_boundary(BYTES_MAX)].into()
}
