//! DescribeTransactions. Ids fail separately.

use std::collections::BTreeSet;

use klamm_metadata::{Action, Resource};
use klamm_wire::ErrorCode;
use klamm_wire::messages::describe_transactions::{
    DescribeTransactionsRequest, DescribeTransactionsResponse, TransactionState,
};

use super::check_id;
use crate::api::{Api, Caller};
use crate::transactions::Transactions;

pub(super) struct DescribeTransactions(pub(super) Transactions);

impl Api for DescribeTransactions {
    type Request = DescribeTransactionsRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: DescribeTransactionsRequest,
    ) -> DescribeTransactionsResponse {
        let (mut transaction_states, mut seen) = (Vec::new(), BTreeSet::new());
        // Else a short request could ask for a large transaction until the response filled memory.
        for id in request.transactional_ids.iter().filter(|id| seen.insert(*id)) {
            let state = self.describe(caller, id).await;
            transaction_states.push(state.unwrap_or_else(|error_code| TransactionState {
                error_code,
                transactional_id: id.clone(),
                ..Default::default()
            }));
        }
        DescribeTransactionsResponse { transaction_states, ..Default::default() }
    }
}

impl DescribeTransactions {
    async fn describe(&self, caller: &Caller, id: &str) -> Result<TransactionState, ErrorCode> {
        check_id(caller, Action::Describe, id)?;
        if id.is_empty() {
            return Err(ErrorCode::INVALID_REQUEST);
        }
        let mut state = self.0.shards().run(id, |it, _, _| it.describe(id)).await??;
        state.topics.retain(|it| caller.could(Action::Describe, Resource::topic(&it.topic)));
        Ok(state)
    }
}
