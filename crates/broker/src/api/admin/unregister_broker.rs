//! UnregisterBroker. Unlike Kafka's, it refuses a broker that is live.

use klamm_metadata::{Action, Resource};
use klamm_wire::NodeId;
use klamm_wire::messages::unregister_broker::{
    UnregisterBrokerRequest as Request, UnregisterBrokerResponse as Response,
};

use crate::api::cluster::error_fields;
use crate::api::{Api, Caller};
use crate::cluster::{Controller, Terms};

pub(super) struct UnregisterBroker {
    pub(super) controller: Controller,
}

impl Api for UnregisterBroker {
    type Request = Request;

    async fn handle(&self, caller: &Caller, _: i16, request: Request) -> Response {
        let operation = klamm_controller::UnregisterBroker(NodeId(request.broker_id));
        let outcome = async {
            caller.check(Action::Alter, Resource::CLUSTER)?;
            self.controller.run(Terms::of(caller), operation).await?
        };
        let (error_code, error_message) = error_fields(&outcome.await);
        Response { error_code, error_message, ..Response::default() }
    }
}
