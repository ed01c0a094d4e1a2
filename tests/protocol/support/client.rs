//! One connection, which sends exactly what it is told to and never retries.

use std::io::{ErrorKind, Read, Write};
use std::marker::PhantomData;
use std::net::TcpStream;

use bytes::Bytes;
use klamm_wire::frame::{self, SIZE_BYTES};
use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::{ErrorCode, Message, Output, Request};

use super::PATIENCE;

pub(crate) const CLIENT_ID: &str = "protocol-test";

pub(crate) struct Client {
    pub(crate) socket: TcpStream,
    correlation_id: i32,
}

/// A request whose response has not been read.
pub(crate) struct Sent<R> {
    version: i16,
    correlation_id: i32,
    request: PhantomData<R>,
}

pub(crate) fn latest<M: Message>() -> i16 {
    *M::VERSIONS.end()
}

/// Puts the size in front of a frame.
pub(crate) fn sized(content: &[u8]) -> Vec<u8> {
    [&(content.len() as i32).to_be_bytes(), content].concat()
}

/// A request frame without its size.
pub(crate) fn unsized_frame<R: Request>(version: i16, request: &R) -> Vec<u8> {
    frame::encode_request(request, version, 0, Some(CLIENT_ID)).unwrap()[SIZE_BYTES..].to_vec()
}

impl Client {
    pub(crate) fn connect(address: &str) -> Client {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_write_timeout(Some(PATIENCE)).unwrap();
        Client { socket, correlation_id: 0 }
    }

    /// Sends a request at its latest version and reads the response.
    pub(crate) fn ask<R: Request>(&mut self, request: &R) -> R::Response {
        self.ask_at(latest::<R>(), request)
    }

    pub(crate) fn ask_at<R: Request>(&mut self, version: i16, request: &R) -> R::Response {
        let sent = self.send_at(version, request);
        self.receive(sent)
    }

    pub(crate) fn send<R: Request>(&mut self, request: &R) -> Sent<R> {
        self.send_at(latest::<R>(), request)
    }

    pub(crate) fn send_at<R: Request>(&mut self, version: i16, request: &R) -> Sent<R> {
        self.correlation_id += 1;
        self.write(
            &frame::encode_request(request, version, self.correlation_id, Some(CLIENT_ID)).unwrap(),
        );
        Sent { version, correlation_id: self.correlation_id, request: PhantomData }
    }

    /// Reads the next response, which must answer `sent` and be in its version's layout exactly.
    pub(crate) fn receive<R: Request>(&mut self, sent: Sent<R>) -> R::Response {
        let Sent { version, correlation_id, .. } = sent;
        let bytes = self.read_frame();
        let (id, response) = frame::decode_response::<R>(bytes.clone(), version).unwrap();
        assert_eq!(id, correlation_id, "the response to {} is out of order", R::NAME);
        let mut again = Output::default();
        frame::encode_response::<R>(&response, version, id, &mut again);
        assert_eq!(again.len(), SIZE_BYTES + bytes.len(), "{} v{version} has extra bytes", R::NAME);
        response
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) {
        self.socket.write_all(bytes).unwrap();
    }

    pub(crate) fn read_frame(&mut self) -> Bytes {
        let mut size = [0; SIZE_BYTES];
        self.socket.read_exact(&mut size).expect("a response");
        let mut frame = vec![0; u32::from_be_bytes(size) as usize];
        self.socket.read_exact(&mut frame).expect("the rest of a response");
        frame.into()
    }

    #[track_caller]
    pub(crate) fn assert_open(&mut self) {
        assert_eq!(self.ask_at(0, &ApiVersionsRequest::default()).error_code, ErrorCode::NONE);
    }

    /// The broker closes the connection without another byte.
    #[track_caller]
    pub(crate) fn assert_closed(&mut self, why: &str) {
        match self.socket.read(&mut [0]).map_err(|error| error.kind()) {
            Ok(0) | Err(ErrorKind::ConnectionReset) => {}
            other => panic!("{why} should close the connection, but a read gave {other:?}"),
        }
    }
}
