//! ListTransactions: the ids that this node coordinates. v1: by age. v2: by a pattern.

use klamm_metadata::{Action, Resource};
use klamm_transactions::TransactionFilter;
use klamm_wire::ErrorCode;
use klamm_wire::messages::list_transactions::{
    ListTransactionsRequest, ListTransactionsResponse, TransactionState,
};

use crate::api::{Api, Caller};
use crate::clock;
use crate::transactions::Transactions;

pub(super) struct ListTransactions(pub(super) Transactions);

impl Api for ListTransactions {
    type Request = ListTransactionsRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: ListTransactionsRequest,
    ) -> ListTransactionsResponse {
        let listed = match TransactionFilter::new(&request, clock::now().wall) {
            Ok(filter) => self.0.shards().read_all(|machine| machine.list(&filter)).await,
            Err(_) => Err(ErrorCode::INVALID_REGULAR_EXPRESSION),
        };
        let is_shown = |it: &TransactionState| {
            caller.could(Action::Describe, Resource::transactional_id(&it.transactional_id))
        };
        match listed {
            Ok(shards) => ListTransactionsResponse {
                unknown_state_filters: TransactionFilter::unknown_states(&request),
                transaction_states: shards.into_iter().flatten().filter(is_shown).collect(),
                ..Default::default()
            },
            Err(error_code) => ListTransactionsResponse { error_code, ..Default::default() },
        }
    }
}
