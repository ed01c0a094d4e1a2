//! One blocking socket, which sends what it is told to and never retries.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use bytes::Bytes;
use klamm_wire::frame::{self, SIZE_BYTES};
use klamm_wire::messages::sasl_authenticate::SaslAuthenticateRequest;
use klamm_wire::messages::sasl_handshake::SaslHandshakeRequest;
use klamm_wire::{ErrorCode, Output, Request};

/// How long a broker may take to answer, or to apply what it has answered.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);

const CLIENT_ID: &str = "differential";

/// What came back, short of a failure of the test itself.
pub(crate) enum Answer<R: Request> {
    Response(R::Response),
    Closed,
    Malformed(String),
}

pub(crate) struct Connection {
    socket: TcpStream,
    correlation_id: i32,
    /// Who has logged in on it.
    pub(crate) user: Option<&'static str>,
}

impl Connection {
    pub(crate) fn open(address: &str) -> io::Result<Connection> {
        let socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        Ok(Connection { socket, correlation_id: 0, user: None })
    }

    /// Logs in by PLAIN, with the user's name as the password.
    pub(crate) fn open_as(address: &str, user: &'static str) -> io::Result<Connection> {
        let mut connection = Connection { user: Some(user), ..Connection::open(address)? };
        connection.send(1, &SaslHandshakeRequest { mechanism: "PLAIN".into() })?;
        connection.receive::<SaslHandshakeRequest>(1)?;
        let auth_bytes = format!("\0{user}\0{user}").into();
        connection.send(1, &SaslAuthenticateRequest { auth_bytes })?;
        match connection.receive::<SaslAuthenticateRequest>(1)? {
            Answer::Response(response) if response.error_code == ErrorCode::NONE => Ok(connection),
            _ => Err(io::Error::other(format!("{user} cannot log in at {address}"))),
        }
    }

    /// Sends a request. If the broker has closed the connection, the next read says so.
    pub(crate) fn send<R: Request>(&mut self, version: i16, request: &R) -> io::Result<()> {
        self.correlation_id += 1;
        let frame = frame::encode_request(request, version, self.correlation_id, Some(CLIENT_ID))
            .map_err(io::Error::other)?;
        self.socket.write_all(&frame).or_else(|error| is_close(&error).then_some(()).ok_or(error))
    }

    /// Reads the answer to the last request.
    pub(crate) fn receive<R: Request>(&mut self, version: i16) -> io::Result<Answer<R>> {
        let frame = match self.read_frame() {
            Ok(frame) => frame,
            Err(error) if is_close(&error) => return Ok(Answer::Closed),
            Err(error) => {
                return Err(io::Error::other(format!("{} has no answer: {error}", R::NAME)));
            }
        };
        let (id, response) = match frame::decode_response::<R>(frame.clone(), version) {
            Ok(decoded) => decoded,
            Err(error) => return Ok(Answer::Malformed(error.to_string())),
        };
        // Decoding passes over unknown tags and trailing bytes, which would escape comparison.
        let mut again = Output::default();
        frame::encode_response::<R>(&response, version, id, &mut again);
        Ok(if id != self.correlation_id {
            Answer::Malformed("the correlation id is another request's".into())
        } else if again.len() != SIZE_BYTES + frame.len() {
            Answer::Malformed(format!("there are more bytes than {response:?} takes"))
        } else {
            Answer::Response(response)
        })
    }

    /// Whether [`Connection::receive`] has something to read.
    pub(crate) fn is_answered(&self) -> io::Result<bool> {
        self.socket.set_nonblocking(true)?;
        let peeked = self.socket.peek(&mut [0]);
        self.socket.set_nonblocking(false)?;
        Ok(!peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock))
    }

    fn read_frame(&mut self) -> io::Result<Bytes> {
        let mut size = [0; SIZE_BYTES];
        self.socket.read_exact(&mut size)?;
        let mut frame = vec![0; u32::from_be_bytes(size) as usize];
        self.socket.read_exact(&mut frame)?;
        Ok(frame.into())
    }
}

fn is_close(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), UnexpectedEof | ConnectionReset | BrokenPipe)
}
