//! DescribeTransactions. Ids fail separately.

use std::collections::BTreeSet;

use klamm_wire::ErrorCode;
use klamm_wire::messages::describe_transactions::{
    DescribeTransactionsRequest, DescribeTransactionsResponse, TransactionState,
};

use crate::api::{Api, Caller};
use crate::transactions::Transactions;

pub(super) struct DescribeTransactions(pub(super) Transactions);

impl Api for DescribeTransactions {
    type Request = DescribeTransactionsRequest;

    async fn handle(
        &self,
        _: &Caller,
        _: i16,
        request: DescribeTransactionsRequest,
    ) -> DescribeTransactionsResponse {
        let (mut transaction_states, mut seen) = (Vec::new(), BTreeSet::new());
        // Else a short request could ask for a large transaction until the response filled memory.
        for id in request.transactional_ids.iter().filter(|id| seen.insert(*id)) {
            let state = match id.is_empty() {
                true => Err(ErrorCode::INVALID_REQUEST),
                false => self.0.shards().run(id, |it, _, _| it.describe(id)).await.flatten(),
            };
            transaction_states.push(state.unwrap_or_else(|error_code| TransactionState {
                error_code,
                transactional_id: id.clone(),
                ..Default::default()
            }));
        }
        DescribeTransactionsResponse { transaction_states, ..Default::default() }
    }
}
