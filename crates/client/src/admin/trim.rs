//! Deleting the oldest records of partitions.

use std::time::Duration;

use klamm_wire::Offset;
use klamm_wire::messages::delete_records::{
    DeleteRecordsPartition, DeleteRecordsRequest, DeleteRecordsResponse, DeleteRecordsTopic,
};

use crate::config::wire_millis;
use crate::metadata::by_topic;
use crate::{Client, Error, Offsets, Route, TopicPartition};

impl Client {
    /// Deletes the records before `starts` from every live replica, and gives the new starts. After
    /// a failure, some of the partitions may have been trimmed.
    pub async fn trim(&self, starts: &Offsets) -> Result<Offsets, Error> {
        self.retrying(|| self.try_trim(starts)).await
    }

    async fn try_trim(&self, starts: &Offsets) -> Result<Offsets, Error> {
        let (wait, mut trimmed) = (self.config().request_timeout, Offsets::new());
        for (leader, led) in self.try_by_leader(starts.keys()).await? {
            let cuts = led.into_iter().map(|it| {
                (it, DeleteRecordsPartition { partition_index: it.index, offset: starts[it].0 })
            });
            let topics =
                by_topic(cuts).map(|(name, partitions)| DeleteRecordsTopic { name, partitions });
            let request =
                DeleteRecordsRequest { topics: topics.collect(), timeout_ms: wire_millis(wait) };
            // The broker holds the reply for its followers, for up to `wait`.
            let margin = wait.min(Duration::from_secs(5));
            trimmed.extend(self.try_call(Route::Node(leader), &request, margin, read).await?);
        }
        let complete = starts.keys().all(|partition| trimmed.contains_key(partition));
        if complete { Ok(trimmed) } else { Err(Error::Incomplete("start for some partition")) }
    }
}

fn read(response: DeleteRecordsResponse) -> Result<Offsets, Error> {
    let mut starts = Offsets::new();
    for topic in response.topics {
        for partition in topic.partitions {
            partition.error_code.into_result()?;
            let name = TopicPartition::new(&topic.name, partition.partition_index);
            starts.insert(name, Offset(partition.low_watermark));
        }
    }
    Ok(starts)
}
