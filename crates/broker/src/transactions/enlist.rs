//! Puts partitions in a transaction, or checks that they are, wherever its coordinator is.

use klamm_coordinator::Producer;
use klamm_metadata::OFFSETS_TOPIC;
use klamm_wire::messages::add_partitions_to_txn::{
    AddPartitionsToTxnRequest, AddPartitionsToTxnResponse, AddPartitionsToTxnResult,
    AddPartitionsToTxnTopic, AddPartitionsToTxnTransaction,
};
use klamm_wire::{ErrorCode, Str};

use super::courier::Bundle;
use super::{Enlistment, TransactionRole, Transactions};
use crate::coordinators::Coordinators;

type Results = Vec<Result<(), ErrorCode>>;

const TOO_EARLY: Result<(), ErrorCode> = Err(ErrorCode::CONCURRENT_TRANSACTIONS);

impl Transactions {
    /// Whether each partition, given by topic and index, is now in `producer`'s open transaction.
    /// The codes are the coordinator's, or NETWORK_EXCEPTION if it is on a node that gave no answer.
    pub(crate) async fn enlist(
        &self,
        id: &str,
        producer: Producer,
        partitions: &[(Str, i32)],
        enlistment: Enlistment,
    ) -> Results {
        let image = self.0.shards.image();
        let Some(coordinator) = Coordinators::<TransactionRole>::coordinator_in(&image, id) else {
            return vec![Err(ErrorCode::COORDINATOR_NOT_AVAILABLE); partitions.len()];
        };
        if coordinator.id == self.0.controller.node() {
            return self.enlist_here(id, producer, partitions, enlistment).await;
        }
        let topics = partitions.chunk_by(|a, b| a.0 == b.0).map(|run| AddPartitionsToTxnTopic {
            name: run[0].0.clone(),
            partitions: run.iter().map(|(_, index)| *index).collect(),
        });
        let transaction = AddPartitionsToTxnTransaction {
            transactional_id: id.into(),
            producer_id: producer.id.0,
            producer_epoch: producer.epoch.0,
            verify_only: enlistment == Enlistment::Verify,
            topics: topics.collect(),
        };
        // This future is large, and every Produce would otherwise carry it.
        let answer = Box::pin(self.0.to_coordinators.carry(coordinator.id, vec![transaction]));
        let topics = answer.await.into_iter().flatten().flat_map(|result| result.topic_results);
        let results = topics.flat_map(|topic| topic.results_by_partition);
        let mut results: Results =
            results.map(|it| it.partition_error_code.into_result()).collect();
        results.resize(partitions.len(), Err(ErrorCode::NETWORK_EXCEPTION));
        results
    }

    /// Like [`Transactions::enlist`], if this node is the coordinator.
    pub(crate) async fn enlist_here(
        &self,
        id: &str,
        producer: Producer,
        partitions: &[(Str, i32)],
        enlistment: Enlistment,
    ) -> Results {
        let attempt = async || {
            // A write that needs verifying while markers are out is late, and waiting cannot help it.
            let is_too_early =
                |results: &Results| enlistment == Enlistment::Add && results.contains(&TOO_EARLY);
            self.run_patiently(
                id,
                |machine, step| machine.enlist(step, id, producer, partitions, enlistment),
                is_too_early,
            )
            .await
            .unwrap_or_else(|code| vec![Err(code); partitions.len()])
        };
        let results = attempt().await;
        // The partition's leader may have heard of a new topic sooner than this node.
        if results.contains(&Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION))
            && Box::pin(self.0.controller.catch_up()).await
        {
            return attempt().await;
        }
        results
    }

    /// AddOffsetsToTxn. A producer may come before any consumer, so this can create the groups' topic.
    pub(crate) async fn enlist_group(
        &self,
        id: &str,
        producer: Producer,
        group: &str,
    ) -> Result<(), ErrorCode> {
        if let Err(refusal) = self.0.controller.ensure_internal_topic(OFFSETS_TOPIC).await {
            tracing::warn!("cannot create {OFFSETS_TOPIC}: {}", refusal.message);
        }
        self.run_patiently(
            id,
            |machine, step| machine.enlist_group(step, id, producer, group),
            |result| *result == TOO_EARLY,
        )
        .await?
    }
}

impl Bundle for AddPartitionsToTxnRequest {
    type Item = AddPartitionsToTxnTransaction;
    type Result = AddPartitionsToTxnResult;

    fn pack(transactions: Vec<AddPartitionsToTxnTransaction>) -> Self {
        AddPartitionsToTxnRequest { transactions, ..Default::default() }
    }

    fn unpack(response: AddPartitionsToTxnResponse) -> Vec<AddPartitionsToTxnResult> {
        response.results_by_transaction
    }
}
