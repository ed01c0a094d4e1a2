//! A partition's side of transactions: which writes it takes, and what it shows to whom.

mod markers;
mod offsets;
mod reading;
mod writing;

use klamm_wire::messages::describe_producers::*;
use klamm_wire::messages::fetch::{FetchRequest, PartitionData};
use klamm_wire::messages::list_offsets::ListOffsetsRequest;

use crate::support::*;

/// The versions of Produce in which a client adds its partitions itself, and in which it does not.
const CLASSIC: i16 = 11;
const IMPLICIT: i16 = 12;

/// A transactional producer with a connection of its own.
struct Writer {
    client: Client,
    who: Transactor,
}

impl Writer {
    fn new(mut client: Client) -> Writer {
        Writer { who: client.transactor(), client }
    }

    /// Starts another producer under the same id.
    fn be_fenced(&mut self) {
        self.client.take_over(&self.who);
    }

    fn add(&mut self, topic: &Topic, partition: i32) {
        let request = self.who.add_request(topic, &[partition]);
        assert_eq!(self.client.enlist(3, &request), [ErrorCode::NONE]);
    }

    /// Writes one record to partition 0, and gives its offset.
    fn write(&mut self, version: i16, topic: &Topic, sequence: i32) -> Result<i64, ErrorCode> {
        let request = self.who.produce_request(topic, &[(0, self.who.batch(sequence, "x"))]);
        let response = wait_for("the last transaction to end", || {
            Some(produced(self.client.ask_at(version, &request)))
                .filter(|it| it.error_code != ErrorCode::CONCURRENT_TRANSACTIONS)
        });
        response.error_code.into_result().map(|()| response.base_offset)
    }

    /// Ends the transaction in the protocol that goes with that `version` of Produce.
    fn end(&mut self, version: i16, committed: bool) {
        if version >= IMPLICIT {
            let (id, epoch) = self.client.end(5, &self.who, committed).unwrap();
            self.who = self.who.with(id, epoch);
        } else {
            self.client.end(4, &self.who, committed).unwrap();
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
