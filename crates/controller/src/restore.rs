//! A deleted topic's grace period, and its two ends: it is restored, or it is purged.

use std::sync::Arc;

use klamm_metadata::{DeletedTopic, Record, Restoration, RetiredTopic, Retirement};
use klamm_wire::{LeaderEpoch, TopicId};
use serde::{Deserialize, Serialize};

use crate::governance::Shape;
use crate::refusal::refuse;
use crate::{Draft, Operation, Refusal};

/// Every node keeps retired topics in memory. Past either limit the oldest are purged.
pub const RETIRED_TOPICS_MAX: usize = 10_000;
/// See [`RETIRED_TOPICS_MAX`].
pub const RETIRED_PARTITIONS_MAX: usize = 100_000;

/// Brings back a deleted topic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RestoreTopic {
    /// Its id.
    pub id: TopicId,
    /// The name to give it.
    pub name: String,
}

impl Operation for RestoreTopic {
    const NAME: &'static str = "RestoreTopic";
    type Outcome = Result<(), Refusal>;

    fn decide(self, draft: &mut Draft<'_>) -> Self::Outcome {
        let RestoreTopic { id, name } = self;
        if draft.image.topic(id).is_some_and(|topic| *topic.name == name) {
            return Ok(());
        }
        let retired = draft.retired(id)?;
        if klamm_metadata::is_internal_topic(&name) {
            refuse!(
                INVALID_TOPIC_EXCEPTION,
                "the name {name} is reserved for the cluster's own use"
            );
        }
        draft.check_name(&name)?;
        draft.judge_topic(None, Shape { name: &name, ..Shape::of(&retired.topic) })?;
        draft.record(Record::TopicRestored { id, name: name.into() });

        let topic = draft.image.topic(id).expect("it was just restored").clone();
        let (at, deleted_on) = (draft.origin.at, retired.retirement.decided_on);
        // Whether such a broker lost anything was not noted, so its logs must speak for themselves.
        let restarted = draft.image.brokers().filter(|it| it.epoch.0 > deleted_on.0 as i64);
        let restarted: Vec<_> = restarted.map(|broker| broker.id).collect();
        draft.revise_topic(
            &topic,
            |_| true,
            |revision| {
                revision.start_term();
                let first_epoch = LeaderEpoch(revision.state.leader_epoch.0 + 1);
                revision.state.restoration = Some(Restoration { first_epoch, at });
                restarted.iter().for_each(|&node| revision.handle_restart(node, false));
            },
        );
        Ok(())
    }
}

/// Erases deleted topics before their grace period is over.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PurgeTopics(pub Vec<TopicId>);

impl Operation for PurgeTopics {
    const NAME: &'static str = "PurgeTopics";
    type Outcome = Vec<Result<(), Refusal>>;

    fn decide(self, draft: &mut Draft<'_>) -> Self::Outcome {
        let purge = |id| {
            if !draft.image.is_deleted(id) {
                let topic = draft.retired(id)?.retirement.topic.clone();
                draft.record(Record::TopicDeleted(topic));
            }
            Ok(())
        };
        self.0.into_iter().map(purge).collect()
    }
}

impl Draft<'_> {
    /// Deletes `topic`, with a grace period if the cluster has one.
    pub(crate) fn retire(&mut self, topic: DeletedTopic) {
        let (grace_ms, at) =
            (self.controller.settings.klamm_deleted_topic_retention_ms, self.origin.at);
        self.record(match grace_ms {
            0 => Record::TopicDeleted(topic),
            _ => Record::TopicRetired(Retirement {
                topic,
                by: self.origin.principal.clone(),
                at,
                purge_at: at.plus_millis(grace_ms),
                decided_on: self.image.version(),
            }),
        });
    }

    /// Purges the topics whose grace period is over, and those for which there is no room.
    pub(crate) fn purge_overdue(&mut self) {
        let before = self.image.clone();
        let mut retired: Vec<_> = before.retired_topics().collect();
        retired.sort_by_key(|it| (it.retirement.decided_on, it.retirement.at));
        let (mut topics, mut partitions) = (0, 0);
        for RetiredTopic { topic, retirement } in retired.into_iter().rev().map(Arc::as_ref) {
            (topics, partitions) = (topics + 1, partitions + topic.partition_count() as usize);
            let has_room = topics <= RETIRED_TOPICS_MAX && partitions <= RETIRED_PARTITIONS_MAX;
            if !has_room || retirement.purge_at <= self.origin.at {
                self.record(Record::TopicDeleted(retirement.topic.clone()));
            }
        }
        self.audit(PurgeTopics::NAME, &before);
    }

    fn retired(&self, id: TopicId) -> Result<Arc<RetiredTopic>, Refusal> {
        match (self.image.retired_topic(id), self.image.topic(id)) {
            (Some(retired), _) => Ok(retired.clone()),
            (None, Some(live)) => refuse!(INVALID_REQUEST, "topic {} is not deleted", live.name),
            (None, None) => {
                refuse!(
                    UNKNOWN_TOPIC_ID,
                    "no deleted topic has the id {id}: it may have been purged"
                )
            }
        }
    }
}
