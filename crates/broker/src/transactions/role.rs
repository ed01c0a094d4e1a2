//! What sets the transaction coordinator apart from others: it sends markers.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use klamm_coordinator::Held;
use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{Delta, Image, TRANSACTIONS_TOPIC};
use klamm_records::Compression;
use klamm_transactions::{Errand, Step, TransactionCoordinator, TransactionSettings};
use klamm_wire::messages::write_txn_markers::{
    WritableTxnMarker, WritableTxnMarkerResult, WriteTxnMarkersRequest, WriteTxnMarkersResponse,
};
use klamm_wire::{LeaderEpoch, NodeId};

use super::courier::{Bundle, Courier};
use crate::cluster::Member;
use crate::coordinators::{LedShard, Role, ShardOf};
use crate::fatal::AbortOnPanic;
use crate::markers::MarkerWriter;

/// Long enough for a silent follower to be fenced, and shorter than clients' request timeouts.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct TransactionRole {
    settings: TransactionSettings,
    leaders: Arc<Leaders>,
}

/// The ways to the leaders of partitions.
struct Leaders {
    node: NodeId,
    here: MarkerWriter,
    elsewhere: Courier<WriteTxnMarkersRequest>,
}

impl TransactionRole {
    pub(super) fn new(settings: &Arc<BrokerSettings>, member: &Member, here: MarkerWriter) -> Self {
        let elsewhere = Courier::new(settings, member);
        let leaders = Arc::new(Leaders { node: settings.node_id, here, elsewhere });
        TransactionRole { settings: TransactionSettings::from(&**settings), leaders }
    }
}

impl Role for TransactionRole {
    type Machine = TransactionCoordinator;
    const TOPIC: &'static str = TRANSACTIONS_TOPIC;

    fn compression(&self) -> Compression {
        Compression::None
    }

    fn commit_timeout(&self) -> Duration {
        COMMIT_TIMEOUT
    }

    fn empty_machine(&self, epoch: LeaderEpoch, image: &Arc<Image>) -> TransactionCoordinator {
        TransactionCoordinator::new(self.settings, epoch, image.clone())
    }

    fn adopt(machine: &mut Self::Machine, step: &mut Step, image: &Arc<Image>, _: Option<&Delta>) {
        machine.adopt(step, image);
    }

    fn start_effects(&self, shard: &mut ShardOf<Self>, owner: &Weak<LedShard<Self>>) {
        if let Some(errands) = shard.poll_effect(TransactionCoordinator::take_errands)
            && let Some(owner) = owner.upgrade()
        {
            tokio::spawn(self.leaders.clone().run(owner, errands));
        }
    }
}

impl Leaders {
    /// Each errand is reported as it ends, so a broker that is stuck holds up only its own.
    async fn run(self: Arc<Self>, shard: Arc<LedShard<TransactionRole>>, held: Held<Vec<Errand>>) {
        let (_guard, until) = (AbortOnPanic, held.until());
        let report = |errand: &Errand, response: Option<WriteTxnMarkersResponse>| {
            shard.end_effect(|machine, step| machine.handle_errand(step, errand, response.as_ref()))
        };
        if shard.committed(until).await.is_err() {
            return held.withdraw().iter().for_each(|errand| report(errand, None));
        }
        let errands = held.release(until);
        join_all(errands.iter().map(|errand| async { report(errand, self.send(errand).await) }))
            .await;
    }

    async fn send(&self, errand: &Errand) -> Option<WriteTxnMarkersResponse> {
        let request = errand.request();
        if errand.to == self.node {
            return Some(self.here.write(request).await);
        }
        let markers = self.elsewhere.carry(errand.to, request.markers).await?;
        Some(WriteTxnMarkersResponse { markers })
    }
}

impl Bundle for WriteTxnMarkersRequest {
    type Item = WritableTxnMarker;
    type Result = WritableTxnMarkerResult;

    fn pack(markers: Vec<WritableTxnMarker>) -> Self {
        WriteTxnMarkersRequest { markers }
    }

    fn unpack(response: WriteTxnMarkersResponse) -> Vec<WritableTxnMarkerResult> {
        response.markers
    }
}
