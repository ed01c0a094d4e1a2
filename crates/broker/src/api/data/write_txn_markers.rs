//! WriteTxnMarkers: from a coordinator, or from an operator who aborts a hung transaction.
//!
//! v2: each marker names its transaction version.

use klamm_wire::messages::write_txn_markers::{WriteTxnMarkersRequest, WriteTxnMarkersResponse};

use crate::api::{Api, Caller};
use crate::markers::MarkerWriter;

pub(crate) struct WriteTxnMarkers(pub(crate) MarkerWriter);

impl Api for WriteTxnMarkers {
    type Request = WriteTxnMarkersRequest;

    async fn handle(
        &self,
        _: &Caller,
        _: i16,
        request: WriteTxnMarkersRequest,
    ) -> WriteTxnMarkersResponse {
        self.0.write(request).await
    }
}
