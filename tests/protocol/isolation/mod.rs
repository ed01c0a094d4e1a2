//! A partition's side of transactions: which writes it takes, and what it shows to whom.

mod markers;
mod offsets;
mod reading;
mod writing;

use klamm_wire::messages::add_partitions_to_txn::*;
use klamm_wire::messages::describe_producers::*;
use klamm_wire::messages::end_txn::*;
use klamm_wire::messages::fetch::{FetchRequest, PartitionData};
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::messages::list_offsets::ListOffsetsRequest;
use klamm_wire::messages::produce::ProduceRequest;

use crate::support::*;

/// The versions of Produce in which a client adds its partitions itself, and in which it does not.
const CLASSIC: i16 = 11;
const IMPLICIT: i16 = 12;

/// A transactional producer.
struct Writer {
    client: Client,
    id: Str,
    producer: Producer,
}

/// Repeats a request to a coordinator until that is ready for it.
fn settled<T>(mut attempt: impl FnMut() -> (ErrorCode, T)) -> T {
    let (code, outcome) = wait_for("the coordinator", || {
        let is_early =
            |code: ErrorCode| code.is_retriable() || code == ErrorCode::CONCURRENT_TRANSACTIONS;
        Some(attempt()).filter(|(code, _)| !is_early(*code))
    });
    assert_eq!(code, ErrorCode::NONE);
    outcome
}

impl Writer {
    fn new(client: Client) -> Writer {
        let mut writer =
            Writer { client, id: unique_name(), producer: Producer { id: -1, epoch: -1 } };
        let find = FindCoordinatorRequest { key_type: 1, ..find_coordinator_request(&writer.id) };
        settled(|| (only(writer.client.ask(&find).coordinators).error_code, ()));
        writer.producer = writer.init();
        writer
    }

    /// Starts another producer under the same id, which fences this one.
    fn init(&mut self) -> Producer {
        let transactional_id = Some(self.id.clone());
        let request = InitProducerIdRequest {
            transactional_id,
            transaction_timeout_ms: FOREVER_MS,
            ..default()
        };
        settled(|| {
            let response = self.client.ask(&request);
            (
                response.error_code,
                Producer { id: response.producer_id, epoch: response.producer_epoch },
            )
        })
    }

    fn add(&mut self, topic: &Topic, partitions: &[i32]) {
        let (name, partitions) = (topic.name.clone(), partitions.to_vec());
        let request = AddPartitionsToTxnRequest {
            v3_and_below_transactional_id: self.id.clone(),
            v3_and_below_producer_id: self.producer.id,
            v3_and_below_producer_epoch: self.producer.epoch,
            v3_and_below_topics: vec![AddPartitionsToTxnTopic { name, partitions }],
            ..default()
        };
        settled(|| {
            let topic = only(self.client.ask_at(3, &request).results_by_topic_v3_and_below);
            (topic.results_by_partition[0].partition_error_code, ())
        });
    }

    fn batch(&self, sequence: i32, value: &str) -> Bytes {
        let mut records = builder(Compression::None, &[value]);
        records.set_transactional();
        self.producer.sign(sequence, records)
    }

    fn request(&self, topic: &Topic, batches: &[(i32, Bytes)]) -> ProduceRequest {
        ProduceRequest {
            transactional_id: Some(self.id.clone()),
            ..produce_request(topic, batches)
        }
    }

    /// Writes one record to partition 0, and gives its offset.
    fn write(&mut self, version: i16, topic: &Topic, sequence: i32) -> Result<i64, ErrorCode> {
        let request = self.request(topic, &[(0, self.batch(sequence, "x"))]);
        let response = wait_for("the last transaction to end", || {
            Some(produced(self.client.ask_at(version, &request)))
                .filter(|it| it.error_code != ErrorCode::CONCURRENT_TRANSACTIONS)
        });
        response.error_code.into_result().map(|()| response.base_offset)
    }

    /// Ends the transaction in the protocol that goes with that `version` of Produce.
    fn end(&mut self, version: i16, committed: bool) {
        let Producer { id: producer_id, epoch: producer_epoch } = self.producer;
        let transactional_id = self.id.clone();
        let request = EndTxnRequest { transactional_id, producer_id, producer_epoch, committed };
        let next = settled(|| {
            let response = self.client.ask_at(if version >= IMPLICIT { 5 } else { 4 }, &request);
            (
                response.error_code,
                Producer { id: response.producer_id, epoch: response.producer_epoch },
            )
        });
        if version >= IMPLICIT {
            self.producer = next;
        }
    }
}

fn committed_fetch(topic: &Topic, offset: i64) -> FetchRequest {
    FetchRequest { isolation_level: 1, ..fetch_request(topic, &[(0, offset)]) }
}

/// The producer and first offset of each aborted transaction.
fn aborted_in(partition: &PartitionData) -> Vec<(i64, i64)> {
    let aborted = partition.aborted_transactions.iter().flatten();
    aborted.map(|it| (it.producer_id, it.first_offset)).collect()
}

impl Client {
    fn committed_offset_at(&mut self, topic: &Topic, timestamp: i64) -> i64 {
        let request =
            ListOffsetsRequest { isolation_level: 1, ..list_offsets_request(topic, timestamp) };
        let response = listed(self.ask(&request));
        assert_eq!(response.error_code, ErrorCode::NONE);
        response.offset
    }

    /// Markers are written after their transaction's end is acknowledged.
    fn await_stable(&mut self, topic: &Topic, offset: i64) {
        wait_until("the markers", || self.committed_offset_at(topic, LATEST) == offset);
    }

    fn describe_producers(&mut self, topic: &Topic, partition: i32) -> PartitionResponse {
        let topics =
            vec![TopicRequest { name: topic.name.clone(), partition_indexes: vec![partition] }];
        only(only(self.ask(&DescribeProducersRequest { topics }).topics).partitions)
    }
}
