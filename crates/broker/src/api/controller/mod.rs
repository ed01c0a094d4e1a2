//! The APIs of the controller listener, through which other nodes reach this one's controller.
//! It also serves what Kafka's tools ask with `--bootstrap-controller`.

mod describe_cluster;
mod quorum_message;

use std::marker::PhantomData;
use std::sync::Arc;

use klamm_metadata::settings::BrokerSettings;
use klamm_wire::messages::klamm_peer::{DecideRequest, PulseRequest};

use super::{Api, ApiTable, Caller};
use crate::cluster::{Desk, ForController, Link, Seat};

pub(crate) fn register(table: &mut ApiTable, settings: &Arc<BrokerSettings>, link: &Link) {
    let (seat, desk) = (link.seat(), Desk::Controller(link.clone()));
    table.add(quorum_message::QuorumMessage(seat.clone()));
    table.add(AnsweredHere::<DecideRequest>(seat.clone(), PhantomData));
    table.add(AnsweredHere::<PulseRequest>(seat.clone(), PhantomData));
    table.add(describe_cluster::DescribeCluster(seat.clone()));
    super::quorum::register_on_controller(table, seat);
    super::configs::register_at(table, settings, &desk);
    table.add(super::admin::UpdateFeatures(desk));
}

/// Answers a request that was sent to this node in the belief that it is the active controller.
pub(super) struct AnsweredHere<R>(pub(super) Seat, pub(super) PhantomData<R>);

impl<R: ForController> Api for AnsweredHere<R> {
    type Request = R;

    async fn handle(&self, _: &Caller, _: i16, request: R) -> R::Response {
        request.answer(&self.0).await
    }
}
