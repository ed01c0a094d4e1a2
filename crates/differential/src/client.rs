//! Talks to one broker, and keeps the transcript.

use std::fmt::Display;
use std::time::{Duration, Instant};
use std::{io, thread};

use klamm_wire::Request;
use klamm_wire::messages::api_versions::ApiVersionsRequest;

use crate::connection::{Answer, Connection, PATIENCE};
use crate::transcript::{Exchange, Invented, Transcript};
use crate::value::Value;
use crate::versions::Versions;

const CLOSED: &str = "<connection closed>";

pub(crate) struct Client<'a> {
    address: &'a str,
    /// Where users log in.
    users_address: Option<&'a str>,
    /// Who sends the next request that is compared. Those that follow from it are the player's own.
    pub(crate) next_user: Option<&'static str>,
    pub(crate) versions: &'a Versions,
    idle: Vec<Connection>,
    pub(crate) transcript: Transcript,
}

/// A request that has a connection to itself until it is answered.
pub(crate) struct Pending<R> {
    pub(crate) connection: Connection,
    version: i16,
    request: R,
}

impl<'a> Client<'a> {
    pub(crate) fn new(address: &'a str, versions: &'a Versions) -> Client<'a> {
        let port = address.rsplit(':').next().and_then(|port| port.parse().ok()).unwrap_or(0);
        let transcript = Transcript { port, ..Transcript::default() };
        let (users_address, next_user) = (None, None);
        Client { address, users_address, next_user, versions, idle: Vec::new(), transcript }
    }

    pub(crate) fn with_users_at(self, users_address: Option<&'a str>) -> Client<'a> {
        Client { users_address, ..self }
    }

    pub(crate) fn has_users(&self) -> bool {
        self.users_address.is_some()
    }

    fn connection_of(&mut self, user: Option<&'static str>) -> io::Result<Connection> {
        match (self.idle.iter().rposition(|idle| idle.user == user), self.users_address.zip(user)) {
            (Some(place), _) => Ok(self.idle.remove(place)),
            (None, Some((address, user))) => Connection::open_as(address, user),
            (None, None) => Connection::open(self.address),
        }
    }

    /// Makes an exchange that is compared. There is no response if the connection is closed.
    pub(crate) fn ask<R: Request>(
        &mut self,
        version: i16,
        request: &R,
    ) -> io::Result<Option<R::Response>> {
        let pending = self.send(version, request)?;
        self.collect(pending)
    }

    pub(crate) fn send<R: Request>(&mut self, version: i16, request: &R) -> io::Result<Pending<R>> {
        let user = self.next_user.take();
        let mut connection = self.connection_of(user)?;
        connection.send(version, request)?;
        Ok(Pending { connection, version, request: request.clone() })
    }

    pub(crate) fn collect<R: Request>(
        &mut self,
        Pending { mut connection, version, request }: Pending<R>,
    ) -> io::Result<Option<R::Response>> {
        let user = connection.user;
        let (answer, response) = match connection.receive::<R>(version) {
            Ok(Answer::Response(response)) => {
                self.idle.push(connection);
                (Value::of(&response), Ok(Some(response)))
            }
            Ok(Answer::Closed) => (Value::word(CLOSED), Ok(None)),
            Ok(Answer::Malformed(why)) => (Value::word(format!("<malformed: {why}>")), Ok(None)),
            Err(error) => (Value::word("<no answer>"), Err(error)),
        };
        self.record(user, version, &request, answer);
        response
    }

    /// Leaves the last exchange out of the comparison, for its sender to try again.
    pub(crate) fn retract(&mut self) {
        self.next_user = self.transcript.exchanges.pop().and_then(|exchange| exchange.user);
    }

    /// Sends a request that has no response. Returns whether the connection outlives it.
    pub(crate) fn tell<R: Request>(&mut self, version: i16, request: &R) -> io::Result<bool> {
        let mut connection = self.send(version, request)?.connection;
        connection.send(0, &ApiVersionsRequest::default())?;
        let (answer, is_open) = match connection.receive::<ApiVersionsRequest>(0)? {
            Answer::Response(_) => ("<silence>", true),
            Answer::Closed => (CLOSED, false),
            Answer::Malformed(_) => ("<a response>", false),
        };
        self.record(connection.user, version, request, Value::word(answer));
        self.idle.extend(is_open.then_some(connection));
        Ok(is_open)
    }

    fn record<R: Request>(
        &mut self,
        user: Option<&'static str>,
        version: i16,
        request: &R,
        answer: Value,
    ) {
        // As the broker saw it, without the fields that this version lacks.
        let seen = R::from_bytes(request.to_bytes(version), version);
        let request = Value::of(seen.as_ref().unwrap_or(request));
        let exchange = Exchange { key: R::KEY, api: R::NAME, user, version, request, answer };
        self.transcript.exchanges.push(exchange);
        next_millisecond();
    }

    /// Makes an exchange that is not compared, at the latest version: to prepare, wait or tidy.
    pub(crate) fn probe<R: Request>(&mut self, request: &R) -> io::Result<R::Response> {
        let version = *self.versions.range::<R>().end();
        let mut connection = self.connection_of(None)?;
        connection.send(version, request)?;
        let Answer::Response(response) = connection.receive::<R>(version)? else {
            return Err(io::Error::other(format!("no sound response to {request:?}")));
        };
        self.idle.push(connection);
        Ok(response)
    }

    /// Probes until the response shows that the broker has done something in its own time.
    pub(crate) fn probe_until<R: Request>(
        &mut self,
        request: &R,
        mut is_done: impl FnMut(&R::Response) -> bool,
    ) -> io::Result<R::Response> {
        let (start, mut pause) = (Instant::now(), Duration::from_millis(2));
        loop {
            let response = self.probe(request)?;
            if is_done(&response) {
                next_millisecond();
                return Ok(response);
            }
            if start.elapsed() > PATIENCE {
                return Err(io::Error::other(format!("{request:?} still gives {response:?}")));
            }
            thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(200));
        }
    }

    /// Notes an id that the broker made up.
    pub(crate) fn learn(&mut self, kind: Invented, id: impl Display) {
        let entry = (kind, id.to_string());
        if !self.transcript.ids.contains(&entry) {
            self.transcript.ids.push(entry);
        }
    }
}

/// Two writes that a broker stamps alike would tie in a search by time, on that broker only.
fn next_millisecond() {
    thread::sleep(Duration::from_millis(1));
}
