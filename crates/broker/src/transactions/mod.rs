//! Runs the transaction coordinator on the partitions of `__transaction_state` that this node leads,
//! and reaches it on other nodes for the partitions' leaders here.

mod courier;
mod enlist;
mod role;
mod succession;

use std::sync::Arc;
use std::time::Duration;

use klamm_coordinator::Producer;
use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{Delta, Image};
pub(crate) use klamm_transactions::Enlistment;
use klamm_transactions::{End, Init, Setback, Step, TransactionCoordinator, TransactionSettings};
use klamm_wire::messages::add_partitions_to_txn::AddPartitionsToTxnRequest;
use klamm_wire::{ErrorCode, ProducerId};
use tokio::time::{Instant, timeout_at};

use self::courier::Courier;
use self::role::TransactionRole;
use crate::cluster::{Controller, Member, ProducerIds, Subscriber};
use crate::coordinators::Coordinators;
use crate::markers::MarkerWriter;
use crate::replicas::Replicas;

/// How long a request waits for the markers of its id's last transaction, which usually take a
/// millisecond or two. A client that is refused instead backs off for up to 100 ms.
const MARKER_PATIENCE: Duration = Duration::from_millis(500);

/// The transactional ids that this node coordinates, and its way to the others. Clones share them.
#[derive(Clone)]
pub(crate) struct Transactions(Arc<Inner>);

struct Inner {
    shards: Coordinators<TransactionRole>,
    settings: TransactionSettings,
    controller: Controller,
    producer_ids: ProducerIds,
    to_coordinators: Courier<AddPartitionsToTxnRequest>,
}

impl Subscriber for Transactions {
    async fn adopt(&self, image: Arc<Image>, delta: Delta) {
        self.0.shards.adopt(image, delta).await;
    }
}

impl Transactions {
    /// Nothing is coordinated until the first image is adopted, which the replicas must do first.
    pub(crate) fn new(
        settings: &Arc<BrokerSettings>,
        member: &Member,
        replicas: &Replicas,
        markers: MarkerWriter,
    ) -> Transactions {
        let (role, controller) =
            (TransactionRole::new(settings, member, markers), &member.controller);
        Transactions(Arc::new(Inner {
            shards: Coordinators::new(role, settings.clone(), controller.clone(), replicas.clone()),
            settings: TransactionSettings::from(&**settings),
            controller: controller.clone(),
            producer_ids: ProducerIds::new(controller.clone()),
            to_coordinators: Courier::new(settings, member),
        }))
    }

    /// This node's shards, for requests that only read.
    pub(crate) fn shards(&self) -> &Coordinators<TransactionRole> {
        &self.0.shards
    }

    /// An id that no producer has ever had.
    pub(crate) async fn unused_producer_id(&self) -> Result<ProducerId, ErrorCode> {
        self.0.producer_ids.next().await.map_err(|refusal| {
            tracing::warn!("a producer must wait for its id: {refusal}");
            ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
        })
    }

    /// InitProducerId, for a transactional id.
    pub(crate) async fn init(&self, request: Init<'_>) -> Result<Producer, ErrorCode> {
        request.check(&self.0.settings)?;
        self.name_producer(request.id, |machine, step, unused| machine.init(step, request, unused))
            .await
    }

    /// EndTxn.
    pub(crate) async fn end(&self, request: End<'_>) -> Result<Producer, ErrorCode> {
        self.name_producer(request.id, |machine, step, unused| machine.end(step, request, unused))
            .await
    }

    /// Fails the requests that are waiting, and coordinates nothing more.
    pub(crate) fn shutdown(&self) {
        self.0.shards.shutdown();
    }

    /// Runs an operation that tells a producer its id and epoch, with an unused id if it needs one.
    async fn name_producer(
        &self,
        id: &str,
        operation: impl Fn(
            &mut TransactionCoordinator,
            &mut Step,
            Option<ProducerId>,
        ) -> Result<Producer, Setback>,
    ) -> Result<Producer, ErrorCode> {
        let (mut unused, too_early) = (None, Err(ErrorCode::CONCURRENT_TRANSACTIONS.into()));
        loop {
            let attempt = |machine: &mut _, step: &mut _| operation(machine, step, unused);
            match self.run_patiently(id, attempt, |outcome| *outcome == too_early).await? {
                Ok(producer) => return Ok(producer),
                Err(Setback::Refused(code)) => return Err(code),
                Err(Setback::NeedsProducerId) => unused = Some(self.unused_producer_id().await?),
            }
        }
    }

    /// Runs `operation` on the shard of `id`, and for a while runs it again whenever markers have
    /// been written, if it was too early. That is only what the client would do, later.
    async fn run_patiently<T>(
        &self,
        id: &str,
        operation: impl Fn(&mut TransactionCoordinator, &mut Step) -> T,
        is_too_early: impl Fn(&T) -> bool,
    ) -> Result<T, ErrorCode> {
        // No other broker would take an empty id either.
        let refusal = |code| if id.is_empty() { ErrorCode::INVALID_REQUEST } else { code };
        let shard = self.0.shards.shard_of(id).map_err(refusal)?;
        let deadline = Instant::now() + MARKER_PATIENCE;
        loop {
            let written = shard.effect_ended.notified();
            let outcome = shard.run(|machine, step, _| operation(machine, step)).await?;
            if !is_too_early(&outcome)
                || Instant::now() >= deadline
                || timeout_at(deadline, written).await.is_err()
            {
                return Ok(outcome);
            }
        }
    }
}
