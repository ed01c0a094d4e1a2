//! The server's side of a handshake.
//!
//! No session is resumed, so every connection's certificate is judged by the stores and the date
//! of its own time.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rustls::server::NoServerSessionStorage;
use rustls::{Connection, ServerConfig, ServerConnection};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::error::describe;
use crate::stores::Loaded;
use crate::stream::{receive, send, try_send};
use crate::trust::ClientVerifier;
use crate::{Stores, Stream};

/// The first byte of a handshake.
const HANDSHAKE_RECORD: u8 = 0x16;
/// A fatal "unexpected message", for a client that does not speak TLS.
const ALERT: [u8; 7] = [0x15, 0x03, 0x03, 0, 2, 2, 10];
/// How long a client that is refused has to read why.
const LINGER: Duration = Duration::from_millis(500);
/// How many may have that time at once. No limit on connections counts their sockets any longer.
pub(crate) const LINGERING_MAX: usize = 16;

/// Secures a listener's connections.
#[derive(Clone)]
pub struct Acceptor {
    stores: Stores,
    /// A signature takes as long as many requests. So it is made on a blocking thread, and a flood
    /// of handshakes can take only these few.
    threads: Arc<Semaphore>,
    lingering: Arc<Semaphore>,
}

/// A connection whose handshake has succeeded.
pub struct Accepted {
    /// The connection.
    pub stream: Stream,
    /// What `ssl.principal.mapping.rules` made of the client's certificate, if it sent one.
    pub user: Option<String>,
}

/// Why a connection was not accepted. The messages speak of the client as "it".
#[derive(Debug, thiserror::Error)]
pub enum HandshakeError {
    /// The client sent nothing, as a load balancer's check does.
    #[error("it left before it began a TLS handshake")]
    Left,
    /// The client does not speak TLS.
    #[error(
        "it sent plaintext, but this listener is TLS; set the client's security.protocol to SSL \
         or SASL_SSL, or use https"
    )]
    Plaintext,
    /// The deadline passed.
    #[error("its TLS handshake was not done in {0:?} (klamm.ssl.handshake.timeout.ms)")]
    TimedOut(Duration),
    /// The client did not prove who it is, which counts as a failed login.
    #[error("{reason}")]
    Refused {
        /// Whom its certificate names, if it sent one. The client chooses this text.
        subject: Option<String>,
        /// What is wrong.
        reason: String,
    },
    /// The two ends could not agree, or the client gave up.
    #[error("{0}")]
    Failed(String),
}

impl From<io::Error> for HandshakeError {
    fn from(error: io::Error) -> HandshakeError {
        HandshakeError::Failed(format!("its TLS handshake broke off: {error}"))
    }
}

impl Acceptor {
    pub(crate) fn new(stores: Stores) -> Acceptor {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let [threads, lingering] =
            [cores.div_ceil(4), LINGERING_MAX].map(|count| Arc::new(Semaphore::new(count)));
        Acceptor { stores, threads, lingering }
    }

    /// Shakes hands, within `klamm.ssl.handshake.timeout.ms`.
    pub async fn accept(&self, mut socket: TcpStream) -> Result<Accepted, HandshakeError> {
        let loaded = self.stores.loaded();
        let limit = loaded.settings.handshake_timeout;
        let outcome = timeout(limit, self.shake_hands(&socket, &loaded)).await;
        match outcome.map_err(|_| HandshakeError::TimedOut(limit))? {
            Ok((session, user)) => Ok(Accepted { stream: Stream::new(socket, session), user }),
            Err(error) => {
                let Ok(place) = self.lingering.clone().try_acquire_owned() else {
                    return Err(error);
                };
                tokio::spawn(timeout(LINGER, async move {
                    let _place = place;
                    // Closing with bytes unread would reset the connection, and lose the alert.
                    socket.shutdown().await?;
                    tokio::io::copy(&mut socket, &mut tokio::io::sink()).await
                }));
                Err(error)
            }
        }
    }

    async fn shake_hands(
        &self,
        socket: &TcpStream,
        loaded: &Loaded,
    ) -> Result<(Connection, Option<String>), HandshakeError> {
        let mut first = [0];
        match socket.peek(&mut first).await {
            Ok(0) | Err(_) => return Err(HandshakeError::Left),
            Ok(_) if first == [HANDSHAKE_RECORD] => {}
            Ok(_) => {
                _ = socket.writable().await.and_then(|()| socket.try_write(&ALERT));
                return Err(HandshakeError::Plaintext);
            }
        }
        let (trust, client_auth) = (loaded.trust.clone(), loaded.settings.client_auth);
        let verifier = Arc::new(ClientVerifier { trust, client_auth, subject: OnceLock::new() });
        let mut session = begin(loaded, verifier.clone());
        while session.is_handshaking() {
            if !receive(socket, &mut session).await? {
                let cause = "it left in the middle of its TLS handshake, as a client does that \
                             does not trust this listener's certificate";
                return Err(HandshakeError::Failed(cause.into()));
            }
            let outcome;
            (session, outcome) = self.process(session).await?;
            if let Err(error) = outcome {
                _ = try_send(socket, &mut session);
                return Err(failure(&error, verifier.subject.get()));
            }
            send(socket, &mut session).await?;
        }
        let Some(subject) = verifier.subject.get() else { return Ok((session, None)) };
        match loaded.settings.rules.apply(subject) {
            Some(user) => Ok((session, Some(user))),
            None => Err(HandshakeError::Refused {
                subject: Some(subject.clone()),
                reason: "no rule in ssl.principal.mapping.rules makes a name of its certificate's \
                         subject; add one, or end them with DEFAULT"
                    .into(),
            }),
        }
    }

    async fn process(
        &self,
        mut session: Connection,
    ) -> io::Result<(Connection, Result<(), rustls::Error>)> {
        let thread = self.threads.clone().acquire_owned().await;
        let work = tokio::task::spawn_blocking(move || {
            let outcome = session.process_new_packets().map(drop);
            drop(thread);
            (session, outcome)
        });
        Ok(work.await?)
    }
}

fn begin(loaded: &Loaded, verifier: Arc<ClientVerifier>) -> Connection {
    let identity = loaded.identity.as_ref().expect("an acceptor's stores never lose their key");
    let mut config = ServerConfig::builder_with_provider(loaded.settings.suites.provider())
        .with_protocol_versions(&loaded.settings.suites.protocols())
        .expect("each protocol has a suite")
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(identity.resolver());
    config.ignore_client_order = true;
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    ServerConnection::new(Arc::new(config)).expect("only a fragment size can be refused").into()
}

fn failure(error: &rustls::Error, subject: Option<&String>) -> HandshakeError {
    match error {
        rustls::Error::InvalidCertificate(_) | rustls::Error::NoCertificatesPresented => {
            HandshakeError::Refused { subject: subject.cloned(), reason: describe(error) }
        }
        _ => HandshakeError::Failed(describe(error)),
    }
}
