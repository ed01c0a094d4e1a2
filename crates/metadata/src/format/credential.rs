//! SCRAM credentials as they are stored.

use std::sync::Arc;

use prost::Message;

use super::{FormatError, coded};
use crate::{CredentialChange, ScramCredential, ScramMechanism};

#[derive(Clone, PartialEq, Message)]
pub(super) struct StoredCredential {
    #[prost(string, tag = "1")]
    user: String,
    #[prost(int32, tag = "2")]
    mechanism: i32,
    /// Absent once the credential is deleted.
    #[prost(message, optional, tag = "3")]
    keys: Option<Keys>,
}

#[derive(Clone, PartialEq, Message)]
struct Keys {
    #[prost(bytes = "vec", tag = "1")]
    salt: Vec<u8>,
    #[prost(uint32, tag = "2")]
    iterations: u32,
    #[prost(bytes = "vec", tag = "3")]
    stored_key: Vec<u8>,
    #[prost(bytes = "vec", tag = "4")]
    server_key: Vec<u8>,
}

pub(super) fn encode(change: &CredentialChange) -> StoredCredential {
    let keys = change.credential.as_deref().cloned().map(|credential| {
        let ScramCredential { salt, iterations, stored_key, server_key } = credential;
        Keys { salt, iterations, stored_key, server_key }
    });
    let (user, mechanism) = (change.user.to_string(), change.mechanism.code().into());
    StoredCredential { user, mechanism, keys }
}

pub(super) fn decode(stored: StoredCredential) -> Result<CredentialChange, FormatError> {
    Ok(CredentialChange {
        user: stored.user.into(),
        mechanism: coded(stored.mechanism, ScramMechanism::from_code, "SCRAM mechanism")?,
        credential: stored.keys.map(|Keys { salt, iterations, stored_key, server_key }| {
            Arc::new(ScramCredential { salt, iterations, stored_key, server_key })
        }),
    })
}
