//! Fetches from one leader, at a cost in proportion to the partitions that changed.
//!
//! A driver gives each [`FetchLink`] a connection, and does what [`FetchLink::poll_action`] says.
//! One request is out at a time. It lists only the positions that differ from those in the leader's
//! session (KIP-227), and a replica that cannot take records just now is left out of that.

mod backoff;
mod feeds;
mod roster;

use std::task::Waker;
use std::time::Duration;

use klamm_wire::messages::fetch::{FetchRequest, FetchResponse, ReplicaState};
use klamm_wire::{BrokerEpoch, ErrorCode, Monotonic, NodeId, Now, PartitionId, TopicId};

use backoff::Backoff;
pub(crate) use feeds::{Feeds, LinkId, Nudge};
use roster::Roster;

use crate::throttle::{Bill, Turn};
use crate::{Chore, FollowError, Lane, Switchboard};

/// A leader that stops is replaced before this many tries have failed: about five seconds.
const ROUTINE_FAILURES_MAX: u32 = 12;

/// What a link wants of its driver.
#[derive(Debug)]
pub enum LinkAction {
    /// Send this, connecting first if need be, and pass on the response or the failure.
    Send(FetchRequest),
    /// Have the leader answer the request that is out at once, by sending any other behind it.
    Hurry,
    /// Drop the connection, and with it the response to the request that is out.
    Disconnect,
    /// Run this on a thread that may wait, and go on meanwhile.
    Run(Chore),
    /// Log this. The link tries again by itself.
    Warn(Setback),
    /// Nothing, until the waker is woken, the request is answered, or this time.
    Wait(Option<Monotonic>),
    /// No replica needs the link any more. Drop it.
    End,
}

/// Why records are not flowing.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum Setback {
    #[error("partition {index} of {topic:?} is not being copied: {error}")]
    Partition { topic: String, index: i32, error: FollowError },
    #[error("it answers every fetch with {0}")]
    Refused(ErrorCode),
    #[error("it has not answered for {0:?} (replica.socket.timeout.ms); check it and the network")]
    Silent(Duration),
}

/// The fetching of all replicas that follow one leader in one lane.
pub struct FetchLink {
    board: Switchboard,
    id: LinkId,
    roster: Roster,
    session_id: i32,
    /// That of the next request. With 0 it opens a session, and closes the last.
    session_epoch: i32,
    flight: Option<Flight>,
    backoff: Backoff,
    retry_at: Monotonic,
    turn: Turn,
}

/// The request that is out.
struct Flight {
    deadline: Monotonic,
    /// The run of the leader's broker that it went to.
    broker_epoch: Option<BrokerEpoch>,
    is_hurried: bool,
}

impl FetchLink {
    /// The version of Fetch that the requests are in.
    pub const VERSION: i16 = 18;

    pub(crate) fn new(board: Switchboard, id: LinkId) -> FetchLink {
        FetchLink {
            board,
            id,
            roster: Roster::new(id),
            session_id: 0,
            session_epoch: 0,
            flight: None,
            backoff: Backoff::default(),
            retry_at: Monotonic::default(),
            turn: Turn::default(),
        }
    }

    /// Whom it fetches from.
    pub fn leader(&self) -> NodeId {
        self.id.leader
    }

    /// What it fetches for.
    pub fn lane(&self) -> Lane {
        self.id.lane
    }

    /// The next thing to do. Call it until it says to wait or to end.
    pub fn poll_action(&mut self, now: Monotonic, waker: &Waker) -> LinkAction {
        loop {
            for nudge in self.board.feeds().take(self.id, waker) {
                self.roster.handle_nudge(nudge, now);
            }
            if let Some(action) = self.roster.actions.pop_front() {
                return action;
            }
            if !self.roster.is_empty() {
                break;
            }
            if self.board.feeds().close(self.id) {
                return LinkAction::End;
            }
        }
        self.roster.handle_time(now);
        let action = match self.flight {
            Some(_) => self.poll_flight(now),
            None => self.poll_request(now),
        };
        action.unwrap_or_else(|until| {
            LinkAction::Wait([until, self.roster.deadline()].into_iter().flatten().min())
        })
    }

    /// Gives an action, or the time by which to ask again.
    fn poll_flight(&mut self, now: Monotonic) -> Result<LinkAction, Option<Monotonic>> {
        let Some(flight) = &mut self.flight else { return Err(None) };
        if now >= flight.deadline {
            let silence = Setback::Silent(self.board.settings().replica_socket_timeout);
            self.roster.actions.push_back(LinkAction::Warn(silence));
            self.handle_failure(now);
            return Ok(LinkAction::Disconnect);
        }
        if !self.roster.has_news() {
            return Err(Some(flight.deadline));
        }
        // A machine that vanishes closes no connection, and may come back at another address.
        if self.board.broker_epoch(self.id.leader) != flight.broker_epoch {
            self.backoff = Backoff::default();
            self.handle_failure(now);
            return Ok(LinkAction::Disconnect);
        }
        match std::mem::replace(&mut flight.is_hurried, true) {
            false => Ok(LinkAction::Hurry),
            true => Err(Some(flight.deadline)),
        }
    }

    /// Gives an action, or the time by which to ask again.
    fn poll_request(&mut self, now: Monotonic) -> Result<LinkAction, Option<Monotonic>> {
        if now < self.retry_at {
            return Err(Some(self.retry_at));
        }
        let (board, settings) = (&self.board, self.board.settings());
        let allowed_bytes = board.receiving().poll(self.id.lane, &mut self.turn, now)?;
        let allowed_bytes = i32::try_from(allowed_bytes).unwrap_or(i32::MAX);
        let mut request = FetchRequest {
            replica_state: ReplicaState {
                replica_id: board.node().0,
                replica_epoch: BrokerEpoch::to_wire(board.broker_epoch(board.node())),
            },
            max_wait_ms: settings.replica_fetch_wait_max_ms,
            min_bytes: 1,
            max_bytes: settings.replica_fetch_response_max_bytes.min(allowed_bytes).max(1),
            session_id: self.session_id,
            session_epoch: self.session_epoch,
            ..FetchRequest::default()
        };
        if !self.roster.fill(&mut request, now) {
            self.session_epoch = 0;
            return Err(None);
        }
        let wait = Duration::from_millis(request.max_wait_ms.max(0) as u64);
        self.flight = Some(Flight {
            deadline: now + wait + settings.replica_socket_timeout,
            broker_epoch: board.broker_epoch(self.id.leader),
            is_hurried: false,
        });
        Ok(LinkAction::Send(request))
    }

    /// Applies the response to the request that is out. Have the data directories write what this
    /// stages before the next poll, so that the next request can report it.
    pub fn handle_response(&mut self, response: FetchResponse, now: Now) {
        if response.error_code != ErrorCode::NONE {
            if self.handle_failure(now.monotonic) {
                let refusal = Setback::Refused(response.error_code);
                self.roster.actions.push_back(LinkAction::Warn(refusal));
            }
            return;
        }
        (self.flight, self.backoff) = (None, Backoff::default());
        let mut bill = Bill::default();
        for topic in &response.responses {
            for answer in &topic.partitions {
                let id =
                    PartitionId { topic: TopicId(topic.topic_id), index: answer.partition_index };
                self.roster.handle_answer(id, answer, &mut bill, now);
            }
        }
        self.board.receiving().pay(bill, &mut self.turn);
        self.session_id = response.session_id;
        match response.session_id {
            0 => self.forget_session(),
            _ => self.session_epoch = self.session_epoch.checked_add(1).unwrap_or(1),
        }
    }

    /// Learns that the request that is out will get no response. Says whether that has gone on for
    /// long enough to deserve a line in the log.
    pub fn handle_failure(&mut self, now: Monotonic) -> bool {
        self.flight = None;
        self.retry_at = now + self.backoff.next();
        self.forget_session();
        self.backoff.is_notable(ROUTINE_FAILURES_MAX)
    }

    fn forget_session(&mut self) {
        self.session_epoch = 0;
        self.roster.forget_session();
    }
}
