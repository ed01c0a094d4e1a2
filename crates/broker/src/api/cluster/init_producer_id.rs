//! InitProducerId, for idempotent producers. v3: a producer can name the id that it had. It is given
//! a new one all the same, since only a transactional id keeps an id alive.

use klamm_wire::ErrorCode;
use klamm_wire::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};

use crate::api::{Api, Caller};
use crate::cluster::ProducerIds;

pub(super) struct InitProducerId {
    pub(super) ids: ProducerIds,
}

impl Api for InitProducerId {
    type Request = InitProducerIdRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: InitProducerIdRequest,
    ) -> InitProducerIdResponse {
        let refuse = |error_code| InitProducerIdResponse {
            error_code,
            producer_id: -1,
            producer_epoch: -1,
            ..Default::default()
        };
        let names_half_an_id = (request.producer_id == -1) != (request.producer_epoch == -1);
        if names_half_an_id || request.transactional_id.as_deref() == Some("") {
            return refuse(ErrorCode::INVALID_REQUEST);
        }
        if request.transactional_id.is_some() {
            // The reply has no room for a message, and this is the one code that names the
            // transactional id and that no client retries.
            tracing::warn!("refused {caller}: this release has no transactions");
            return refuse(ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED);
        }
        match self.ids.next().await {
            Ok(id) => InitProducerIdResponse {
                producer_id: id.0,
                producer_epoch: 0,
                ..Default::default()
            },
            Err(refusal) => {
                tracing::warn!("no producer id for {caller}: {refusal}");
                refuse(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)
            }
        }
    }
}
