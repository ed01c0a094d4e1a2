//! A socket, with or without TLS.

use std::io;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll};

use rustix::io::Errno;
use rustix::net::RecvFlags;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::{Address, Config, ConnectionError};

/// Either end of a connection. What is written must be flushed.
#[derive(Debug)]
pub enum Stream {
    /// In the clear.
    Plain(TcpStream),
    /// Encrypted.
    Tls(klamm_tls::Stream),
}

impl Stream {
    /// Connects, and protects the connection as `config` says. Every connection to a broker or a
    /// controller begins here. The caller sets the deadline.
    pub async fn connect(address: &Address, config: &Config) -> Result<Stream, ConnectionError> {
        let socket = TcpStream::connect((address.host.as_str(), address.port)).await?;
        socket.set_nodelay(true)?;
        let stream = match &config.tls {
            Some(connector) => Stream::Tls(connector.connect(&address.host, socket).await?),
            None => Stream::Plain(socket),
        };
        Ok(stream)
    }

    /// The socket, for its addresses and options.
    pub fn socket(&self) -> &TcpStream {
        match self {
            Stream::Plain(socket) => socket,
            Stream::Tls(stream) => stream.socket(),
        }
    }

    /// Ready when a read may give something.
    pub fn poll_read_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match self {
            Stream::Plain(socket) => socket.poll_read_ready(cx),
            Stream::Tls(stream) => stream.poll_read_ready(cx),
        }
    }

    /// Shows `take` what has arrived, which may be nothing, whether or not the runtime has heard of
    /// it. It is read into `space`.
    pub fn read_unannounced<T>(
        &mut self,
        space: &mut [MaybeUninit<u8>],
        take: impl FnOnce(&[u8]) -> T,
    ) -> io::Result<T> {
        match self {
            Stream::Plain(socket) => match rustix::net::recv(socket, space, RecvFlags::empty()) {
                Err(Errno::WOULDBLOCK) => Ok(take(&[])),
                received => Ok(take(received?.0.0)),
            },
            Stream::Tls(stream) => {
                let mut decrypted = ReadBuf::uninit(space);
                stream.read_unannounced(&mut decrypted)?;
                Ok(take(decrypted.filled()))
            }
        }
    }

    /// Copies some of the first bytes, and leaves them to be read. Call it before any read.
    pub async fn peek(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self {
            Stream::Plain(socket) => socket.peek(into).await,
            Stream::Tls(stream) => stream.peek(into).await,
        }
    }
}

/// Calls a polling method on whichever stream this is.
macro_rules! forward {
    ($self:ident.$method:ident($($argument:expr),*)) => {
        match $self.get_mut() {
            Stream::Plain(socket) => Pin::new(socket).$method($($argument),*),
            Stream::Tls(stream) => Pin::new(stream).$method($($argument),*),
        }
    };
}

impl AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        forward!(self.poll_read(cx, into))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        forward!(self.poll_write(cx, bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        forward!(self.poll_flush(cx))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        forward!(self.poll_shutdown(cx))
    }
}
