//! A follower's connection to a leader.
//!
//! The general client costs a task, a timer and several hand-offs for each request. This costs one
//! write and one read, on the task that uses the records.

use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes, BytesMut};
use klamm_client::{Address, Config, ConnectionError, Stream, log_in_on};
use klamm_metadata::Endpoint;
use klamm_replication::FetchLink;
use klamm_wire::Request;
use klamm_wire::frame::{self, SIZE_BYTES};
use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::messages::fetch::{FetchRequest, FetchResponse};
use tokio::io::{AsyncReadExt, AsyncWrite};
use tokio::time::Instant;

/// One fetch is out at a time, so a correlation id need only tell the two kinds of request apart.
const FETCH_ID: i32 = 1;
const HURRY_ID: i32 = 2;
/// The room that a read has beyond the frame. Leaving some unfilled shows the socket to be drained.
const READ_BYTES: usize = 64 << 10;
/// The memory that a frame gets on its word alone.
const STEP_BYTES_MAX: usize = 16 << 20;
/// A larger buffer is kept only while frames need it.
const KEPT_BYTES: usize = 256 << 10;

pub(super) struct Connection {
    endpoint: Endpoint,
    client_id: String,
    socket: Socket,
    unsent: Vec<u8>,
    /// Starts at a frame's size.
    unread: BytesMut,
    /// Whether a frame over [`KEPT_BYTES`] has made `unread` grow.
    has_grown: bool,
    is_waiting: bool,
    /// When its login is about to end, if it ever does.
    renew_at: Option<Instant>,
}

type Connected = Result<(Stream, Option<Instant>), ConnectionError>;

enum Socket {
    Connecting(Pin<Box<dyn Future<Output = Connected> + Send>>),
    Open(Stream),
}

impl Connection {
    /// Looks the host up afresh, once it is polled.
    pub(super) fn open(endpoint: Endpoint, config: Config) -> Connection {
        let address = Address { host: endpoint.host.clone(), port: endpoint.port };
        Connection {
            endpoint,
            client_id: config.client_id.clone(),
            socket: Socket::Connecting(Box::pin(async move {
                let mut stream = Stream::connect(&address, &config).await?;
                let renew_at = log_in_on(&mut stream, &config).await?;
                Ok((stream, renew_at))
            })),
            unsent: Vec::new(),
            unread: BytesMut::new(),
            has_grown: false,
            is_waiting: false,
            renew_at: None,
        }
    }

    pub(super) fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Whether the next fetch needs a new login. A fetch session outlives its connection, so a new
    /// one does as well as renewing this one's.
    pub(super) fn is_spent(&self) -> bool {
        self.renew_at.is_some_and(|due| Instant::now() >= due)
    }

    /// Whether a fetch is unanswered.
    pub(super) fn is_waiting(&self) -> bool {
        self.is_waiting
    }

    pub(super) fn send(&mut self, request: &FetchRequest) {
        self.is_waiting = true;
        self.queue(request, FetchLink::VERSION, FETCH_ID);
    }

    /// A leader answers a follower's fetch as soon as another request stands behind it.
    pub(super) fn hurry(&mut self) {
        self.queue(&ApiVersionsRequest::default(), 0, HURRY_ID);
    }

    fn queue(&mut self, request: &impl Request, version: i16, id: i32) {
        let frame = frame::encode_request(request, version, id, Some(&self.client_id));
        self.unsent.extend_from_slice(&frame.expect("its only text is the short client id"));
    }

    /// Sends what is queued, and gives the fetch's response. After an error, drop the connection.
    pub(super) fn poll_response(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<FetchResponse>> {
        loop {
            if let Some(frame) = self.take_response()? {
                let decoded = frame::decode_response::<FetchRequest>(frame, FetchLink::VERSION);
                return Poll::Ready(
                    decoded.map(|(_, response)| response).map_err(io::Error::other),
                );
            }
            let stream = match &mut self.socket {
                Socket::Open(stream) => stream,
                Socket::Connecting(connecting) => {
                    let connected = ready!(connecting.as_mut().poll(cx));
                    let (stream, renew_at) = connected.map_err(io::Error::other)?;
                    (self.socket, self.renew_at) = (Socket::Open(stream), renew_at);
                    continue;
                }
            };
            while !self.unsent.is_empty()
                && let Poll::Ready(written) = Pin::new(&mut *stream).poll_write(cx, &self.unsent)?
            {
                self.unsent.drain(..written);
            }
            // The read goes on whether or not the socket has room for all of it.
            _ = Pin::new(&mut *stream).poll_flush(cx)?;
            // Asking for room any earlier would find the last response still holding the buffer.
            ready!(stream.poll_read_ready(cx))?;
            let missing = frame_size(&self.unread).unwrap_or(0).saturating_sub(self.unread.len());
            if self.unread.capacity() - self.unread.len() <= missing.min(READ_BYTES)
                || self.unread.is_empty()
            {
                self.unread.reserve(missing.min(STEP_BYTES_MAX) + READ_BYTES);
            }
            if ready!(pin!(stream.read_buf(&mut self.unread)).poll(cx))? == 0 {
                return Poll::Ready(Err(io::Error::other("it closed the connection")));
            }
        }
    }

    /// Takes the frames that have arrived, up to the fetch's.
    fn take_response(&mut self) -> io::Result<Option<Bytes>> {
        if self.unread.starts_with(&klamm_tls::ALERT_START) {
            return Err(io::Error::other(
                "it has TLS, and this node's inter-broker listener has none",
            ));
        }
        while let Some(size) = frame_size(&self.unread)
            && let Some(&id) = self.unread[SIZE_BYTES..].first_chunk()
        {
            let is_fetch = match i32::from_be_bytes(id) {
                FETCH_ID if self.is_waiting => true,
                HURRY_ID => false,
                _ => return Err(io::Error::other("what it sent answers no request")),
            };
            if self.unread.len() < size {
                break;
            }
            let mut frame = self.unread.split_to(size);
            if std::mem::replace(&mut self.has_grown, size > KEPT_BYTES) && !self.has_grown {
                self.unread = BytesMut::from(&self.unread[..]);
            }
            if is_fetch {
                self.is_waiting = false;
                frame.advance(SIZE_BYTES);
                return Ok(Some(frame.freeze()));
            }
        }
        Ok(None)
    }
}

/// The size of the frame that `bytes` start with, its own four bytes included.
fn frame_size(bytes: &[u8]) -> Option<usize> {
    Some(SIZE_BYTES + u32::from_be_bytes(*bytes.first_chunk()?) as usize)
}
