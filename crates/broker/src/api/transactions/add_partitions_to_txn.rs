//! AddPartitionsToTxn. v2: PRODUCER_FENCED. v4: for brokers, which name several transactions and
//! may ask only to verify. Results come in the order of the request.

use futures_util::future::join_all;
use klamm_metadata::{Action, is_internal_topic};
use klamm_wire::ErrorCode;
use klamm_wire::messages::add_partitions_to_txn::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnRequest, AddPartitionsToTxnResponse,
    AddPartitionsToTxnResult, AddPartitionsToTxnTopicResult, AddPartitionsToTxnTransaction,
};

use super::{check_id, code_of, producer};
use crate::api::{Api, Caller};
use crate::replicas::TopicRef;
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
        caller: &Caller,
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
            let result = match denials(caller, &transaction) {
                Some(codes) => result_of(&transaction, codes),
                None => self.enlist(version, &transaction).await,
            };
            response.results_by_topic_v3_and_below = result.topic_results;
        } else if let Err(refusal) = caller.check_peer("AddPartitionsToTxn from version 4") {
            return AddPartitionsToTxnResponse { error_code: refusal.code, ..response };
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
        let knows_fenced = version >= FIRST_VERSION_WITH_FENCED;
        result_of(request, results.iter().map(|result| code_of(result, knows_fenced)).collect())
    }
}

/// The code for each partition, if a producer may not add them all. Then it adds none.
fn denials(caller: &Caller, request: &AddPartitionsToTxnTransaction) -> Option<Vec<ErrorCode>> {
    let allowed = check_id(caller, Action::Write, &request.transactional_id);
    let check = |name: &str| match is_internal_topic(name) {
        true => Err(ErrorCode::TOPIC_AUTHORIZATION_FAILED),
        false => caller.check_topic(Action::Write, TopicRef::Name(name)),
    };
    let checks = request.topics.iter().map(|topic| match topic.partitions.is_empty() {
        true => allowed,
        false => allowed.and_then(|()| check(&topic.name)),
    });
    let checks: Vec<_> = checks.collect();
    if allowed.is_ok() && checks.iter().all(Result::is_ok) {
        return None;
    }
    let (image, mut codes) = (caller.gate.image(), Vec::new());
    for (topic, check) in request.topics.iter().zip(checks) {
        let exists =
            |index| image.topic_named(&topic.name).is_some_and(|it| it.partition(index).is_some());
        codes.extend(topic.partitions.iter().map(|&index| match check {
            Err(code) => code,
            Ok(()) if exists(index) => ErrorCode::OPERATION_NOT_ATTEMPTED,
            Ok(()) => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        }));
    }
    Some(codes)
}

/// `codes` has one for each of the request's partitions.
fn result_of(
    request: &AddPartitionsToTxnTransaction,
    codes: Vec<ErrorCode>,
) -> AddPartitionsToTxnResult {
    let mut codes = codes.into_iter();
    let topic_results = request.topics.iter().map(|topic| AddPartitionsToTxnTopicResult {
        name: topic.name.clone(),
        results_by_partition: (topic.partitions.iter().zip(&mut codes))
            .map(|(&partition_index, partition_error_code)| AddPartitionsToTxnPartitionResult {
                partition_index,
                partition_error_code,
            })
            .collect(),
    });
    AddPartitionsToTxnResult {
        transactional_id: request.transactional_id.clone(),
        topic_results: topic_results.collect(),
    }
}
