//! Serves Produce and Fetch.

use std::fmt::Write;
use std::task::{Context, Poll};

use klamm_log::Origin;
use klamm_replication::{
    DiskAccess, FetchLimits, FetchLink, FetchSessions, FetchStep, Host, PendingFetch, Replica,
    Ticket,
};
use klamm_wire::messages::fetch::{FetchRequest, FetchResponse};
use klamm_wire::{ErrorCode, Monotonic, NodeId, Offset};

use super::BrokerEvent;
use super::process::Exit;
use super::task::Task;
use crate::clients::{ConsumerEvent, Produce, ProducerEvent, TellerEvent};
use crate::network::Place;
use crate::stage::{Event, Stage, note};
use crate::{Bug, bug};

const LIMITS: FetchLimits = FetchLimits { sessions: 100, response_bytes: 50 << 20, open_files: 8 };

#[derive(Clone)]
pub(crate) struct Fetch {
    pub(crate) from: Fetcher,
    /// What its sender knows the response by.
    pub(crate) exchange: u64,
    pub(crate) request: FetchRequest,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Fetcher {
    Broker(NodeId),
    Consumer(usize),
}

pub(super) struct Serving {
    node: NodeId,
    sessions: FetchSessions,
    produces: Vec<WaitingProduce>,
    fetches: Vec<WaitingFetch>,
}

struct WaitingProduce {
    request: Produce,
    replica: Replica,
    ticket: Ticket,
    task: Task,
}

struct WaitingFetch {
    from: Fetcher,
    exchange: u64,
    pending: PendingFetch,
    task: Task,
}

impl Serving {
    pub(super) fn new(node: NodeId, host: &Host, stage: &mut Stage) -> Serving {
        let sessions = FetchSessions::new(host.switchboard(), LIMITS, stage.random.u64(..));
        Serving { node, sessions, produces: Vec::new(), fetches: Vec::new() }
    }

    pub(super) fn due(&self) -> Option<Monotonic> {
        let produces = self.produces.iter().map(|waiting| &waiting.task);
        produces.chain(self.fetches.iter().map(|waiting| &waiting.task)).filter_map(Task::due).min()
    }

    pub(super) fn produce(&mut self, request: Produce, host: &Host, stage: &mut Stage) {
        let Some(hosted) = host.get(request.partition) else {
            return answer_produce(
                self.node,
                &request,
                Err(ErrorCode::NOT_LEADER_OR_FOLLOWER),
                stage,
            );
        };
        let (replica, batch) = (hosted.replica, request.batch.clone());
        let end = replica.log().offsets().end;
        match replica.append(batch, request.acks, Origin::Client, None, stage.now()) {
            Ok(ticket) => {
                let Ticket { base, leader_epoch, .. } = ticket;
                note!(
                    stage,
                    "{} has {base}..{} from producer {} in epoch {leader_epoch}",
                    self.node,
                    ticket.end,
                    request.producer
                );
                if base < end {
                    stage.count("resent batches that were recognised");
                }
                self.produces.push(WaitingProduce { request, replica, ticket, task: Task::new() });
            }
            Err(error) => answer_produce(self.node, &request, Err(error.code()), stage),
        }
    }

    pub(super) fn begin_fetch(&mut self, fetch: Fetch, stage: &mut Stage) {
        let Fetch { from, exchange, mut request } = fetch;
        if stage.bug == Some(Bug::IgnoreDivergence) {
            bug::hide_last_epochs(&mut request);
        }
        if matches!(from, Fetcher::Broker(_)) {
            note!(stage, "{} is asked by {from:?} for{}", self.node, describe(&request));
        }
        match self.sessions.begin(&request, FetchLink::VERSION, stage.monotonic()) {
            Ok(pending) => {
                self.fetches.push(WaitingFetch { from, exchange, pending, task: Task::new() });
            }
            Err(error_code) => {
                let response = FetchResponse { error_code, ..FetchResponse::default() };
                answer_fetch(self.node, from, exchange, Some(response), stage);
            }
        }
    }

    pub(super) fn hurry(&mut self, exchange: u64) {
        let is_it = |it: &&mut WaitingFetch| {
            it.exchange == exchange && matches!(it.from, Fetcher::Broker(_))
        };
        for waiting in self.fetches.iter_mut().filter(is_it) {
            waiting.pending.hurry();
            waiting.task.wake();
        }
    }

    pub(super) fn run(&mut self, host: &Host, stage: &mut Stage) {
        let now = stage.monotonic();
        let is_ready = |it: &mut WaitingFetch| it.task.take_turn(now) && it.advance(host, now);
        for WaitingFetch { from, exchange, pending, .. } in self.fetches.extract_if(.., is_ready) {
            let mut response = self.sessions.finish(pending, now);
            if let (Some(bug), Fetcher::Consumer(_)) = (stage.bug, from) {
                bug::misread(bug, &mut response, host);
            } else if stage.bug == Some(Bug::DropTombstonesOnATimer) {
                bug::hide_compaction(&mut response);
            }
            answer_fetch(self.node, from, exchange, into_bytes(response), stage);
        }
        self.produces.retain_mut(|WaitingProduce { request, replica, ticket, task }| {
            if !task.take_turn(now) {
                return true;
            }
            let cx = &mut Context::from_waker(&task.waker);
            let poll = replica.poll_acknowledged(ticket.leader_epoch, ticket.end, request.acks, cx);
            let Poll::Ready(result) = poll else { return true };
            let result = result.map(|()| ticket.base).map_err(|error| error.code());
            answer_produce(self.node, request, result, stage);
            false
        });
    }

    /// The process has died, and its waiting requests' senders hear so.
    pub(super) fn close_connections(&self, node: NodeId, stage: &mut Stage) {
        for waiting in &self.produces {
            answer_produce(node, &waiting.request, Err(ErrorCode::NETWORK_EXCEPTION), stage);
        }
        for waiting in &self.fetches {
            answer_fetch(node, waiting.from, waiting.exchange, None, stage);
        }
    }
}

impl WaitingFetch {
    /// Says whether it is ready.
    fn advance(&mut self, host: &Host, now: Monotonic) -> bool {
        let mut disk = DiskAccess::Forbidden;
        loop {
            match self.pending.advance(host, disk, now) {
                FetchStep::Ready => return true,
                FetchStep::NeedsDisk => disk = DiskAccess::Allowed,
                FetchStep::WaitUntil(deadline) => {
                    self.task.deadline = Some(deadline);
                    let cx = &mut Context::from_waker(&self.task.waker);
                    if self.pending.poll_changed(cx).is_pending() {
                        return false;
                    }
                }
            }
        }
    }
}

/// Turns away a request that finds no process serving, unless the machine is dark.
pub(super) fn refuse(node: NodeId, event: BrokerEvent, last_exit: Exit, stage: &mut Stage) {
    match event {
        _ if last_exit == Exit::LostPower => {}
        BrokerEvent::Produce(request) => {
            answer_produce(node, &request, Err(ErrorCode::NETWORK_EXCEPTION), stage);
        }
        BrokerEvent::Fetch(fetch) => answer_fetch(node, fetch.from, fetch.exchange, None, stage),
        BrokerEvent::Ask(ask) => ask.answer(node, Err(ErrorCode::NETWORK_EXCEPTION), stage),
        BrokerEvent::Markers(markers) => markers.answer(node, None, stage),
        _ => {}
    }
}

/// The response as it arrives, unless a file cannot be read, which closes the connection.
fn into_bytes(mut response: FetchResponse) -> Option<FetchResponse> {
    let answers = response.responses.iter_mut().flat_map(|topic| &mut topic.partitions);
    for records in answers.filter_map(|answer| answer.records.as_mut()) {
        if !records.0.is_empty() {
            *records = records.to_bytes().ok()?.into();
        }
    }
    Some(response)
}

pub(super) fn answer_produce(
    node: NodeId,
    request: &Produce,
    result: Result<Offset, ErrorCode>,
    stage: &mut Stage,
) {
    let (attempt, checksum) = (request.attempt, request.batch.header().checksum);
    let answer = match request.transaction {
        None => {
            Event::Producer(request.producer, ProducerEvent::Answer { attempt, checksum, result })
        }
        Some(_) => {
            Event::Teller(request.producer, TellerEvent::Written { exchange: attempt, result })
        }
    };
    stage.send(Place::Broker(node), Place::Clients, answer);
}

/// With no response, the connection closes.
fn answer_fetch(
    node: NodeId,
    to: Fetcher,
    exchange: u64,
    response: Option<FetchResponse>,
    stage: &mut Stage,
) {
    let (place, message) = match to {
        Fetcher::Broker(to) => {
            (Place::Broker(to), Event::Broker(to, BrokerEvent::Fetched(exchange, response)))
        }
        Fetcher::Consumer(number) => {
            let answer = ConsumerEvent::Answer { exchange, response: response.unwrap_or_default() };
            (Place::Clients, Event::Consumer(number, answer))
        }
    };
    stage.send(Place::Broker(node), place, message);
}

fn describe(request: &FetchRequest) -> String {
    let mut text = String::new();
    for it in request.topics.iter().flat_map(|topic| &topic.partitions) {
        let (index, offset, epoch) = (it.partition, it.fetch_offset, it.last_fetched_epoch);
        write!(text, " partition {index} at {offset} after epoch {epoch},").expect("it has room");
    }
    text + " whatever else is new"
}
