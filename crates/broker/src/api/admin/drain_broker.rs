//! DrainBroker, which is Klamm's own.

use klamm_controller::Refusal;
use klamm_metadata::Drain;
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
        let outcome = match Drain::from_code(request.drain) {
            Some(drain) => {
                let terms = Terms::of(caller).validate_only(request.validate_only);
                let operation =
                    klamm_controller::DrainBroker { broker: NodeId(request.broker_id), drain };
                self.controller.run(terms, operation).await.flatten()
            }
            None => {
                let message = format!("there is no drain of kind {}: use 0, 1 or 2", request.drain);
                Err(Refusal::new(ErrorCode::INVALID_REQUEST, message))
            }
        };
        let (error_code, error_message) = error_fields(&outcome);
        DrainBrokerResponse { error_code, error_message }
    }
}
