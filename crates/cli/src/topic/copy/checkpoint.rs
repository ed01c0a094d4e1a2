//! How far a copy has come. It is kept in the cluster as one commit of a group's offsets, so any
//! machine can resume it, and the group's lag in the source is what is left to copy.

use anyhow::{Context, Result};
use klamm_client::{Client, Edge, Error, Identity, Route, Topic};
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_wire::messages::offset_fetch::{OffsetFetchRequest, OffsetFetchResponsePartition};
use klamm_wire::{Offset, ProducerEpoch, ProducerId, TopicId};
use serde::{Deserialize, Serialize};

use super::target::edges;

/// The source's records before `read` are exactly the target's before `written`. Whatever the
/// target has after that came from partition `reading`.
#[derive(Debug)]
pub(super) struct Checkpoint {
    pub(super) identity: Identity,
    pub(super) reading: usize,
    /// An offset for each partition of the source.
    pub(super) read: Vec<Offset>,
    /// An offset for each partition of the target.
    pub(super) written: Vec<Offset>,
    /// Both as this run last saved them, so that it saves only what has changed.
    saved: [Vec<Offset>; 2],
}

/// What is not an offset, as the metadata of the commit for the target's first partition.
#[derive(Serialize, Deserialize)]
struct Label {
    /// A topic that was deleted and made again is another topic.
    source: (String, Option<TopicId>),
    target: Option<TopicId>,
    producer_id: i64,
    producer_epoch: i16,
    reading: usize,
}

/// It begins as the target does, so whoever has rights on that prefix, as a team has, may use it.
fn group(target: &Topic) -> String {
    format!("{}.klamm-copy", target.name)
}

impl Checkpoint {
    /// Starts a copy into `target`, which is empty and ends at `ends`.
    pub(super) async fn begin(
        client: &Client,
        source: &Topic,
        target: &Topic,
        ends: &[Offset],
    ) -> Result<Checkpoint> {
        let mut checkpoint = Checkpoint {
            identity: client.new_identity().await?,
            reading: 0,
            read: edges(client, Edge::Start, source).await?,
            written: ends.into(),
            saved: Default::default(),
        };
        checkpoint.save(client, source, target).await?;
        Ok(checkpoint)
    }

    /// The last that was saved for these very topics, if any.
    pub(super) async fn load(
        client: &Client,
        source: &Topic,
        target: &Topic,
    ) -> Result<Option<Checkpoint>> {
        let group = group(target);
        let request = OffsetFetchRequest {
            group_id: group.as_str().into(),
            topics: None,
            ..Default::default()
        };
        let topics = client.call(Route::Coordinator(&group), &request, |response| {
            response.error_code.into_result()?;
            let mut partitions = response.topics.iter().flat_map(|topic| &topic.partitions);
            partitions.try_for_each(|partition| partition.error_code.into_result())?;
            Ok(response.topics)
        });
        let topics =
            topics.await.with_context(|| format!("cannot read the progress in group {group:?}"))?;
        let commits = |of: &Topic| {
            let named = topics.iter().filter(|topic| *topic.name == *of.name);
            let mut commits = Vec::from_iter(named.flat_map(|topic| &topic.partitions));
            commits.sort_by_key(|commit| commit.partition_index);
            commits
        };
        let (read, written) = (commits(source), commits(target));
        let label = written.first().and_then(|first| first.metadata.as_deref());
        let label = label.and_then(|text| serde_json::from_str::<Label>(text).ok());
        let label = label.filter(|label| {
            label.source == (source.name.clone(), source.id)
                && label.target == target.id
                && label.reading < read.len().min(source.partitions.len())
        });
        let (Some(label), Some(mut read), Some(written)) =
            (label, offsets(&read), offsets(&written))
        else {
            return Ok(None);
        };
        read.resize(source.partitions.len(), Offset(0));
        let identity = Identity {
            id: ProducerId(label.producer_id),
            epoch: ProducerEpoch(label.producer_epoch),
        };
        Ok(Some(Checkpoint {
            identity,
            reading: label.reading,
            read,
            written,
            saved: Default::default(),
        }))
    }

    pub(super) async fn save(
        &mut self,
        client: &Client,
        source: &Topic,
        target: &Topic,
    ) -> Result<()> {
        let label = Label {
            source: (source.name.clone(), source.id),
            target: target.id,
            producer_id: self.identity.id.0,
            producer_epoch: self.identity.epoch.0,
            reading: self.reading,
        };
        let read = commits(source, &self.read, &self.saved[0]);
        let mut written = commits(target, &self.written, &self.saved[1]);
        written.partitions[0].committed_metadata = Some(serde_json::to_string(&label)?.into());
        let group = group(target);
        let request = OffsetCommitRequest {
            group_id: group.as_str().into(),
            topics: vec![read, written],
            ..Default::default()
        };
        let saved = client.call(Route::Coordinator(&group), &request, |response| {
            let mut partitions = response.topics.iter().flat_map(|topic| &topic.partitions);
            partitions.try_for_each(|it| it.error_code.into_result()).map_err(Error::from)
        });
        saved.await.with_context(|| format!("cannot save the progress in group {group:?}"))?;
        self.saved = [self.read.clone(), self.written.clone()];
        Ok(())
    }
}

/// The offsets of `commits`, unless a partition's is missing.
fn offsets(commits: &[&OffsetFetchResponsePartition]) -> Option<Vec<Offset>> {
    let offsets = commits.iter().zip(0..).map(|(commit, index)| {
        Offset::from_wire(commit.committed_offset).filter(|_| commit.partition_index == index)
    });
    offsets.collect()
}

/// Commits for the first of `offsets`, and for those that differ from `saved`.
fn commits(topic: &Topic, offsets: &[Offset], saved: &[Offset]) -> OffsetCommitRequestTopic {
    let changed =
        offsets.iter().enumerate().filter(|&(at, it)| at == 0 || saved.get(at) != Some(it));
    let partitions = changed.map(|(at, offset)| OffsetCommitRequestPartition {
        partition_index: at as i32,
        committed_offset: offset.0,
        ..Default::default()
    });
    let name = topic.name.as_str().into();
    OffsetCommitRequestTopic { name, partitions: partitions.collect(), ..Default::default() }
}
