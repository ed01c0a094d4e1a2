//! The requests of one login.

use std::time::Duration;

use bytes::Bytes;
use klamm_security::login::scram::Greeting;
use klamm_security::login::{ClientLogin, Mechanism, Proof, bearer, plain};
use klamm_wire::messages::sasl_authenticate::SaslAuthenticateRequest;
use klamm_wire::messages::sasl_handshake::SaslHandshakeRequest;
use klamm_wire::{ErrorCode, Request, frame};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::Instant;

use super::{Login, entropy};
use crate::connection::{decode, read_reply};
use crate::{Config, ConnectionError};

/// Every broker since Kafka 2.2 has this version of both requests, so there is no need to ask.
const VERSION: i16 = 1;
/// Requests of a login go one at a time, so one id does for all.
const CORRELATION_ID: i32 = i32::MAX;
const REPLY_BYTES_MAX: usize = 1 << 20;
/// The share of its lifetime after which a login is renewed, as by Kafka's own client.
const RENEW_AFTER: f64 = 0.85;
/// A lifetime beyond this is as good as none, and need not fit in an `Instant`.
const LIFETIME_MAX: Duration = Duration::from_secs(365 * 24 * 3600);

/// A connection on which nothing else is sent meanwhile.
pub(crate) trait Line: Send {
    /// Sends a request's frame, and gives its reply's.
    fn round_trip(
        &mut self,
        frame: Bytes,
        correlation_id: i32,
    ) -> impl Future<Output = Result<Bytes, ConnectionError>> + Send;
}

/// A stream on which nothing has been sent yet.
struct Fresh<'a, S>(&'a mut S);

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Line for Fresh<'_, S> {
    async fn round_trip(&mut self, frame: Bytes, id: i32) -> Result<Bytes, ConnectionError> {
        self.0.write_all(&frame).await?;
        self.0.flush().await?;
        read_reply(self.0, id, REPLY_BYTES_MAX).await
    }
}

/// Logs in on a new `stream`, if `config` says to. Gives the time from which it must do so again, or
/// be replaced, before any other request. The caller sets the deadline.
pub async fn log_in_on(
    stream: &mut (impl AsyncRead + AsyncWrite + Send + Unpin),
    config: &Config,
) -> Result<Option<Instant>, ConnectionError> {
    match &config.login {
        Some(login) => log_in(&mut Fresh(stream), login, &config.client_id).await,
        None => Ok(None),
    }
}

/// Logs in. Gives the time from which that must be done again before any other request.
pub(crate) async fn log_in(
    line: &mut impl Line,
    login: &Login,
    client_id: &str,
) -> Result<Option<Instant>, ConnectionError> {
    let ClientLogin { mechanism, proof } = login.settings();
    let mut exchange = Exchange { line, client_id, login, lifetime_ms: 0 };
    match (*mechanism, proof) {
        (Mechanism::Scram(hash), Proof::Password { user, password }) => {
            exchange.shake_hands().await?;
            let greeting = Greeting::new(user, &entropy());
            let answer = exchange.send(greeting.message()).await?;
            let challenge = greeting.hear(&answer).map_err(ConnectionError::Login)?;
            let salted = login.salted(hash, password, &challenge).await?;
            let (message, proven) = challenge.prove(&salted);
            proven.hear(&exchange.send(message).await?).map_err(ConnectionError::Login)?;
        }
        (_, Proof::Password { user, password }) => {
            exchange.shake_hands().await?;
            exchange.send(plain::message(user, password)).await?;
        }
        (_, Proof::Token(source)) => {
            let message = bearer::message(&login.token(source).await?, &source.extensions);
            exchange.shake_hands().await?;
            if !exchange.send(message).await?.is_empty() {
                login.forget_token().await;
                exchange.send(bearer::ACKNOWLEDGEMENT.into()).await?;
                return Err(exchange.refused("it gave no reason"));
            }
        }
    }
    let lifetime = Duration::from_millis(exchange.lifetime_ms.try_into().unwrap_or_default());
    let lifetime = Some(lifetime.min(LIFETIME_MAX)).filter(|lifetime| !lifetime.is_zero());
    Ok(lifetime.map(|lifetime| Instant::now() + lifetime.mul_f64(RENEW_AFTER)))
}

struct Exchange<'a, L> {
    line: &'a mut L,
    client_id: &'a str,
    login: &'a Login,
    /// From the latest reply.
    lifetime_ms: i64,
}

impl<L: Line> Exchange<'_, L> {
    async fn shake_hands(&mut self) -> Result<(), ConnectionError> {
        let mechanism = self.login.settings().mechanism;
        let response =
            self.ask(SaslHandshakeRequest { mechanism: mechanism.name().into() }).await?;
        Err(ConnectionError::Login(match response.error_code {
            ErrorCode::NONE => return Ok(()),
            ErrorCode::UNSUPPORTED_SASL_MECHANISM => format!(
                "the listener does not offer {mechanism}; set sasl.mechanism to one of {:?}",
                Vec::from_iter(response.mechanisms.iter().map(|name| &**name))
            ),
            ErrorCode::ILLEGAL_SASL_STATE => {
                "the listener takes no logins; check the port and security.protocol".into()
            }
            code => format!("the broker answered the SASL handshake with {code}"),
        }))
    }

    async fn send(&mut self, message: Vec<u8>) -> Result<Bytes, ConnectionError> {
        let response = self.ask(SaslAuthenticateRequest { auth_bytes: message.into() }).await?;
        if response.error_code != ErrorCode::NONE {
            let reason = response.error_message.map(|words| words.to_string());
            return Err(self.refused(&reason.unwrap_or(response.error_code.to_string())));
        }
        self.lifetime_ms = response.session_lifetime_ms;
        Ok(response.auth_bytes)
    }

    async fn ask<R: Request>(&mut self, request: R) -> Result<R::Response, ConnectionError> {
        let frame = frame::encode_request(&request, VERSION, CORRELATION_ID, Some(self.client_id))?;
        decode::<R>(self.line.round_trip(frame, CORRELATION_ID).await?, VERSION)
    }

    fn refused(&self, reason: &str) -> ConnectionError {
        let ClientLogin { mechanism, proof } = self.login.settings();
        let reason: String = reason.chars().filter(|c| !c.is_control()).collect();
        ConnectionError::Login(match proof {
            Proof::Password { user, .. } => format!(
                "the login of {user:?} by {mechanism} was refused ({reason}); check the user, the \
                 password and the mechanism"
            ),
            Proof::Token(_) => format!(
                "the token was refused ({reason}); the broker's log says why. Check its expiry, \
                 issuer and audience"
            ),
        })
    }
}
