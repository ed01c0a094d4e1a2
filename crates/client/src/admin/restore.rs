//! Deleted topics that can be restored. Only Klamm keeps any.

use std::collections::BTreeSet;

use klamm_wire::messages::klamm_admin::{
    AbortedOnRestore, DescribeRestorationRequest, ListDeletedTopicsRequest, PurgeTopicRequest,
    RestorableTopic, RestoreTopicRequest,
};
use klamm_wire::{ErrorCode, Str, Uuid};

use crate::{Client, Error, Refusal, Route, Topic};

impl Client {
    /// The deleted topics that can be restored, by name and then latest first.
    pub async fn deleted_topics(&self) -> Result<Vec<RestorableTopic>, Error> {
        self.call(Route::Any, &ListDeletedTopicsRequest {}, |response| {
            response.error_code.into_result()?;
            Ok(response.topics)
        })
        .await
    }

    /// Brings back a deleted topic under `name`, and describes it.
    pub async fn restore_topic(&self, topic_id: Uuid, name: &str) -> Result<Topic, Error> {
        let request = RestoreTopicRequest { topic_id, name: name.into() };
        self.call(Route::Any, &request, |it| settle(it.error_code, it.error_message)).await??;
        self.topic(name).await
    }

    /// Erases a deleted topic before its grace period is over.
    pub async fn purge_topic(&self, topic_id: Uuid) -> Result<(), Error> {
        let request = PurgeTopicRequest { topic_id };
        self.call(Route::Any, &request, |it| settle(it.error_code, it.error_message)).await?
    }

    /// The transactions that the leaders of `topic` aborted when it was restored, by partition.
    pub async fn aborted_on_restore(&self, topic: &Topic) -> Result<Vec<AbortedOnRestore>, Error> {
        let request = DescribeRestorationRequest { topic_id: topic.id.unwrap_or_default().0 };
        let leaders: BTreeSet<_> = topic.partitions.iter().filter_map(|it| it.leader).collect();
        let mut aborted = Vec::new();
        for leader in leaders {
            let found = self.call(Route::Node(leader), &request, |response| {
                response.error_code.into_result()?;
                Ok(response.aborted)
            });
            aborted.extend(found.await?);
        }
        aborted.sort_by_key(|it| (it.partition, it.first_offset));
        Ok(aborted)
    }
}

/// The inner error is not retried. A purged topic's id stays unknown, whatever its code suggests.
fn settle(code: ErrorCode, message: Option<Str>) -> Result<Result<(), Error>, Error> {
    let outcome = Refusal::check(code, message.as_ref()).map_err(Error::from);
    if code == ErrorCode::UNKNOWN_TOPIC_ID { Ok(outcome) } else { outcome.map(Ok) }
}
