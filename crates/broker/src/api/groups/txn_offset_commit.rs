//! TxnOffsetCommit. v2: leader epochs, and COORDINATOR_LOAD_IN_PROGRESS. v3: the sender's
//! membership. v4: TRANSACTION_ABORTABLE. v5: it adds the group to the transaction. v6: topic ids.

use std::slice;

use klamm_coordinator::Producer;
use klamm_groups::transactional_commit_refusal;
use klamm_metadata::{Action, Resource};
use klamm_replication::{Admission, ReplicaError};
use klamm_wire::messages::txn_offset_commit::{
    TxnOffsetCommitRequest, TxnOffsetCommitRequestTopic, TxnOffsetCommitResponse,
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use klamm_wire::{ErrorCode, ProducerEpoch, ProducerId};

use super::check_group;
use crate::api::{Api, Caller};
use crate::groups::Groups;
use crate::replicas::TopicRef;
use crate::transactions::Transactions;
use crate::verifier::{Denial, Generation, Writer};

const LOADING_FROM: i16 = 2;
const ABORTABLE_FROM: i16 = 4;
const IMPLICIT_FROM: i16 = 5;
const TOPIC_IDS_FROM: i16 = 6;

pub(super) struct TxnOffsetCommit {
    pub(super) groups: Groups,
    pub(super) transactions: Transactions,
}

impl Api for TxnOffsetCommit {
    type Request = TxnOffsetCommitRequest;

    async fn handle(
        &self,
        caller: &Caller,
        version: i16,
        mut request: TxnOffsetCommitRequest,
    ) -> TxnOffsetCommitResponse {
        let allowed = caller
            .check(Action::Write, Resource::transactional_id(&request.transactional_id))
            .map_err(|refusal| refusal.code)
            .and_then(|()| check_group(caller, Action::Read, &request.group_id));
        let denied = caller.set_aside(&mut request.topics, |topic| {
            let topic = TopicRef::either(version >= TOPIC_IDS_FROM, &topic.name, topic.topic_id);
            allowed.and_then(|()| caller.check_topic(Action::Read, topic))
        });
        let mut response = self.answer(version, request).await;
        response.topics.extend(denied.into_iter().map(refused));
        response
    }
}

impl TxnOffsetCommit {
    async fn answer(
        &self,
        version: i16,
        request: TxnOffsetCommitRequest,
    ) -> TxnOffsetCommitResponse {
        let answer_all =
            |code| transactional_commit_refusal(&self.groups.image(), version, &request, code);
        // With nothing to commit, the group does not join the transaction.
        let unknown = answer_all(ErrorCode::NONE);
        let mut partitions = unknown.topics.iter().flat_map(|topic| &topic.partitions);
        if partitions.all(|partition| partition.error_code != ErrorCode::NONE) {
            return unknown;
        }
        self.commit(version, &request).await.unwrap_or_else(|code| match code {
            ErrorCode::COORDINATOR_LOAD_IN_PROGRESS if version < LOADING_FROM => {
                answer_all(ErrorCode::COORDINATOR_NOT_AVAILABLE)
            }
            _ => answer_all(code),
        })
    }

    async fn commit(
        &self,
        version: i16,
        request: &TxnOffsetCommitRequest,
    ) -> Result<TxnOffsetCommitResponse, ErrorCode> {
        if request.group_id.is_empty() {
            return Err(ErrorCode::INVALID_GROUP_ID);
        }
        let (id, epoch) = (ProducerId(request.producer_id), ProducerEpoch(request.producer_epoch));
        let writer = Writer {
            transactional_id: &request.transactional_id,
            producer: Producer { id, epoch },
            generation: match version {
                IMPLICIT_FROM.. => Generation::Implicit,
                ABORTABLE_FROM => Generation::Abortable,
                _ => Generation::Classic,
            },
        };
        let shard = self.groups.shard_of(&request.group_id)?;
        let verified = writer.verify(&self.transactions, slice::from_ref(shard.replica())).await;
        verified.into_iter().collect::<Result<(), _>>().map_err(code_of)?;
        let commit = shard.run(|groups, step, image| {
            // The machine changes before its batch is appended, so the log must not refuse that.
            match writer.admit(shard.replica())? {
                Admission::Open => {
                    Ok(groups.commit_offsets_in_transaction(step, image, version, request))
                }
                Admission::Verify(_) => Err(ReplicaError::Unverified),
            }
        });
        commit.await?.map_err(|error| code_of(Denial::Replica(error)))
    }
}

fn refused(
    (topic, error_code): (TxnOffsetCommitRequestTopic, ErrorCode),
) -> TxnOffsetCommitResponseTopic {
    let indexes = topic.partitions.iter().map(|partition| partition.partition_index);
    let partitions = indexes
        .map(|partition_index| TxnOffsetCommitResponsePartition { partition_index, error_code });
    TxnOffsetCommitResponseTopic {
        partitions: partitions.collect(),
        name: topic.name,
        topic_id: topic.topic_id,
    }
}

/// The client knows only of coordinators, not of the partition behind this one.
fn code_of(denial: Denial) -> ErrorCode {
    let code = match denial {
        // A marker or an election came just now. Only the next try can tell what that means.
        Denial::Replica(ReplicaError::Unverified) => ErrorCode::COORDINATOR_LOAD_IN_PROGRESS,
        Denial::Replica(error) => error.code(),
        Denial::Coordinator(code) => code,
    };
    match code {
        ErrorCode::NOT_LEADER_OR_FOLLOWER | ErrorCode::KAFKA_STORAGE_ERROR => {
            ErrorCode::NOT_COORDINATOR
        }
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION => ErrorCode::COORDINATOR_NOT_AVAILABLE,
        ErrorCode::NETWORK_EXCEPTION => ErrorCode::COORDINATOR_LOAD_IN_PROGRESS,
        other => other,
    }
}
