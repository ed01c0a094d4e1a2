//! A leader's part in transactions: it asks the coordinator before a write, and writes markers.

use std::collections::BTreeMap;
use std::task::{Context, Poll};
use std::time::Duration;

use klamm_coordinator::Producer;
use klamm_records::{Marker, Verdict};
use klamm_replication::{Acks, Admission, Guard, Host, Replica, Ticket, TransactionProtocol};
use klamm_transactions::{Enlistment, Protocol};
use klamm_wire::messages::write_txn_markers::{
    WritableTxnMarker, WritableTxnMarkerPartitionResult, WritableTxnMarkerResult,
    WritableTxnMarkerTopicResult, WriteTxnMarkersRequest, WriteTxnMarkersResponse,
};
use klamm_wire::{
    ErrorCode, LeaderEpoch, Monotonic, NodeId, PartitionId, ProducerEpoch, ProducerId, Str,
};

use super::serving::answer_produce;
use super::task::Task;
use super::{Ask, Asker, BrokerEvent, Call};
use crate::Bug;
use crate::clients::Produce;
use crate::faults::Moment;
use crate::network::Place;
use crate::stage::{Event, Stage, note};

/// What a Produce request in a transaction carries besides its batch.
#[derive(Clone, Copy)]
pub(crate) struct Transactional {
    /// The number of its transactional id.
    pub(crate) id: usize,
    pub(crate) protocol: Protocol,
    pub(crate) sent: Duration,
}

#[derive(Clone)]
pub(crate) struct Markers {
    pub(super) from: NodeId,
    pub(super) exchange: u64,
    pub(super) request: WriteTxnMarkersRequest,
    pub(super) sent: Duration,
}

pub(super) struct Transacting {
    node: NodeId,
    /// The writes that wait for a coordinator, by exchange.
    verifying: BTreeMap<u64, (Produce, Replica, Guard)>,
    marking: Vec<Marking>,
    task: Task,
}

struct Marking {
    markers: Markers,
    /// For each partition of each marker, in the order of the request.
    appended: Vec<Result<(Replica, Ticket), ErrorCode>>,
}

impl Transacting {
    pub(super) fn new(node: NodeId) -> Transacting {
        Transacting { node, verifying: BTreeMap::new(), marking: Vec::new(), task: Task::new() }
    }

    pub(super) fn due(&self) -> Option<Monotonic> {
        self.task.due()
    }

    /// Gives the request back if it may go on to be appended now.
    pub(super) fn admit(
        &mut self,
        request: Produce,
        host: &Host,
        stage: &mut Stage,
    ) -> Option<Produce> {
        let (Some(transaction), Some(hosted)) = (request.transaction, host.get(request.partition))
        else {
            return Some(request);
        };
        let header = request.batch.header();
        let (id, epoch) = (header.producer_id.expect("a teller has one"), header.producer_epoch);
        let (protocol, enlistment) = match transaction.protocol {
            Protocol::Classic if stage.is_too_late_for_classic(id, transaction.sent) => {
                return None;
            }
            Protocol::Classic => (TransactionProtocol::Classic, Enlistment::Verify),
            Protocol::EpochPerTransaction => {
                (TransactionProtocol::EpochPerTransaction, Enlistment::Add)
            }
        };
        match hosted.replica.admit_transactional(id, epoch, protocol, stage.now()) {
            Ok(Admission::Open) => return Some(request),
            Ok(Admission::Verify(guard))
                if stage.bug == Some(Bug::SkipVerification) && enlistment == Enlistment::Verify =>
            {
                return hosted.replica.confirm_transactional(guard).ok().map(|()| request);
            }
            Ok(Admission::Verify(guard)) => {
                let call =
                    Call::Enlist(Producer { id, epoch }, vec![request.partition], enlistment);
                let (from, exchange) = (Asker::Broker(self.node), stage.next_number());
                Ask::send(transaction.id, call, from, exchange, &host.image(), stage);
                self.verifying.insert(exchange, (request, hosted.replica, guard));
            }
            Err(error) => answer_produce(self.node, &request, Err(error.code()), stage),
        }
        None
    }

    /// As [`Transacting::admit`], for the request that waited for this answer.
    pub(super) fn handle_enlisted(
        &mut self,
        exchange: u64,
        result: Result<(), ErrorCode>,
        stage: &mut Stage,
    ) -> Option<Produce> {
        let (request, replica, guard) = self.verifying.remove(&exchange)?;
        let confirm = |()| {
            let confirmed = replica.confirm_transactional(guard);
            confirmed.inspect_err(|_| stage.count("verifications that came too late"))
        };
        match result.map(confirm) {
            Ok(Ok(())) => return Some(request),
            Ok(Err(_)) => {
                answer_produce(self.node, &request, Err(ErrorCode::NOT_ENOUGH_REPLICAS), stage);
            }
            Err(code) => answer_produce(self.node, &request, Err(code), stage),
        }
        None
    }

    pub(super) fn write_markers(&mut self, markers: Markers, host: &Host, stage: &mut Stage) {
        let mut appended = Vec::new();
        for marker in &markers.request.markers {
            for topic in &marker.topics {
                for &index in &topic.partition_indexes {
                    appended.push(append(marker, (&topic.name, index), markers.sent, host, stage));
                }
            }
        }
        self.marking.push(Marking { markers, appended });
        self.task.wake();
    }

    pub(super) fn run(&mut self, stage: &mut Stage) {
        if !self.task.take_turn(stage.monotonic()) {
            return;
        }
        let cx = &mut Context::from_waker(&self.task.waker);
        self.marking.retain(|Marking { markers, appended }| {
            let codes = appended.iter().map(|appended| match appended {
                Ok((replica, Ticket { leader_epoch, end, .. })) => {
                    match replica.poll_acknowledged(*leader_epoch, *end, Acks::InSync, cx) {
                        Poll::Ready(result) => {
                            Some(result.map_or_else(|error| error.code(), |()| ErrorCode::NONE))
                        }
                        Poll::Pending => None,
                    }
                }
                Err(code) => Some(*code),
            });
            let Some(codes) = codes.collect::<Option<Vec<_>>>() else { return true };
            note!(stage, "{} answers the markers of {} with {codes:?}", self.node, markers.from);
            markers.answer(self.node, Some(respond(&markers.request, codes, stage.bug)), stage);
            false
        });
    }
}

impl Markers {
    /// With no response, the connection closes.
    pub(super) fn answer(
        &self,
        node: NodeId,
        response: Option<WriteTxnMarkersResponse>,
        stage: &mut Stage,
    ) {
        let message = Event::Broker(self.from, BrokerEvent::Marked(self.exchange, response));
        stage.send(Place::Broker(node), Place::Broker(self.from), message);
    }
}

fn append(
    asked: &WritableTxnMarker,
    (topic, index): (&Str, i32),
    sent: Duration,
    host: &Host,
    stage: &mut Stage,
) -> Result<(Replica, Ticket), ErrorCode> {
    let marker = Marker {
        producer: ProducerId(asked.producer_id),
        producer_epoch: ProducerEpoch(asked.producer_epoch),
        verdict: Verdict::from_wire(asked.transaction_result),
        coordinator_epoch: LeaderEpoch(asked.coordinator_epoch),
    };
    let protocol = TransactionProtocol::of_version(asked.transaction_version.into());
    if protocol == TransactionProtocol::Classic
        && stage.is_too_late_for_classic(marker.producer, sent)
    {
        return Err(ErrorCode::NETWORK_EXCEPTION);
    }
    let id = host.image().topic_named(topic).map(|topic| PartitionId { topic: topic.id, index });
    let replica = id.and_then(|id| host.get(id)).ok_or(ErrorCode::NOT_LEADER_OR_FOLLOWER)?.replica;
    let ticket =
        replica.append_marker(marker, protocol, None, stage.now()).map_err(|it| it.code())?;
    stage.moments.push(Moment::Decided(replica.log().partition()));
    Ok((replica, ticket))
}

fn respond(
    request: &WriteTxnMarkersRequest,
    codes: Vec<ErrorCode>,
    bug: Option<Bug>,
) -> WriteTxnMarkersResponse {
    let mut codes = codes.into_iter().filter(|_| bug != Some(Bug::ForgetFailedMarkers));
    let markers = request.markers.iter().map(|marker| {
        let topics = marker.topics.iter().map(|topic| {
            let partitions = topic.partition_indexes.iter().map(|&partition_index| {
                let error_code = codes.next().unwrap_or(ErrorCode::NONE);
                WritableTxnMarkerPartitionResult { partition_index, error_code }
            });
            WritableTxnMarkerTopicResult {
                name: topic.name.clone(),
                partitions: partitions.collect(),
            }
        });
        WritableTxnMarkerResult { producer_id: marker.producer_id, topics: topics.collect() }
    });
    WriteTxnMarkersResponse { markers: markers.collect() }
}
