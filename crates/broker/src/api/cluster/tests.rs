//! The handlers on a real quorum. Each expectation is what Kafka 4.4 answers, unless it says not.

use klamm_wire::Uuid;
use klamm_wire::messages::create_topics::{
    CreatableTopic, CreatableTopicConfig, CreatableTopicResult, CreateTopicsRequest,
};
use klamm_wire::messages::delete_topics::{DeleteTopicState, DeleteTopicsRequest};
use klamm_wire::messages::describe_cluster::DescribeClusterRequest;
use klamm_wire::messages::describe_topic_partitions::{
    Cursor, DescribeTopicPartitionsRequest, TopicRequest,
};
use klamm_wire::messages::metadata::{MetadataRequest, MetadataRequestTopic, MetadataResponse};
use tempfile::TempDir;

use super::*;
use crate::api::Api;
use crate::cluster::tests::{Lone, startup};

struct Node {
    settings: Arc<BrokerSettings>,
    cluster: Lone,
    _directory: TempDir,
}

impl Node {
    async fn start(settings: &[(&str, &str)], topics: &[(&str, i32)]) -> Node {
        let directory = TempDir::new().unwrap();
        let startup = startup(directory.path(), settings);
        let node = Node {
            settings: startup.settings.clone(),
            cluster: Lone::serving(startup).await,
            _directory: directory,
        };
        node.create(topics.iter().map(|&(name, count)| topic(name, count)).collect()).await;
        node
    }

    fn handles(&self) -> (Arc<BrokerSettings>, Images, Controller) {
        (
            self.settings.clone(),
            self.cluster.member.images.clone(),
            self.cluster.member.controller.clone(),
        )
    }

    fn id(&self, name: &str) -> Uuid {
        self.cluster.member.images.peek().topic_named(name).unwrap().id.0
    }

    async fn create(&self, topics: Vec<CreatableTopic>) -> Vec<CreatableTopicResult> {
        let (settings, images, controller) = self.handles();
        let request = CreateTopicsRequest { topics, timeout_ms: 0, validate_only: false };
        create_topics::CreateTopics { settings, images, controller }
            .handle(&self.cluster.caller("INSIDE"), 7, request)
            .await
            .topics
    }

    async fn metadata(
        &self,
        listener: &str,
        version: i16,
        request: MetadataRequest,
    ) -> MetadataResponse {
        let (settings, images, controller) = self.handles();
        metadata::Metadata { settings, images, controller, log_limit: Default::default() }
            .handle(&self.cluster.caller(listener), version, request)
            .await
    }

    /// Each topic of a Metadata reply as `name:code:partitions`.
    async fn topics(&self, version: i16, request: MetadataRequest) -> Vec<String> {
        let topics = self.metadata("INSIDE", version, request).await.topics.into_iter();
        topics
            .map(|t| {
                format!(
                    "{}:{}:{}",
                    t.name.as_deref().unwrap_or("null"),
                    t.error_code.0,
                    t.partitions.len()
                )
            })
            .collect()
    }

    /// A page as `name:code[partitions]` for each topic, then `next:name:index`.
    async fn page(&self, names: &[&str], limit: i32, cursor: Option<(&str, i32)>) -> String {
        let (settings, images, controller) = self.handles();
        let request = DescribeTopicPartitionsRequest {
            topics: names.iter().map(|&name| TopicRequest { name: name.into() }).collect(),
            response_partition_limit: limit,
            cursor: cursor
                .map(|(name, partition_index)| Cursor { topic_name: name.into(), partition_index }),
        };
        let api =
            describe_topic_partitions::DescribeTopicPartitions { settings, images, controller };
        let response = api.handle(&self.cluster.caller("INSIDE"), 0, request).await;
        let topics = response.topics.into_iter().map(|topic| {
            let indexes: Vec<_> = topic.partitions.iter().map(|p| p.partition_index).collect();
            format!("{}:{}{indexes:?}", topic.name.unwrap(), topic.error_code.0)
        });
        let next = response
            .next_cursor
            .map(|next| format!("next:{}:{}", next.topic_name, next.partition_index));
        topics.chain(next).collect::<Vec<_>>().join(" ")
    }

    async fn delete(&self, version: i16, request: DeleteTopicsRequest) -> Vec<(Option<Str>, i16)> {
        let api =
            delete_topics::DeleteTopics { controller: self.cluster.member.controller.clone() };
        let responses =
            api.handle(&self.cluster.caller("INSIDE"), version, request).await.responses;
        responses.into_iter().map(|result| (result.name, result.error_code.0)).collect()
    }
}

fn topic(name: &str, num_partitions: i32) -> CreatableTopic {
    CreatableTopic {
        name: name.into(),
        num_partitions,
        replication_factor: -1,
        ..Default::default()
    }
}

fn by_name(names: &[&str], allow_auto_topic_creation: bool) -> MetadataRequest {
    let topics = names
        .iter()
        .map(|&name| MetadataRequestTopic { name: Some(name.into()), topic_id: Uuid::ZERO });
    MetadataRequest {
        topics: Some(topics.collect()),
        allow_auto_topic_creation,
        ..Default::default()
    }
}

fn by_id(ids: &[Uuid]) -> MetadataRequest {
    let topics = ids.iter().map(|&topic_id| MetadataRequestTopic { name: None, topic_id });
    MetadataRequest { topics: Some(topics.collect()), ..Default::default() }
}

#[tokio::test]
async fn metadata_tells_all_from_none_and_answers_a_repeat_once() {
    let node = Node::start(&[], &[("a", 2), ("b", 1)]).await;
    let all = ["a:0:2", "b:0:1"];
    assert_eq!(node.topics(1, MetadataRequest { topics: None, ..Default::default() }).await, all);
    assert_eq!(node.topics(0, by_name(&[], true)).await, all);
    assert_eq!(node.topics(1, by_name(&[], true)).await, [""; 0]);
    assert_eq!(
        node.topics(9, by_name(&["b", "b", "c", "c d"], false)).await,
        ["b:0:1", "c:3:0", "c d:17:0"]
    );
}

#[tokio::test]
async fn metadata_creates_a_topic_only_if_both_sides_allow_it() {
    let names = ["new", "c d", "__consumer_offsets", "__transaction_state"];
    let closed = Node::start(&[("auto.create.topics.enable", "false")], &[]).await;
    assert_eq!(closed.topics(12, by_name(&["new"], true)).await, ["new:3:0"]);
    let open = Node::start(&[("num.partitions", "3")], &[]).await;
    assert_eq!(
        open.topics(12, by_name(&names, true)).await,
        ["new:3:0", "c d:17:0", "__consumer_offsets:3:0", "__transaction_state:3:0"]
    );
    assert_eq!(
        open.topics(12, by_name(&names, false)).await,
        ["new:0:3", "c d:17:0", "__consumer_offsets:0:50", "__transaction_state:0:50"]
    );
}

#[tokio::test]
async fn a_deleted_topics_id_stays_unknown_when_its_name_returns() {
    let node = Node::start(&[], &[("a", 1)]).await;
    let old = node.id("a");
    node.delete(5, DeleteTopicsRequest { topic_names: vec!["a".into()], ..Default::default() })
        .await;
    node.create(vec![topic("a", 2)]).await;
    assert_eq!(node.topics(12, by_id(&[old, node.id("a")])).await, ["null:100:0", "a:0:2"]);
    assert_eq!(node.topics(11, by_id(&[node.id("a")])).await, [":42:0"]);
}

#[tokio::test]
async fn a_client_gets_the_addresses_of_the_listener_that_it_used() {
    let node = Node::start(&[("broker.rack", "r")], &[("a", 1)]).await;
    let describe =
        describe_cluster::DescribeCluster { node: node.settings.node_id, images: node.handles().1 };
    for (listener, host, port) in [("INSIDE", "inside", 1), ("OUTSIDE", "outside", 2)] {
        let request = MetadataRequest {
            include_cluster_authorized_operations: true,
            include_topic_authorized_operations: true,
            ..by_name(&["a"], false)
        };
        let metadata = node.metadata(listener, 10, request).await;
        let broker = &metadata.brokers[0];
        assert_eq!((&*broker.host, broker.port, broker.rack.as_deref()), (host, port, Some("r")));
        assert_eq!((metadata.controller_id, metadata.topics[0].partitions[0].leader_id), (1, 1));
        assert_eq!(
            (
                metadata.cluster_authorized_operations,
                metadata.topics[0].topic_authorized_operations
            ),
            (8096, 3576)
        );

        let cluster = describe
            .handle(&node.cluster.caller(listener), 2, DescribeClusterRequest::default())
            .await;
        assert_eq!(
            (&*cluster.brokers[0].host, Some(cluster.cluster_id)),
            (host, metadata.cluster_id)
        );
    }
    for (endpoint_type, code) in [(2, 114), (9, 115)] {
        let request = DescribeClusterRequest { endpoint_type, ..Default::default() };
        assert_eq!(
            describe.handle(&node.cluster.caller("INSIDE"), 2, request).await.error_code.0,
            code
        );
    }
}

#[tokio::test]
async fn partitions_are_described_a_page_at_a_time() {
    let node =
        Node::start(&[("max.request.partition.size.limit", "4")], &[("a", 3), ("c", 2)]).await;
    assert_eq!(node.page(&[], 2000, None).await, "a:0[0, 1, 2] c:0[0] next:c:1");
    assert_eq!(node.page(&[], 2000, Some(("c", 1))).await, "c:0[1]");
    assert_eq!(node.page(&[], 2000, Some(("b", 1))).await, "c:0[0, 1]");
    assert_eq!(node.page(&["c", "a"], 3, None).await, "a:0[0, 1, 2] next:c:0");
    assert_eq!(node.page(&["c", "b", "b b", "c"], 2, None).await, "b:3[] b b:17[] c:0[0, 1]");
    assert_eq!(node.page(&["c"], -1, None).await, "c:0[0] next:c:1");
    assert_eq!(node.page(&["a", "c"], 4, Some(("a", i32::MAX))).await, "a:0[] c:0[0, 1]");
    assert_eq!(node.page(&["c"], 4, Some(("a", 0))).await, "c:42[]");
    assert_eq!(node.page(&["c"], 4, Some(("c", -1))).await, "c:42[]");
}

#[tokio::test]
async fn a_new_topic_lists_its_settings_and_marks_those_that_were_set() {
    let node = Node::start(&[], &[]).await;
    let configs =
        vec![CreatableTopicConfig { name: "cleanup.policy".into(), value: Some("delete".into()) }];
    let results = node
        .create(vec![
            topic("twice", 1),
            CreatableTopic { configs, ..topic("a", -1) },
            topic("twice", 1),
        ])
        .await;
    let [twice, created] = &results[..] else { panic!("{results:?}") };
    assert_eq!((twice.error_code.0, twice.num_partitions), (42, -1));
    assert_eq!(
        (created.topic_id, created.num_partitions, created.replication_factor),
        (node.id("a"), 1, 1)
    );
    let source =
        |name| created.configs.iter().flatten().find(|c| c.name == name).unwrap().config_source;
    assert_eq!((source("cleanup.policy"), source("retention.ms")), (1, 5));
}

#[tokio::test]
async fn a_topic_to_delete_is_named_one_way_and_once() {
    let node = Node::start(&[], &[("a", 1), ("b", 1)]).await;
    let name = |name: &str| Some(Str::from(name));
    let topics = [
        (None, Uuid::ZERO),
        (name("a"), node.id("a")),
        (name("a"), Uuid::ZERO),
        (name("a"), Uuid::ZERO),
        (None, node.id("b")),
    ];
    let topics = topics.map(|(name, topic_id)| DeleteTopicState { name, topic_id }).into();
    assert_eq!(
        node.delete(6, DeleteTopicsRequest { topics, ..Default::default() }).await,
        [(None, 42), (name("a"), 42), (name("a"), 42), (name("b"), 0)]
    );

    let node = Node::start(&[("delete.topic.enable", "false")], &[("a", 1)]).await;
    for (version, code) in [(2, 42), (3, 73)] {
        let request = DeleteTopicsRequest { topic_names: vec!["a".into()], ..Default::default() };
        assert_eq!(node.delete(version, request).await, [(name("a"), code)]);
    }
}
