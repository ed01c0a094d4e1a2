//! SetReplication, which is Klamm's own.

use klamm_metadata::{Action, Resource};
use klamm_wire::messages::klamm_admin::{
    SetReplicationRequest as Request, SetReplicationResponse as Response,
};

use crate::api::cluster::error_fields;
use crate::api::{Api, Caller};
use crate::cluster::{Controller, Terms};

pub(super) struct SetReplication {
    pub(super) controller: Controller,
}

impl Api for SetReplication {
    type Request = Request;

    async fn handle(&self, caller: &Caller, _: i16, request: Request) -> Response {
        let Request { topic, replication_factor, validate_only } = request;
        let terms = Terms::of(caller).validate_only(validate_only);
        let operation =
            klamm_controller::SetReplication { topic: topic.to_string(), replication_factor };
        let outcome = async {
            caller.check(Action::Alter, Resource::CLUSTER)?;
            self.controller.run(terms, operation).await?
        };
        let outcome = outcome.await;
        if !validate_only {
            caller.note_if_refused("SetReplication", Resource::topic(&topic), &outcome);
        }
        let (error_code, error_message) = error_fields(&outcome);
        Response { error_code, error_message }
    }
}
