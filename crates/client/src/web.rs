//! HTTP, with the same TLS as the connections to brokers.

use std::io::{Read, Write};
use std::net::IpAddr;
use std::time::Duration;

use rustls::pki_types::ServerName;
use rustls::{ClientConnection, StreamOwned};
use ureq::http::Uri;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    Buffers, ConnectProxyConnector, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout,
    TcpConnector, Transport, TransportAdapter,
};
use ureq::{Agent, Error};

/// A blocking client for the server at `url`. Every status is an answer, and HTTPS needs `tls`.
pub fn agent(url: &Uri, tls: Option<klamm_tls::Connector>, timeout: Duration) -> Agent {
    // A redirection could lead from HTTPS to HTTP, or take a secret elsewhere.
    let config = Agent::config_builder().max_redirects(0).http_status_as_error(false);
    let config = if is_loopback(url) { config.proxy(None) } else { config };
    let connector = ConnectProxyConnector::default().chain(TcpConnector::default()).chain(Tls(tls));
    let config = config.timeout_global(Some(timeout)).build();
    Agent::with_parts(config, connector, DefaultResolver::default())
}

/// The name or the address in `url`, without brackets.
pub fn host(url: &Uri) -> &str {
    url.host().unwrap_or_default().trim_matches(['[', ']'])
}

/// Whether `url` is on this machine.
pub fn is_loopback(url: &Uri) -> bool {
    host(url) == "localhost" || host(url).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// The library's own layer takes no finished configuration, and so none of the `ssl.*` checks.
#[derive(Debug)]
struct Tls(Option<klamm_tls::Connector>);

impl<In: Transport> Connector<In> for Tls {
    type Out = Either<In, Secured>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        chained: Option<In>,
    ) -> Result<Option<Self::Out>, Error> {
        let Some(plain) = chained else { return Ok(None) };
        if !details.needs_tls() {
            return Ok(Some(Either::A(plain)));
        }
        let config = self.0.as_ref().ok_or(Error::TlsRequired)?.config();
        let name = ServerName::try_from(host(details.uri).to_owned())
            .map_err(|_| Error::Tls("the host is no name that a certificate could have"))?;
        let mut session = ClientConnection::new(config, name)?;
        let mut socket = TransportAdapter::new(plain.boxed(), details.current_time.clone());
        socket.set_timeout(details.timeout);
        session.complete_io(&mut socket)?;
        let config = details.config;
        let buffers = LazyBuffers::new(config.input_buffer_size(), config.output_buffer_size());
        Ok(Some(Either::B(Secured { stream: StreamOwned::new(session, socket), buffers })))
    }
}

struct Secured {
    stream: StreamOwned<ClientConnection, TransportAdapter>,
    buffers: LazyBuffers,
}

impl std::fmt::Debug for Secured {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secured")
    }
}

impl Transport for Secured {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.stream.sock.set_timeout(timeout);
        self.stream.write_all(&self.buffers.output()[..amount])?;
        Ok(self.stream.flush()?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.stream.sock.set_timeout(timeout);
        let count = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(count);
        Ok(count > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}
