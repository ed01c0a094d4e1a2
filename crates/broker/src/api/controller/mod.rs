//! The APIs of the controller listener, through which other nodes reach this one's controller.
//! It also serves what Kafka's tools ask with `--bootstrap-controller`.

mod describe_cluster;
mod quorum_message;

use std::marker::PhantomData;

use klamm_controller::{Peer, Refusal};
use klamm_wire::messages::klamm_peer::{
    DecideRequest, DecideResponse, PulseRequest, PulseResponse,
};

use super::{Api, ApiTable, Caller};
use crate::cluster::{Desk, ForController, Link, Seat};

pub(crate) fn register(table: &mut ApiTable, link: &Link) {
    let (seat, desk) = (link.seat(), Desk::Controller(link.clone()));
    table.add(quorum_message::QuorumMessage(seat.clone()));
    table.add(AnsweredHere::<DecideRequest>(seat.clone(), PhantomData));
    table.add(AnsweredHere::<PulseRequest>(seat.clone(), PhantomData));
    table.add(describe_cluster::DescribeCluster(seat.clone()));
    super::quorum::register_on_controller(table, link);
    super::acls::register_at(table, &desk);
    super::logins::register(table, &desk);
    table.add(super::admin::UpdateFeatures(desk));
}

/// Checks that `what` comes from a node, and tells the controller how that node logs in.
fn admit(seat: &Seat, caller: &Caller, what: &str) -> Result<(), Refusal> {
    caller.check_peer(what)?;
    if caller.is_node() {
        seat.note_peer(Peer { principal: caller.principal.clone(), host: caller.address.ip() });
    }
    Ok(())
}

/// Answers a request that was sent to this node in the belief that it is the active controller.
struct AnsweredHere<R>(Seat, PhantomData<R>);

impl<R: FromPeer> Api for AnsweredHere<R> {
    type Request = R;

    async fn handle(&self, caller: &Caller, _: i16, request: R) -> R::Response {
        match admit(&self.0, caller, R::NAME) {
            Ok(()) => request.answer(&self.0).await,
            Err(refusal) => R::refuse(refusal),
        }
    }
}

/// A request that only nodes send.
trait FromPeer: ForController {
    fn refuse(refusal: Refusal) -> Self::Response;
}

impl FromPeer for DecideRequest {
    fn refuse(Refusal { code, message }: Refusal) -> DecideResponse {
        DecideResponse {
            error_code: code,
            error_message: Some(message.into()),
            ..Default::default()
        }
    }
}

impl FromPeer for PulseRequest {
    fn refuse(refusal: Refusal) -> PulseResponse {
        PulseResponse { error_code: refusal.code, ..Default::default() }
    }
}
