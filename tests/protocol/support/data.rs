//! Writing and reading records. Where no partition is named, it is partition 0.

use klamm_records::{BatchHeader, batches};
use klamm_wire::messages::delete_records::*;
use klamm_wire::messages::fetch::*;
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::messages::list_offsets::*;
use klamm_wire::messages::produce::*;
use klamm_wire::{ProducerEpoch, ProducerId};

use super::*;

pub(crate) const LATEST: i64 = -1;
pub(crate) const EARLIEST: i64 = -2;

/// An uncompressed batch with a record for each value, stamped now and without keys.
pub(crate) fn batch(values: &[&str]) -> Bytes {
    builder(Compression::None, values).build().to_bytes()
}

pub(crate) fn builder(compression: Compression, values: &[&str]) -> BatchBuilder {
    let mut builder = BatchBuilder::new(compression);
    for value in values {
        builder.push(now(), None, Some(value.as_bytes()), &[]);
    }
    builder
}

/// A batch with a record at each of these times.
pub(crate) fn batch_at(compression: Compression, times: &[i64]) -> Bytes {
    let mut builder = BatchBuilder::new(compression);
    for &time in times {
        builder.push(Timestamp(time), Some(b"key"), Some(b"value"), &[]);
    }
    builder.build().to_bytes()
}

/// Overwrites some of a batch's bytes, and makes its length and checksum right again.
pub(crate) fn forged(batch: &[u8], at: usize, with: &[u8]) -> Bytes {
    let mut bytes = batch.to_vec();
    bytes.splice(at..batch.len().min(at + with.len()), with.iter().copied());
    let (length, checksum) = (bytes.len() as u32 - 12, crc32c::crc32c(&bytes[21..]));
    bytes[8..12].copy_from_slice(&length.to_be_bytes());
    bytes[17..21].copy_from_slice(&checksum.to_be_bytes());
    bytes.into()
}

#[derive(Clone, Copy)]
pub(crate) struct Producer {
    pub(crate) id: i64,
    pub(crate) epoch: i16,
}

impl Producer {
    pub(crate) fn batch(self, sequence: i32, values: &[&str]) -> Bytes {
        self.sign(sequence, builder(Compression::None, values))
    }

    pub(crate) fn sign(self, sequence: i32, mut builder: BatchBuilder) -> Bytes {
        builder.set_producer(ProducerId(self.id), ProducerEpoch(self.epoch), sequence);
        builder.build().to_bytes()
    }
}

/// A Produce with acks=all of a batch for each of some partitions.
pub(crate) fn produce_request(topic: &Topic, batches: &[(i32, Bytes)]) -> ProduceRequest {
    let partition = |(index, batch): &(i32, Bytes)| PartitionProduceData {
        index: *index,
        records: Some(batch.clone()),
    };
    let topic_data = vec![TopicProduceData {
        name: topic.name.clone(),
        topic_id: topic.id,
        partition_data: batches.iter().map(partition).collect(),
    }];
    ProduceRequest { transactional_id: None, acks: -1, timeout_ms: 30_000, topic_data }
}

pub(crate) fn produced(response: ProduceResponse) -> PartitionProduceResponse {
    only(only(response.responses).partition_responses)
}

/// A Fetch without a session or a wait, from an offset in each of some partitions.
pub(crate) fn fetch_request(topic: &Topic, offsets: &[(i32, i64)]) -> FetchRequest {
    let partition = |&(partition, fetch_offset): &(i32, i64)| FetchPartition {
        partition,
        fetch_offset,
        partition_max_bytes: 16 << 20,
        ..default()
    };
    let topics = vec![FetchTopic {
        topic: topic.name.clone(),
        topic_id: topic.id,
        partitions: offsets.iter().map(partition).collect(),
    }];
    FetchRequest { topics, ..default() }
}

pub(crate) fn fetched(response: FetchResponse) -> PartitionData {
    assert_eq!(response.error_code, ErrorCode::NONE);
    only(only(response.responses).partitions)
}

pub(crate) fn list_offsets_request(topic: &Topic, timestamp: i64) -> ListOffsetsRequest {
    let partitions = vec![ListOffsetsPartition { timestamp, ..default() }];
    let topics = vec![ListOffsetsTopic { name: topic.name.clone(), partitions }];
    ListOffsetsRequest { replica_id: -1, topics, timeout_ms: 30_000, ..default() }
}

pub(crate) fn listed(response: ListOffsetsResponse) -> ListOffsetsPartitionResponse {
    only(only(response.topics).partitions)
}

pub(crate) fn delete_records_request(topic: &Topic, offset: i64) -> DeleteRecordsRequest {
    let partitions = vec![DeleteRecordsPartition { partition_index: 0, offset }];
    let topics = vec![DeleteRecordsTopic { name: topic.name.clone(), partitions }];
    DeleteRecordsRequest { topics, timeout_ms: 30_000 }
}

/// A record as a consumer sees it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Consumed {
    pub(crate) offset: i64,
    pub(crate) timestamp: i64,
    pub(crate) key: Option<String>,
    pub(crate) value: Option<String>,
}

/// The batches in one partition of a Fetch response, which are never null.
pub(crate) fn bytes_of(partition: &PartitionData) -> Bytes {
    partition.records.as_ref().expect("records, even if empty").to_bytes().unwrap()
}

pub(crate) fn headers_of(partition: &PartitionData) -> Vec<BatchHeader> {
    batches(&bytes_of(partition)).map(|batch| *batch.unwrap().header()).collect()
}

pub(crate) fn records_of(partition: &PartitionData) -> Vec<Consumed> {
    let text = |bytes: Option<&[u8]>| bytes.map(|bytes| String::from_utf8_lossy(bytes).into());
    let mut all = Vec::new();
    for batch in batches(&bytes_of(partition)).map(Result::unwrap) {
        batch.verify_checksum().unwrap();
        let mut records = batch.records();
        while let Some(record) = records.next_record().unwrap() {
            let (key, value) = (text(record.key), text(record.value));
            all.push(Consumed {
                offset: record.offset.0,
                timestamp: record.timestamp.0,
                key,
                value,
            });
        }
    }
    all
}

pub(crate) fn values_of(partition: &PartitionData) -> Vec<String> {
    records_of(partition).into_iter().map(|record| record.value.unwrap()).collect()
}

impl Client {
    pub(crate) fn producer(&mut self) -> Producer {
        let request = InitProducerIdRequest { transactional_id: None, ..default() };
        let response = wait_for("a producer id", || {
            Some(self.ask(&request)).filter(|response| !response.error_code.is_retriable())
        });
        assert_eq!(response.error_code, ErrorCode::NONE);
        Producer { id: response.producer_id, epoch: response.producer_epoch }
    }

    pub(crate) fn produce(&mut self, topic: &Topic, batch: &Bytes) -> PartitionProduceResponse {
        produced(self.ask(&produce_request(topic, &[(0, batch.clone())])))
    }

    /// The batch's offset, or its error. A refusal must not look like offset 0.
    #[track_caller]
    pub(crate) fn try_append(&mut self, topic: &Topic, batch: &Bytes) -> Result<i64, ErrorCode> {
        let PartitionProduceResponse { error_code, base_offset, .. } = self.produce(topic, batch);
        assert_eq!(error_code != ErrorCode::NONE, base_offset == -1, "{error_code} {base_offset}");
        error_code.into_result().map(|()| base_offset)
    }

    #[track_caller]
    pub(crate) fn append(&mut self, topic: &Topic, batch: &Bytes) -> i64 {
        self.try_append(topic, batch).unwrap()
    }

    #[track_caller]
    pub(crate) fn append_to(&mut self, topic: &Topic, partition: i32, batch: &Bytes) {
        let response = self.ask(&produce_request(topic, &[(partition, batch.clone())]));
        assert_eq!(produced(response).error_code, ErrorCode::NONE);
    }

    pub(crate) fn fetch(&mut self, topic: &Topic, offset: i64) -> PartitionData {
        fetched(self.ask(&fetch_request(topic, &[(0, offset)])))
    }

    /// Reads the whole log as a consumer does. Every fetch must move it forward.
    pub(crate) fn consume(&mut self, topic: &Topic) -> Vec<Consumed> {
        let (mut position, mut all) = (self.offset_at(topic, EARLIEST), Vec::new());
        loop {
            let partition = self.fetch(topic, position);
            assert_eq!(partition.error_code, ErrorCode::NONE);
            if position == partition.high_watermark {
                return all;
            }
            all.extend(records_of(&partition).into_iter().filter(|r| r.offset >= position));
            let next = headers_of(&partition).last().map(|header| header.next_offset().0);
            position = next.filter(|&next| next > position).expect("a consumer would stall");
        }
    }

    pub(crate) fn values(&mut self, topic: &Topic) -> Vec<String> {
        self.consume(topic).into_iter().map(|record| record.value.unwrap()).collect()
    }

    #[track_caller]
    pub(crate) fn offset_at(&mut self, topic: &Topic, timestamp: i64) -> i64 {
        let response = listed(self.ask(&list_offsets_request(topic, timestamp)));
        assert_eq!(response.error_code, ErrorCode::NONE);
        response.offset
    }

    /// The new start of the log.
    pub(crate) fn delete_records(&mut self, topic: &Topic, before: i64) -> Result<i64, ErrorCode> {
        let response = self.ask(&delete_records_request(topic, before));
        let partition = only(only(response.topics).partitions);
        partition.error_code.into_result().map(|()| partition.low_watermark)
    }
}
