//! What `--describe` asks the cluster beyond the topics' metadata.

use std::collections::BTreeMap;

use klamm_client::{Client, Error, Partition, Route, Topic};
use klamm_wire::messages::describe_configs::{
    DescribeConfigsRequest, DescribeConfigsResource, DescribeConfigsResult,
};
use klamm_wire::messages::describe_topic_partitions::{
    DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponsePartition, TopicRequest,
};
use klamm_wire::{LeaderEpoch, NodeId};

use crate::kafka_tools::exception::check_topic;

const RESOURCE_TOPIC: i8 = 2;
/// How many topics one request names, which bounds its reply and what each page repeats.
pub(super) const TOPICS_PER_REQUEST: usize = 500;

/// A partition, with what only newer brokers tell.
pub(super) struct Standing {
    pub(super) partition: Partition,
    pub(super) eligible: Option<Vec<i32>>,
    pub(super) last_known: Option<Vec<i32>>,
}

impl Standing {
    /// What a topic's metadata tells of its partitions.
    pub(super) fn in_metadata(topic: &Topic) -> Vec<Standing> {
        let partitions = topic.partitions.iter().cloned();
        partitions
            .map(|partition| Standing { partition, eligible: None, last_known: None })
            .collect()
    }

    fn from_wire(told: DescribeTopicPartitionsResponsePartition) -> Standing {
        let nodes = |ids: Vec<i32>| ids.into_iter().map(NodeId).collect();
        let partition = Partition {
            index: told.partition_index,
            leader: NodeId::from_wire(told.leader_id),
            leader_epoch: LeaderEpoch::from_wire(told.leader_epoch),
            replicas: nodes(told.replica_nodes),
            in_sync: nodes(told.isr_nodes),
            offline: nodes(told.offline_replicas),
        };
        Standing {
            partition,
            eligible: told.eligible_leader_replicas,
            last_known: told.last_known_elr,
        }
    }
}

/// The partitions of `topics`, read `page_size` at a time. A broker before 3.8 gives none.
pub(super) async fn standings(
    client: &Client,
    topics: &[Topic],
    page_size: Option<i32>,
) -> Result<BTreeMap<String, Vec<Standing>>, Error> {
    let mut request = DescribeTopicPartitionsRequest {
        topics: topics.iter().map(|it| TopicRequest { name: it.name.as_str().into() }).collect(),
        ..Default::default()
    };
    request.response_partition_limit = page_size.unwrap_or(request.response_partition_limit);
    let mut standings = BTreeMap::<_, Vec<_>>::new();
    loop {
        let page = match client.call(Route::Any, &request, Ok).await {
            Err(error) if error.is_unsupported() => return Ok(standings),
            page => page?,
        };
        for topic in page.topics {
            let name = topic.name.as_deref().unwrap_or_default();
            check_topic(name, topic.error_code, None)?;
            let partitions = topic.partitions.into_iter().map(Standing::from_wire);
            standings.entry(name.to_owned()).or_default().extend(partitions);
        }
        match page.next_cursor {
            None => return Ok(standings),
            next if next == request.cursor => return Err(Error::Incomplete("next page")),
            next => request.cursor = next,
        }
    }
}

/// The answer about each of `topics`' settings, which may be a refusal.
pub(super) async fn settings(
    client: &Client,
    topics: &[Topic],
) -> Result<BTreeMap<String, DescribeConfigsResult>, Error> {
    let resources = topics.iter().map(|topic| DescribeConfigsResource {
        resource_type: RESOURCE_TOPIC,
        resource_name: topic.name.as_str().into(),
        configuration_keys: None,
    });
    let request = DescribeConfigsRequest { resources: resources.collect(), ..Default::default() };
    let results = client.call(Route::Any, &request, |response| Ok(response.results)).await?;
    Ok(results.into_iter().map(|result| (result.resource_name.to_string(), result)).collect())
}
