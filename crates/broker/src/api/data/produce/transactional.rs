//! The step before the appends of a request that names a transactional id.

use std::collections::BTreeMap;

use klamm_coordinator::Producer;
use klamm_metadata::Action;
use klamm_records::{BatchHeader, Compression};
use klamm_replication::{Replica, ReplicaError};
use klamm_wire::ErrorCode;
use klamm_wire::messages::produce::ProduceRequest;

use super::{Produce, Refusal, ZSTD_FROM, topic_of};
use crate::api::Caller;
use crate::clock;
use crate::verifier::{Denial, Generation, Writer};

const ABORTABLE_FROM: i16 = 11;
const IMPLICIT_FROM: i16 = 12;

/// The batches that must not be appended, by their place among all of the request's.
pub(super) type Denied = BTreeMap<usize, Refusal>;

impl Produce {
    /// Gets the request's transactional batches admitted to their partitions. The connection reads
    /// no other request meanwhile, so none can overtake this one.
    pub(super) async fn verify(
        &self,
        caller: &Caller,
        id: &str,
        version: i16,
        request: &ProduceRequest,
    ) -> Denied {
        let (places, replicas) = self.transactional_batches(caller, version, request);
        let sender = |header: &BatchHeader| {
            header.producer_id.map(|id| Producer { id, epoch: header.producer_epoch })
        };
        let Some(producer) = places.first().and_then(|(_, header)| sender(header)) else {
            return Denied::new();
        };
        if places.iter().any(|(_, header)| sender(header) != Some(producer)) {
            let count = request.topic_data.iter().map(|data| data.partition_data.len()).sum();
            let refusal = || Refusal::Code(ErrorCode::INVALID_PRODUCER_ID_MAPPING);
            return (0..count).map(|place| (place, refusal())).collect();
        }
        let generation = match version {
            IMPLICIT_FROM.. => Generation::Implicit,
            ABORTABLE_FROM => Generation::Abortable,
            _ => Generation::Classic,
        };
        let writer = Writer { transactional_id: id, producer, generation };
        let verified = self.writing_before_wait(writer.verify(&self.transactions, &replicas)).await;

        let mut denied = Denied::new();
        for (((place, header), replica), outcome) in places.into_iter().zip(&replicas).zip(verified)
        {
            if let Err(denial) = outcome {
                replica.log().turn_away(&header, clock::now());
                denied.insert(place, refusal(denial, generation));
            }
        }
        denied
    }

    /// The place and header of each, and its replica. Whatever is wrong with a batch or with its
    /// partition is reported when its turn comes.
    fn transactional_batches(
        &self,
        caller: &Caller,
        version: i16,
        request: &ProduceRequest,
    ) -> (Vec<(usize, BatchHeader)>, Vec<Replica>) {
        let batches = request.topic_data.iter().flat_map(|data| {
            // A topic that the caller may not write to must not join its transaction.
            let topic = Some(topic_of(data, version));
            let topic = topic.filter(|&topic| caller.could_on_topic(Action::Write, topic));
            data.partition_data.iter().map(move |partition| (topic, partition))
        });
        let found = batches.enumerate().filter_map(|(place, (topic, partition))| {
            let mut batches = klamm_records::batches(partition.records.as_deref()?);
            let header = *batches.next()?.ok().filter(|_| batches.next().is_none())?.header();
            if header.attributes.compression() == Compression::Zstd && version < ZSTD_FROM {
                return None;
            }
            header.producer_id.filter(|_| header.attributes.is_transactional())?;
            Some(((place, header), self.replicas.find(topic?, partition.index).ok()?))
        });
        found.unzip()
    }

    /// Earlier requests of the connection may have batches staged, which must not wait with it.
    async fn writing_before_wait<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        std::future::poll_fn(|cx| {
            let progress = work.as_mut().poll(cx);
            if progress.is_pending() {
                self.write_staged();
            }
            progress
        })
        .await
    }
}

fn refusal(denial: Denial, generation: Generation) -> Refusal {
    match denial {
        Denial::Replica(error) => Refusal::from(error),
        Denial::Coordinator(ErrorCode::INVALID_TXN_STATE) => Refusal::NotInTransaction,
        Denial::Coordinator(code @ ErrorCode::CONCURRENT_TRANSACTIONS)
            if generation == Generation::Implicit =>
        {
            Refusal::Code(code)
        }
        Denial::Coordinator(
            code @ (ErrorCode::CONCURRENT_TRANSACTIONS
            | ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
            | ErrorCode::COORDINATOR_NOT_AVAILABLE
            | ErrorCode::NETWORK_EXCEPTION
            | ErrorCode::NOT_COORDINATOR
            | ErrorCode::OPERATION_NOT_ATTEMPTED),
        ) => Refusal::Unverifiable(code),
        Denial::Coordinator(code) => Refusal::Code(code),
    }
}

impl From<ReplicaError> for Refusal {
    fn from(error: ReplicaError) -> Refusal {
        match error {
            // A marker or an election came just now. Only the next try can tell what that means.
            ReplicaError::Unverified => Refusal::Unverifiable(ErrorCode::CONCURRENT_TRANSACTIONS),
            other => Refusal::Replica(other),
        }
    }
}
