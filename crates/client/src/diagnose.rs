//! Finds out why a broker hung up, since it does not say.

use std::time::Duration;

use klamm_wire::ErrorCode;
use klamm_wire::messages::sasl_handshake::SaslHandshakeRequest;

use crate::{Address, Config, Connection, ConnectionError, Error};

/// A better error than `error`, which a client's first request met, or else `error` itself.
///
/// A SASL listener tells anyone its versions, and closes the connection at any other request.
pub(crate) async fn first_contact(error: Error, config: &Config) -> Error {
    let Error::Request { address, cause: ConnectionError::Closed, .. } = &error else {
        return error;
    };
    if config.login.is_some() {
        return error;
    }
    match mechanisms(address, config).await {
        Some(mechanisms) => Error::LoginRequired { address: address.clone(), mechanisms },
        None => error,
    }
}

/// Offered a mechanism that it lacks, a SASL listener lists those that it has. Any other listener
/// says that a handshake is out of place.
async fn mechanisms(address: &Address, config: &Config) -> Option<Vec<String>> {
    let connection = Connection::open(address, config).await.ok()?;
    let version = connection.version::<SaslHandshakeRequest>(i16::MAX).ok()?;
    let request = SaslHandshakeRequest { mechanism: "".into() };
    let response = connection.submit(&request, version, Duration::ZERO).receive().await.ok()?;
    let mechanisms = response.mechanisms.iter().map(|it| it.to_string());
    (response.error_code == ErrorCode::UNSUPPORTED_SASL_MECHANISM).then(|| mechanisms.collect())
}
