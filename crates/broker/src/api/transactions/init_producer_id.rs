//! InitProducerId. v3: a producer can name the id and epoch that it has. Without a transactional id
//! it is given a new id all the same. v4: PRODUCER_FENCED.

use klamm_coordinator::Producer;
use klamm_metadata::Action;
use klamm_transactions::Init;
use klamm_wire::ErrorCode;
use klamm_wire::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};

use super::{check_id, code_of, producer, wire_producer};
use crate::api::{Api, Caller};
use crate::transactions::Transactions;

const FIRST_VERSION_WITH_FENCED: i16 = 4;

pub(super) struct InitProducerId(pub(super) Transactions);

impl Api for InitProducerId {
    type Request = InitProducerIdRequest;

    async fn handle(
        &self,
        caller: &Caller,
        version: i16,
        request: InitProducerIdRequest,
    ) -> InitProducerIdResponse {
        let result = self.init(caller, &request).await;
        let error_code = code_of(&result, version >= FIRST_VERSION_WITH_FENCED);
        let (producer_id, producer_epoch) = wire_producer(result);
        InitProducerIdResponse { error_code, producer_id, producer_epoch, ..Default::default() }
    }
}

impl InitProducerId {
    async fn init(
        &self,
        caller: &Caller,
        request: &InitProducerIdRequest,
    ) -> Result<Producer, ErrorCode> {
        match &request.transactional_id {
            Some(id) => check_id(caller, Action::Write, id)?,
            None if caller.may_be_idempotent() => {}
            None => return Err(ErrorCode::CLUSTER_AUTHORIZATION_FAILED),
        }
        let current = match (request.producer_id, request.producer_epoch) {
            (-1, -1) => None,
            (-1, _) | (_, -1) => return Err(ErrorCode::INVALID_REQUEST),
            (id, epoch) => Some(producer(id, epoch)),
        };
        let timeout_ms = request.transaction_timeout_ms;
        match &request.transactional_id {
            Some(id) => {
                caller.admit_transactional_id(id)?;
                self.0.init(Init { id, timeout_ms, current }).await
            }
            None => self.0.unused_producer_id().await.map(|id| producer(id.0, 0)),
        }
    }
}
