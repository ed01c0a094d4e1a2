//! Offsets that are committed in a transaction: TxnOffsetCommit, and the marker that decides them.

use std::collections::{BTreeMap, BTreeSet};

use klamm_coordinator::{Marker, Producer, Verdict};
use klamm_metadata::{Image, Topic};
use klamm_wire::messages::txn_offset_commit::{
    TxnOffsetCommitRequest, TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
    TxnOffsetCommitResponse, TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use klamm_wire::{ErrorCode, Offset, ProducerEpoch, ProducerId, TopicId};

use super::Committed;
use crate::membership::{Claim, Committer};
use crate::record::OffsetRecord;
use crate::{GroupCoordinator, Name, Step};

const FIRST_VERSION_WITH_MEMBER_EPOCHS: i16 = 6;
const FIRST_VERSION_WITH_TOPIC_IDS: i16 = 6;

/// The groups in which each producer's open transaction has offsets.
#[derive(Debug, Default)]
pub(crate) struct OpenTransactions(BTreeMap<ProducerId, BTreeSet<Name>>);

impl GroupCoordinator {
    /// TxnOffsetCommit. The partitions that are accepted are written as one batch, and count once
    /// the transaction commits. The caller has seen to it that this shard is in the transaction.
    pub fn commit_offsets_in_transaction(
        &mut self,
        step: &mut Step,
        image: &Image,
        version: i16,
        request: &TxnOffsetCommitRequest,
    ) -> TxnOffsetCommitResponse {
        let group = self.kept_id(&request.group_id);
        let mut records = Vec::new();
        let response = respond(image, version, request, |topic, partition| {
            let committed = Committed {
                offset: Offset(partition.committed_offset),
                leader_epoch: partition.committed_leader_epoch,
                metadata: partition.committed_metadata.as_deref().unwrap_or("").into(),
                committed_at: step.now().wall,
                expires_at: None,
                topic_id: Some(topic.id),
            };
            self.accept_offset(&mut records, &group, topic, partition.partition_index, committed)
        });
        let committer = Committer {
            claim: Claim {
                member: &request.member_id,
                instance: request.group_instance_id.as_deref(),
            },
            epoch: request.generation_id_or_member_epoch,
            is_transactional: true,
            knows_epochs: version >= FIRST_VERSION_WITH_MEMBER_EPOCHS,
        };
        if let Err(code) = self.admit_commit(step, image, &group, committer, &records) {
            return transactional_commit_refusal(image, version, request, code);
        }
        let producer = Producer {
            id: ProducerId(request.producer_id),
            epoch: ProducerEpoch(request.producer_epoch),
        };
        let encoded = records.iter().map(OffsetRecord::encode);
        if let Err(error) = step.write_in_transaction(producer, encoded) {
            tracing::warn!(?group, "refused a commit of {} offsets: {error}", records.len());
            let code = ErrorCode::UNKNOWN_SERVER_ERROR;
            return transactional_commit_refusal(image, version, request, code);
        }
        records.into_iter().for_each(|record| self.apply_in_transaction(producer.id, record));
        self.schedule_expiry_check(step);
        response
    }

    /// Holds back a record of `producer`'s open transaction. Only offsets are ever written so.
    pub(crate) fn apply_in_transaction(&mut self, producer: ProducerId, record: OffsetRecord) {
        if let OffsetRecord { group, topic, partition, committed: Some(committed) } = record {
            let held = self.group_or_new(&group);
            held.has_committed = true;
            held.offsets.insert_pending(topic, partition, producer, committed);
            self.open_transactions.0.entry(producer).or_default().insert(group);
        }
    }

    pub(crate) fn end_transaction(&mut self, marker: Marker) {
        for group in self.open_transactions.0.remove(&marker.producer).unwrap_or_default() {
            if let Some(group) = self.groups.get_mut(&group) {
                group.offsets.settle(marker.producer, marker.verdict == Verdict::Commit);
            }
        }
    }
}

/// The response that fails every partition with `code`, except those that do not exist.
pub fn transactional_commit_refusal(
    image: &Image,
    version: i16,
    request: &TxnOffsetCommitRequest,
    code: ErrorCode,
) -> TxnOffsetCommitResponse {
    respond(image, version, request, |_, _| code)
}

/// Builds the response, asking `decide` about each partition that exists.
fn respond(
    image: &Image,
    version: i16,
    request: &TxnOffsetCommitRequest,
    mut decide: impl FnMut(&Topic, &TxnOffsetCommitRequestPartition) -> ErrorCode,
) -> TxnOffsetCommitResponse {
    let respond_to_topic = |asked: &TxnOffsetCommitRequestTopic| {
        let by_id = (version >= FIRST_VERSION_WITH_TOPIC_IDS).then_some(TopicId(asked.topic_id));
        let topic = super::find_topic(image, by_id, &asked.name);
        let partitions = asked.partitions.iter().map(|partition| {
            let partition_index = partition.partition_index;
            let error_code = super::with_partition(topic, partition_index)
                .map_or_else(|code| code, |topic| decide(topic, partition));
            TxnOffsetCommitResponsePartition { partition_index, error_code }
        });
        TxnOffsetCommitResponseTopic {
            name: asked.name.clone(),
            topic_id: asked.topic_id,
            partitions: partitions.collect(),
        }
    };
    let topics = request.topics.iter().map(respond_to_topic).collect();
    TxnOffsetCommitResponse { topics, ..Default::default() }
}
