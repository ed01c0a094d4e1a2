//! EndTxn. v2: PRODUCER_FENCED. v5: every transaction has its own epoch (KIP-890), and the response
//! names the next.

use klamm_coordinator::Verdict;
use klamm_metadata::Action;
use klamm_transactions::{End, Protocol};
use klamm_wire::messages::end_txn::{EndTxnRequest, EndTxnResponse};

use super::{check_id, code_of, producer, wire_producer};
use crate::api::{Api, Caller};
use crate::transactions::Transactions;

const FIRST_VERSION_WITH_FENCED: i16 = 2;
const FIRST_VERSION_WITH_EPOCH_PER_TRANSACTION: i16 = 5;

pub(super) struct EndTxn(pub(super) Transactions);

impl Api for EndTxn {
    type Request = EndTxnRequest;

    async fn handle(
        &self,
        caller: &Caller,
        version: i16,
        request: EndTxnRequest,
    ) -> EndTxnResponse {
        let end = End {
            id: &request.transactional_id,
            producer: producer(request.producer_id, request.producer_epoch),
            verdict: Verdict::from_wire(request.committed),
            protocol: match version {
                FIRST_VERSION_WITH_EPOCH_PER_TRANSACTION.. => Protocol::EpochPerTransaction,
                _ => Protocol::Classic,
            },
        };
        let result = match check_id(caller, Action::Write, &request.transactional_id) {
            Ok(()) => self.0.end(end).await,
            Err(code) => Err(code),
        };
        let error_code = code_of(&result, version >= FIRST_VERSION_WITH_FENCED);
        let (producer_id, producer_epoch) = wire_producer(result);
        EndTxnResponse { error_code, producer_id, producer_epoch, ..Default::default() }
    }
}
