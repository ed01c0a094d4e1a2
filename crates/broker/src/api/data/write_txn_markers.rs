//! WriteTxnMarkers: from a coordinator, or from an operator who aborts a hung transaction.
//!
//! v2: each marker names its transaction version.

use klamm_controller::Refusal;
use klamm_metadata::{Action, Resource};
use klamm_wire::messages::write_txn_markers::{
    WritableTxnMarkerPartitionResult, WritableTxnMarkerResult, WritableTxnMarkerTopicResult,
    WriteTxnMarkersRequest, WriteTxnMarkersResponse,
};
use klamm_wire::{ErrorCode, Request};

use crate::api::{Api, Caller};
use crate::markers::MarkerWriter;

/// The most markers of one request that the audit trail lists. A tool sends one.
const AUDITED_MARKERS_MAX: usize = 100;

pub(crate) struct WriteTxnMarkers(pub(crate) MarkerWriter);

impl Api for WriteTxnMarkers {
    type Request = WriteTxnMarkersRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: WriteTxnMarkersRequest,
    ) -> WriteTxnMarkersResponse {
        match admit(caller, &request).await {
            Ok(()) => self.0.write(request).await,
            Err(refusal) => refuse_all(request, refusal.code),
        }
    }
}

/// Only a coordinator commits. An operator may abort, through any listener (KIP-1037).
async fn admit(caller: &Caller, request: &WriteTxnMarkersRequest) -> Result<(), Refusal> {
    if caller.is_node() {
        return Ok(());
    }
    if request.markers.iter().any(|marker| marker.transaction_result) {
        caller.check_peer("a marker that commits a transaction")?;
    } else if !caller.could(Action::ClusterAction, Resource::CLUSTER) {
        caller.check(Action::Alter, Resource::CLUSTER)?;
    }
    let intents = request.markers.iter().take(AUDITED_MARKERS_MAX).map(|marker| {
        let verb = if marker.transaction_result { "commit" } else { "abort" };
        let topics =
            marker.topics.iter().map(|it| format!("{} {:?}", it.name, it.partition_indexes));
        let topics = Vec::from_iter(topics).join(", ");
        (format!("Producer:{}", marker.producer_id), format!("{verb} in {topics}"))
    });
    let rest = request.markers.len().checked_sub(AUDITED_MARKERS_MAX).filter(|&count| count > 0);
    let rest = rest.map(|count| ("Producer:*".into(), format!("{count} more markers")));
    caller.begin(WriteTxnMarkersRequest::NAME, intents.chain(rest).collect()).await
}

fn refuse_all(request: WriteTxnMarkersRequest, error_code: ErrorCode) -> WriteTxnMarkersResponse {
    let refused =
        |partition_index| WritableTxnMarkerPartitionResult { partition_index, error_code };
    let markers = request.markers.into_iter().map(|marker| {
        let topics = marker.topics.into_iter().map(|topic| WritableTxnMarkerTopicResult {
            name: topic.name,
            partitions: topic.partition_indexes.into_iter().map(refused).collect(),
        });
        WritableTxnMarkerResult { producer_id: marker.producer_id, topics: topics.collect() }
    });
    WriteTxnMarkersResponse { markers: markers.collect() }
}
