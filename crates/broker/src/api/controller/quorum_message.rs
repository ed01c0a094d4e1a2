//! QuorumMessage, which carries the quorum's own protocol.

use klamm_wire::messages::klamm_peer::{QuorumMessageRequest, QuorumMessageResponse};

use crate::api::{Api, Caller};
use crate::cluster::Seat;

pub(super) struct QuorumMessage(pub(super) Seat);

impl Api for QuorumMessage {
    type Request = QuorumMessageRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: Self::Request,
    ) -> QuorumMessageResponse {
        if let Err(refusal) = super::admit(&self.0, caller, "a message of the quorum") {
            let error_message = Some(refusal.message.into());
            return QuorumMessageResponse { error_message, ..Default::default() };
        }
        match self.0.quorum().handle(request.payload).await {
            Ok(payload) => QuorumMessageResponse { error_message: None, payload },
            Err(error) => QuorumMessageResponse {
                error_message: Some(error.to_string().into()),
                ..Default::default()
            },
        }
    }
}
