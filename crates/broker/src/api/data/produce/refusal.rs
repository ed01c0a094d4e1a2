//! Why a batch is not appended, and what the producer is told.

use klamm_metadata::{Action, Resource};
use klamm_records::{BatchHeader, CorruptBatch, InvalidBatch};
use klamm_replication::ReplicaError;
use klamm_wire::ErrorCode;
use klamm_wire::messages::produce::{
    BatchIndexAndErrorMessage, PartitionProduceResponse, ProduceRequest,
};

use super::guards::Unmet;
use super::pending;
use crate::access::OverBudget;
use crate::api::Caller;

/// The least that the length field of a batch in any format can hold.
const LENGTH_MIN: i32 = 14;

/// Why one partition's batch was not appended.
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    /// The client's metadata is stale or its request is wrong as a whole; the code says it all.
    #[error("{0}")]
    Code(ErrorCode),
    #[error("only a coordinator may write to an internal topic")]
    InternalTopic,
    #[error("a batch in this request has an impossible length or format")]
    Unframed,
    #[error("a batch is transactional, but the request names no transactional id")]
    NoTransactionalId,
    #[error("the partition was not added to the transaction")]
    NotInTransaction,
    /// Clients are told NOT_ENOUGH_REPLICAS, on which even old ones try the same leader again.
    #[error("cannot verify now that the partition is in the transaction: {0}")]
    Unverifiable(ErrorCode),
    /// Clients are told the same.
    #[error("cannot look up a record's schema now: {0}")]
    NoRegistry(String),
    #[error(transparent)]
    OverBudget(#[from] OverBudget),
    #[error(transparent)]
    Unmet(#[from] Unmet),
    #[error(transparent)]
    Invalid(#[from] InvalidBatch),
    #[error(transparent)]
    Replica(ReplicaError),
}

impl Refusal {
    /// What fails every partition of the request, as in Kafka, which looks through the batches
    /// for a transactional one before it appends any.
    pub(super) fn of_whole(caller: &Caller, request: &ProduceRequest) -> Option<fn() -> Refusal> {
        let partitions = request.topic_data.iter().flat_map(|topic| &topic.partition_data);
        for bytes in partitions.filter_map(|partition| partition.records.as_deref()) {
            match BatchHeader::parse(bytes) {
                Err(CorruptBatch::Length(..LENGTH_MIN) | CorruptBatch::Format(3..)) => {
                    return Some(|| Refusal::Unframed);
                }
                Ok(header)
                    if header.attributes.is_transactional() && header.size <= bytes.len() =>
                {
                    return match &request.transactional_id {
                        None => Some(|| Refusal::NoTransactionalId),
                        Some(id) if caller.may(Action::Write, Resource::transactional_id(id)) => {
                            None
                        }
                        Some(_) => {
                            Some(|| Refusal::Code(ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED))
                        }
                    };
                }
                _ => {}
            }
        }
        None
    }

    /// Whether Kafka gives the log's start with this, from which a producer can tell that its
    /// records were deleted and not lost.
    pub(super) fn tells_log_start(&self) -> bool {
        match self {
            Refusal::Invalid(
                InvalidBatch::SeveralBatches
                | InvalidBatch::Corrupt(CorruptBatch::Truncated { .. } | CorruptBatch::Format(_)),
            ) => false,
            Refusal::Invalid(invalid) => {
                matches!(invalid.code(), ErrorCode::INVALID_RECORD | ErrorCode::INVALID_TIMESTAMP)
            }
            Refusal::Replica(error) => !matches!(
                error.code(),
                ErrorCode::NOT_LEADER_OR_FOLLOWER
                    | ErrorCode::KAFKA_STORAGE_ERROR
                    | ErrorCode::RECORD_LIST_TOO_LARGE
            ),
            _ => false,
        }
    }

    pub(super) fn into_response(self, index: i32) -> PartitionProduceResponse {
        let (error_code, records) = match &self {
            Refusal::Code(code) => return pending::failed(index, *code, None),
            Refusal::InternalTopic => (ErrorCode::INVALID_TOPIC_EXCEPTION, &[][..]),
            Refusal::NoTransactionalId => {
                (ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED, &[][..])
            }
            Refusal::OverBudget(_) => (ErrorCode::POLICY_VIOLATION, &[][..]),
            Refusal::Unframed => (ErrorCode::CORRUPT_MESSAGE, &[][..]),
            Refusal::NotInTransaction => (ErrorCode::INVALID_TXN_STATE, &[][..]),
            Refusal::Unverifiable(_) | Refusal::NoRegistry(_) => {
                (ErrorCode::NOT_ENOUGH_REPLICAS, &[][..])
            }
            Refusal::Unmet(unmet) => (unmet.code(), &[][..]),
            Refusal::Invalid(invalid) => (invalid.code(), invalid.record_errors()),
            Refusal::Replica(error) => (error.code(), &[][..]),
        };
        let record_errors = records.iter().map(|record| BatchIndexAndErrorMessage {
            batch_index: record.index,
            batch_index_error_message: Some(record.fault.to_string().into()),
        });
        let failed = pending::failed(index, error_code, Some(self.to_string()));
        PartitionProduceResponse { record_errors: record_errors.collect(), ..failed }
    }
}
