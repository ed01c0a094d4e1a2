//! A connection that sends requests exactly as a test writes them.

use std::time::{Duration, UNIX_EPOCH};

use klamm_client::{Config, Connection};
use klamm_records::{BatchBuilder, Compression};
use klamm_wire::messages::create_topics::{
    CreatableTopic, CreatableTopicConfig, CreateTopicsRequest,
};
use klamm_wire::messages::produce::{PartitionProduceData, ProduceRequest, TopicProduceData};
use klamm_wire::{ErrorCode, Request, Timestamp};
use tokio::runtime::Runtime;

pub(crate) struct Kafka {
    connection: Connection,
    runtime: Runtime,
}

impl Kafka {
    pub(crate) fn connect(address: &str) -> Kafka {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (address, config) = (address.parse().unwrap(), Config::new(Vec::new()));
        Kafka {
            connection: runtime.block_on(Connection::open(&address, &config)).unwrap(),
            runtime,
        }
    }

    pub(crate) fn call<R: Request>(&self, request: &R) -> R::Response {
        self.call_at(*R::VERSIONS.end(), request)
    }

    pub(crate) fn call_at<R: Request>(&self, version: i16, request: &R) -> R::Response {
        let reply = self.connection.submit(request, version, Duration::ZERO);
        self.runtime.block_on(reply.receive()).unwrap()
    }

    /// Creates a topic with the default number of partitions, and returns that number.
    pub(crate) fn create(&self, name: &str, settings: &[(&str, &str)]) -> i32 {
        let configs = settings.iter().map(|&(name, value)| CreatableTopicConfig {
            name: name.into(),
            value: Some(value.into()),
        });
        let topic = CreatableTopic {
            name: name.into(),
            num_partitions: -1,
            replication_factor: -1,
            configs: configs.collect(),
            ..Default::default()
        };
        let response =
            self.call(&CreateTopicsRequest { topics: vec![topic], ..Default::default() });
        assert_eq!(response.topics[0].error_code, ErrorCode::NONE);
        response.topics[0].num_partitions
    }

    /// Writes one record of this size to the first partition, and returns its offset.
    pub(crate) fn produce(&self, topic: &str, bytes: usize) -> Result<i64, ErrorCode> {
        let mut batch = BatchBuilder::new(Compression::None);
        let now = Timestamp(UNIX_EPOCH.elapsed().unwrap().as_millis() as i64);
        batch.push(now, None, Some(&vec![0; bytes]), &[]);
        let records = batch.build().to_bytes();
        let partition = PartitionProduceData { index: 0, records: Some(records) };
        let topic = TopicProduceData {
            name: topic.into(),
            partition_data: vec![partition],
            ..Default::default()
        };
        let request = ProduceRequest {
            acks: -1,
            timeout_ms: 30_000,
            topic_data: vec![topic],
            ..Default::default()
        };
        // The last version that names its topics.
        let response = self.call_at(12, &request);
        let result = &response.responses[0].partition_responses[0];
        result.error_code.into_result().map(|()| result.base_offset)
    }
}
