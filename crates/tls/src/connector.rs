//! The client's side of a handshake.

use std::sync::Arc;
use std::{fmt, io};

use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, Connection};
use tokio::net::TcpStream;

use crate::error::io_error;
use crate::identity::Identity;
use crate::stream::{receive, send, try_send};
use crate::trust::{ServerVerifier, Trust};
use crate::{Error, Settings, Stores, Stream};

/// Secures a client's connections. Two are equal if they share their [`Stores`].
#[derive(Clone)]
pub struct Connector(pub(crate) Stores);

impl Connector {
    /// Shakes hands with `host`, the name or address that `socket` was opened by. This has no
    /// deadline of its own. [`Error::within`] tells the failures that will not pass.
    ///
    /// In TLS 1.3 a server's refusal of this end's certificate comes later, at the first read.
    pub async fn connect(&self, host: &str, socket: TcpStream) -> io::Result<Stream> {
        let without_zone = host.split('%').next().unwrap_or(host);
        let name = ServerName::try_from(without_zone.to_owned()).map_err(|_| {
            io::Error::other(Error(format!("{host:?} is no name that a certificate could have")))
        })?;
        let session = ClientConnection::new(self.config(), name).map_err(|it| io_error(&it))?;
        let mut session = Connection::from(session);
        while session.is_handshaking() {
            send(&socket, &mut session).await?;
            if !receive(&socket, &mut session).await? {
                return Err(io::Error::new(
                    io::ErrorKind::ConnectionAborted,
                    "it closed the connection during the TLS handshake, as a listener without TLS \
                     does; compare security.protocol with the listener's",
                ));
            }
            if let Err(error) = session.process_new_packets() {
                _ = try_send(&socket, &mut session);
                return Err(io_error(&error));
            }
        }
        send(&socket, &mut session).await?;
        Ok(Stream::new(socket, session))
    }

    /// What it connects with at present, for a library that makes its own connections.
    pub fn config(&self) -> Arc<ClientConfig> {
        self.0.loaded().client.clone()
    }
}

impl PartialEq for Connector {
    fn eq(&self, other: &Connector) -> bool {
        Arc::ptr_eq(&self.0.0, &other.0.0)
    }
}

impl Eq for Connector {}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Connector").field(&self.0.loaded().settings).finish()
    }
}

pub(crate) fn config(
    settings: &Settings,
    identity: Option<&Identity>,
    trust: &Arc<Trust>,
) -> ClientConfig {
    let Settings { checks_certificate, checks_host, ref suites, .. } = *settings;
    let verifier = ServerVerifier { trust: trust.clone(), checks_certificate, checks_host };
    let builder = ClientConfig::builder_with_provider(suites.provider())
        .with_protocol_versions(&suites.protocols())
        .expect("each protocol has a suite")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match identity {
        Some(identity) => builder.with_client_cert_resolver(identity.resolver()),
        None => builder.with_no_client_auth(),
    };
    config.resumption = Resumption::disabled();
    config
}
