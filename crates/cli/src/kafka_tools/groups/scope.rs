//! The partitions that a command is about, and what the cluster knows of them.

use std::collections::{BTreeMap, BTreeSet};

use klamm_client::{Client, Edge, Offsets, Partition, Topic, TopicPartition};
use klamm_wire::ErrorCode;

use crate::kafka_tools::exception::Exception;
use crate::kafka_tools::flags::{Flags, Usage};
use crate::kafka_tools::{java, joined};

/// What `--topic` names.
#[derive(Default)]
pub(super) struct Scope<'a> {
    /// From `TOPIC:0,1`.
    pub(super) partitions: Vec<TopicPartition>,
    pub(super) whole_topics: Vec<&'a str>,
}

impl Scope<'_> {
    pub(super) fn parse(flags: &Flags) -> Result<Scope<'_>, Usage> {
        let mut scope = Scope::default();
        for text in flags.all("topic") {
            let Some((topic, indexes)) = text.split_once(':') else {
                scope.whole_topics.push(text);
                continue;
            };
            let invalid = || Usage(format!("--topic takes NAME or NAME:0,1,2, not {text:?}"));
            for index in java::split(indexes, ',') {
                let index = index.parse().map_err(|_| invalid())?;
                scope.partitions.push(TopicPartition::new(topic, index));
            }
        }
        scope.whole_topics.sort_unstable();
        scope.whole_topics.dedup();
        Ok(scope)
    }
}

/// The topics of some partitions, as far as they exist.
pub(super) struct Leadership(BTreeMap<String, Topic>);

impl Leadership {
    pub(super) async fn of<'a>(
        client: &Client,
        partitions: impl IntoIterator<Item = &'a TopicPartition>,
    ) -> Result<Leadership, Exception> {
        let names = BTreeSet::from_iter(partitions.into_iter().map(|it| it.topic.as_str()));
        let topics = client.topics_among(&Vec::from_iter(names)).await;
        let failed = |error| Exception::of("describeTopics", error).awaited().rethrown();
        Ok(Leadership(
            topics.map_err(failed)?.into_iter().map(|it| (it.name.clone(), it)).collect(),
        ))
    }

    fn find(&self, partition: &TopicPartition) -> Option<&Partition> {
        self.0.get(&partition.topic)?.partition(partition.index)
    }

    pub(super) fn is_led(&self, partition: &TopicPartition) -> bool {
        self.find(partition).is_some_and(|it| it.leader.is_some())
    }

    /// Requires that each of `partitions` exists and has a leader.
    pub(super) fn require(&self, partitions: &[TopicPartition]) -> Result<(), Exception> {
        if let Some(lost) = partitions.iter().find(|it| !self.0.contains_key(&it.topic)) {
            let exception = Exception::from(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
            let detail = format!("there is no topic {:?}", lost.topic);
            return Err(exception.with_detail(detail).awaited().rethrown());
        }
        let refuse = |problem: &str, applies: &dyn Fn(&TopicPartition) -> bool| {
            let faulty = partitions.iter().filter(|it| applies(it));
            match joined(faulty.map(|it| format!("{}-{}", it.topic, it.index)), ",") {
                names if names.is_empty() => Ok(()),
                names => Err(Exception::plain(format!("The partitions \"{names}\" {problem}"))),
            }
        };
        refuse("do not exist", &|partition| self.find(partition).is_none())?;
        refuse("have no leader", &|partition| !self.is_led(partition))
    }
}

pub(super) async fn offsets_at(
    client: &Client,
    edge: Edge,
    partitions: &[TopicPartition],
) -> Result<Offsets, Exception> {
    client.offsets_at(edge, partitions).await.map_err(listing_failed)
}

pub(super) fn listing_failed(error: klamm_client::Error) -> Exception {
    Exception::of("listOffsets(api=LIST_OFFSETS)", error).awaited().rethrown()
}
