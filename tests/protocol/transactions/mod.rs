//! The transaction coordinator's APIs, each at every version.

mod admin;
mod ending;
mod enlisting;
mod producers;

use klamm_wire::messages::add_partitions_to_txn::AddPartitionsToTxnRequest;
use klamm_wire::messages::describe_transactions::TransactionState;
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;

use crate::support::*;

/// A producer's id and epoch as a response gives them, or its error.
type Named = Result<(i64, i16), ErrorCode>;

#[track_caller]
fn named(code: ErrorCode, id: i64, epoch: i16) -> Named {
    assert!(code == ErrorCode::NONE || (id, epoch) == (-1, -1), "{code} came with {id}, {epoch}");
    code.into_result().map(|()| (id, epoch))
}

/// Repeats a request for as long as a client would.
pub(crate) fn lasting<T>(
    mut attempt: impl FnMut() -> Result<T, ErrorCode>,
) -> Result<T, ErrorCode> {
    let passes = |outcome: &Result<T, ErrorCode>| matches!(outcome, Err(it) if it.is_retriable());
    wait_for("the coordinator", || Some(attempt()).filter(|outcome| !passes(outcome)))
}

/// What a fenced producer is told, by a version that knows PRODUCER_FENCED or by an older one.
fn fence(is_known: bool) -> ErrorCode {
    if is_known { ErrorCode::PRODUCER_FENCED } else { ErrorCode::INVALID_PRODUCER_EPOCH }
}

impl Client {
    /// A new transactional id with its first producer.
    pub(crate) fn transactor(&mut self) -> Transactor {
        let new = Transactor::new();
        lasting(|| only(self.ask(&new.find_request()).coordinators).error_code.into_result())
            .unwrap();
        self.take_over(&new)
    }

    /// Starts another producer under the same id.
    pub(crate) fn take_over(&mut self, old: &Transactor) -> Transactor {
        let (id, epoch) = self.init(5, &old.with(-1, -1).init_request()).unwrap();
        old.with(id, epoch)
    }

    fn init(&mut self, version: i16, request: &InitProducerIdRequest) -> Named {
        lasting(|| {
            let response = self.ask_at(version, request);
            named(response.error_code, response.producer_id, response.producer_epoch)
        })
    }

    /// The codes for a request's one topic, in order of partition.
    pub(crate) fn enlist(
        &mut self,
        version: i16,
        request: &AddPartitionsToTxnRequest,
    ) -> Vec<ErrorCode> {
        wait_for("the last transaction's markers", || {
            let response = self.ask_at(version, request);
            let topics = match version {
                ..=3 => response.results_by_topic_v3_and_below,
                _ => only(response.results_by_transaction).topic_results,
            };
            let mut results = only(topics).results_by_partition;
            results.sort_by_key(|result| result.partition_index);
            let codes = Vec::from_iter(results.iter().map(|result| result.partition_error_code));
            (!codes.contains(&ErrorCode::CONCURRENT_TRANSACTIONS)).then_some(codes)
        })
    }

    /// Adds partition 0.
    #[track_caller]
    fn begin(&mut self, who: &Transactor, topic: &Topic) {
        assert_eq!(self.enlist(3, &who.add_request(topic, &[0])), [ErrorCode::NONE]);
    }

    pub(crate) fn end(&mut self, version: i16, who: &Transactor, committed: bool) -> Named {
        lasting(|| {
            let response = self.ask_at(version, &who.end_request(committed));
            named(response.error_code, response.producer_id, response.producer_epoch)
        })
    }

    fn transaction(&mut self, who: &Transactor) -> TransactionState {
        wait_for("the coordinator to load", || {
            let state = only(self.ask(&who.describe_request()).transaction_states);
            (!state.error_code.is_retriable()).then_some(state)
        })
    }

    #[track_caller]
    fn await_state(&mut self, who: &Transactor, state: &str) -> TransactionState {
        wait_for(state, || Some(self.transaction(who)).filter(|it| it.transaction_state == state))
    }

    /// The producer epoch and verdict of each marker in partition 0.
    fn markers(&mut self, topic: &Topic) -> Vec<(i16, bool)> {
        let bytes = bytes_of(&self.fetch(topic, 0));
        let markers =
            klamm_records::batches(&bytes).map(|it| klamm_records::Marker::of(it.unwrap()));
        let commit = klamm_records::Verdict::Commit;
        markers.flatten().map(|it| (it.producer_epoch.0, it.verdict == commit)).collect()
    }
}
