//! DrainBroker, which is Klamm's own.

use klamm_controller::Refusal;
use klamm_metadata::{Action, Drain, Resource};
use klamm_wire::messages::klamm_admin::{DrainBrokerRequest, DrainBrokerResponse};
use klamm_wire::{ErrorCode, NodeId};

use crate::api::cluster::error_fields;
use crate::api::{Api, Caller};
use crate::cluster::{Controller, Terms};

pub(super) struct DrainBroker {
    pub(super) controller: Controller,
}

impl Api for DrainBroker {
    type Request = DrainBrokerRequest;

    async fn handle(&self, caller: &Caller, _: i16, request: Self::Request) -> DrainBrokerResponse {
        let (error_code, error_message) = error_fields(&self.drain(caller, request).await);
        DrainBrokerResponse { error_code, error_message }
    }
}

impl DrainBroker {
    async fn drain(&self, caller: &Caller, request: DrainBrokerRequest) -> Result<(), Refusal> {
        caller.check(Action::Alter, Resource::CLUSTER)?;
        let drain = Drain::from_code(request.drain).ok_or_else(|| {
            let message = format!("there is no drain of kind {}: use 0, 1 or 2", request.drain);
            Refusal::new(ErrorCode::INVALID_REQUEST, message)
        })?;
        let terms = Terms::of(caller).validate_only(request.validate_only);
        let operation = klamm_controller::DrainBroker { broker: NodeId(request.broker_id), drain };
        self.controller.run(terms, operation).await?
    }
}
