//! AddPartitionsToTxn. v2: PRODUCER_FENCED. v4: for brokers, which name several transactions and
//! may ask only to verify. Results come in the order of the request.

use futures_util::future::join_all;
use klamm_wire::messages::add_partitions_to_txn::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnRequest, AddPartitionsToTxnResponse,
    AddPartitionsToTxnResult, AddPartitionsToTxnTopicResult, AddPartitionsToTxnTransaction,
};

use super::{code_of, producer};
use crate::api::{Api, Caller};
use crate::transactions::{Enlistment, Transactions};

const FIRST_VERSION_WITH_FENCED: i16 = 2;
const FIRST_VERSION_FOR_BROKERS: i16 = 4;

/// How many of a request's transactions wait for the log together.
const CONCURRENCY_MAX: usize = 256;

pub(super) struct AddPartitionsToTxn(pub(super) Transactions);

impl Api for AddPartitionsToTxn {
    type Request = AddPartitionsToTxnRequest;

    async fn handle(
        &self,
        _: &Caller,
        version: i16,
        request: AddPartitionsToTxnRequest,
    ) -> AddPartitionsToTxnResponse {
        let mut response = AddPartitionsToTxnResponse::default();
        if version < FIRST_VERSION_FOR_BROKERS {
            let transaction = AddPartitionsToTxnTransaction {
                transactional_id: request.v3_and_below_transactional_id,
                producer_id: request.v3_and_below_producer_id,
                producer_epoch: request.v3_and_below_producer_epoch,
                verify_only: false,
                topics: request.v3_and_below_topics,
            };
            let result = self.enlist(version, &transaction).await;
            response.results_by_topic_v3_and_below = result.topic_results;
        }
        for some in request.transactions.chunks(CONCURRENCY_MAX) {
            let results = some.iter().map(|transaction| self.enlist(version, transaction));
            response.results_by_transaction.extend(join_all(results).await);
        }
        response
    }
}

impl AddPartitionsToTxn {
    async fn enlist(
        &self,
        version: i16,
        request: &AddPartitionsToTxnTransaction,
    ) -> AddPartitionsToTxnResult {
        let AddPartitionsToTxnTransaction { transactional_id: id, topics, .. } = request;
        let producer = producer(request.producer_id, request.producer_epoch);
        let enlistment = if request.verify_only { Enlistment::Verify } else { Enlistment::Add };
        let partitions: Vec<_> = topics
            .iter()
            .flat_map(|topic| topic.partitions.iter().map(|index| (topic.name.clone(), *index)))
            .collect();
        let results = self.0.enlist_here(id, producer, &partitions, enlistment).await;
        let mut codes = results.iter().map(|it| code_of(it, version >= FIRST_VERSION_WITH_FENCED));
        let topic_results = topics.iter().map(|topic| AddPartitionsToTxnTopicResult {
            name: topic.name.clone(),
            results_by_partition: (topic.partitions.iter().zip(&mut codes))
                .map(|(&partition_index, partition_error_code)| AddPartitionsToTxnPartitionResult {
                    partition_index,
                    partition_error_code,
                })
                .collect(),
        });
        AddPartitionsToTxnResult {
            transactional_id: id.clone(),
            topic_results: topic_results.collect(),
        }
    }
}
