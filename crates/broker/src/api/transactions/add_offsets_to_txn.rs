//! AddOffsetsToTxn: a transaction will commit a group's offsets. v2: PRODUCER_FENCED.

use klamm_metadata::{Action, Resource};
use klamm_wire::messages::add_offsets_to_txn::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};

use super::{check_id, code_of, producer};
use crate::api::{Api, Caller};
use crate::transactions::Transactions;

const FIRST_VERSION_WITH_FENCED: i16 = 2;

pub(super) struct AddOffsetsToTxn(pub(super) Transactions);

impl Api for AddOffsetsToTxn {
    type Request = AddOffsetsToTxnRequest;

    async fn handle(
        &self,
        caller: &Caller,
        version: i16,
        request: AddOffsetsToTxnRequest,
    ) -> AddOffsetsToTxnResponse {
        let producer = producer(request.producer_id, request.producer_epoch);
        let result = async {
            check_id(caller, Action::Write, &request.transactional_id)?;
            caller.check(Action::Read, Resource::group(&request.group_id)).map_err(|it| it.code)?;
            self.0.enlist_group(&request.transactional_id, producer, &request.group_id).await
        };
        let error_code = code_of(&result.await, version >= FIRST_VERSION_WITH_FENCED);
        AddOffsetsToTxnResponse { error_code, ..Default::default() }
    }
}
