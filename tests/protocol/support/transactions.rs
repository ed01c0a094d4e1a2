//! A transactional producer's requests.

use klamm_wire::messages::add_partitions_to_txn::*;
use klamm_wire::messages::describe_transactions::*;
use klamm_wire::messages::end_txn::EndTxnRequest;
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::messages::produce::ProduceRequest;

use super::*;

/// A transactional id, and the producer that believes that it has it.
#[derive(Clone)]
pub(crate) struct Transactor {
    pub(crate) id: Str,
    pub(crate) producer: Producer,
}

impl Transactor {
    /// A new id, whose producer has yet to be initialised.
    pub(crate) fn new() -> Transactor {
        Transactor { id: unique_name(), producer: Producer { id: -1, epoch: -1 } }
    }

    /// The same id in the hands of another producer.
    pub(crate) fn with(&self, id: i64, epoch: i16) -> Transactor {
        Transactor { id: self.id.clone(), producer: Producer { id, epoch } }
    }

    pub(crate) fn find_request(&self) -> FindCoordinatorRequest {
        FindCoordinatorRequest { key_type: 1, ..find_coordinator_request(&self.id) }
    }

    pub(crate) fn init_request(&self) -> InitProducerIdRequest {
        InitProducerIdRequest {
            transactional_id: Some(self.id.clone()),
            transaction_timeout_ms: FOREVER_MS,
            producer_id: self.producer.id,
            producer_epoch: self.producer.epoch,
        }
    }

    /// Good for every version.
    pub(crate) fn add_request(&self, topic: &Topic, indexes: &[i32]) -> AddPartitionsToTxnRequest {
        let Producer { id: producer_id, epoch: producer_epoch } = self.producer;
        let topics =
            vec![AddPartitionsToTxnTopic { name: topic.name.clone(), partitions: indexes.into() }];
        AddPartitionsToTxnRequest {
            v3_and_below_transactional_id: self.id.clone(),
            v3_and_below_producer_id: producer_id,
            v3_and_below_producer_epoch: producer_epoch,
            v3_and_below_topics: topics.clone(),
            transactions: vec![AddPartitionsToTxnTransaction {
                transactional_id: self.id.clone(),
                producer_id,
                producer_epoch,
                verify_only: false,
                topics,
            }],
        }
    }

    pub(crate) fn batch(&self, sequence: i32, value: &str) -> Bytes {
        let mut records = builder(Compression::None, &[value]);
        records.set_transactional();
        self.producer.sign(sequence, records)
    }

    pub(crate) fn produce_request(
        &self,
        topic: &Topic,
        batches: &[(i32, Bytes)],
    ) -> ProduceRequest {
        let transactional_id = Some(self.id.clone());
        ProduceRequest { transactional_id, ..produce_request(topic, batches) }
    }

    pub(crate) fn end_request(&self, committed: bool) -> EndTxnRequest {
        let Producer { id: producer_id, epoch: producer_epoch } = self.producer;
        EndTxnRequest { transactional_id: self.id.clone(), producer_id, producer_epoch, committed }
    }

    pub(crate) fn describe_request(&self) -> DescribeTransactionsRequest {
        DescribeTransactionsRequest { transactional_ids: vec![self.id.clone()] }
    }
}
