//! ListPartitionReassignments, which `kafka-topics --describe` sends. It lists only moves that are
//! under way, and nothing can start one.

use klamm_wire::messages::list_partition_reassignments::{
    ListPartitionReassignmentsRequest as Request, ListPartitionReassignmentsResponse as Response,
};

use crate::api::{Api, Caller};

pub(super) struct ListPartitionReassignments;

impl Api for ListPartitionReassignments {
    type Request = Request;

    async fn handle(&self, _: &Caller, _: i16, _: Request) -> Response {
        Response { error_message: None, ..Response::default() }
    }
}
