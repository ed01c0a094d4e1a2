//! Deleting topics.

use klamm_metadata::{DeletedTopic, is_own_registry};
use klamm_wire::TopicId;
use serde::{Deserialize, Serialize};

use crate::draft::repeated;
use crate::refusal::refuse;
use crate::{Draft, Operation, Refusal, registry_topic};

const PROTECTION: &str = "klamm.delete.protection";

/// How a request names a topic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum TopicRef {
    /// By name.
    Name(String),
    /// By id.
    Id(TopicId),
}

/// Deletes each topic that can be deleted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteTopics(pub Vec<TopicRef>);

impl Operation for DeleteTopics {
    const NAME: &'static str = "DeleteTopics";
    type Outcome = Vec<Result<DeletedTopic, Refusal>>;

    fn decide(self, draft: &mut Draft<'_>) -> Self::Outcome {
        draft.delete_topics(&self.0)
    }
}

impl Draft<'_> {
    /// Deletes each topic that can be deleted. The results are in the order of `topics`.
    pub fn delete_topics(&mut self, topics: &[TopicRef]) -> Vec<Result<DeletedTopic, Refusal>> {
        let found: Vec<_> = topics.iter().map(|topic| self.find_deletable(topic)).collect();
        let repeated_refs = repeated(topics);
        let repeated_ids = repeated(found.iter().flatten().map(|topic| topic.id));
        let results = topics.iter().zip(found).map(|(topic, found)| {
            if repeated_refs.contains(topic)
                || found.as_ref().is_ok_and(|t| repeated_ids.contains(&t.id))
            {
                return Err(Refusal::repeated_topic());
            }
            found.inspect(|deleted| self.retire(deleted.clone()))
        });
        results.collect()
    }

    fn find_deletable(&self, topic: &TopicRef) -> Result<DeletedTopic, Refusal> {
        if !self.controller.settings.delete_topic_enable {
            refuse!(
                TOPIC_DELETION_DISABLED,
                "topics cannot be deleted while delete.topic.enable is false"
            );
        }
        let topic = match topic {
            TopicRef::Name(name) => {
                self.image.topic_named(name).ok_or_else(|| Refusal::unknown_topic(name))?
            }
            TopicRef::Id(id) => match self.image.topic(*id) {
                Some(topic) => topic,
                None => refuse!(UNKNOWN_TOPIC_ID, "no topic has the id {id}"),
            },
        };
        if topic.is_internal() {
            refuse!(
                INVALID_REQUEST,
                "{} holds the cluster's own state and cannot be deleted",
                topic.name
            );
        }
        if is_own_registry(&topic.overrides) {
            return Err(registry_topic::in_use("it cannot be deleted"));
        }
        if topic.overrides.get(PROTECTION).is_some_and(|value| value == "true") {
            refuse!(
                POLICY_VIOLATION,
                "topic {} is protected from deletion: set {PROTECTION}=false on it first",
                topic.name
            );
        }
        Ok(DeletedTopic { id: topic.id, name: topic.name.clone() })
    }
}
