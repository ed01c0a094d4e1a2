//! What the cluster keeps of its users' passwords.

use std::fmt;
use std::sync::Arc;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use crate::coded::coded;

coded! {
    /// The hash of a SCRAM mechanism.
    pub enum ScramMechanism {
        /// SCRAM-SHA-256.
        Sha256 = 1,
        /// SCRAM-SHA-512.
        Sha512 = 2,
    }
}

impl ScramMechanism {
    /// Its name in SASL.
    pub fn name(self) -> &'static str {
        match self {
            ScramMechanism::Sha256 => "SCRAM-SHA-256",
            ScramMechanism::Sha512 => "SCRAM-SHA-512",
        }
    }
}

/// Enough to check a password (RFC 5802), and not enough to log in.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScramCredential {
    /// The salt.
    pub salt: Vec<u8>,
    /// How many rounds salt the password.
    pub iterations: u32,
    /// The hash of the client's key.
    pub stored_key: Vec<u8>,
    /// The key with which a node proves itself.
    pub server_key: Vec<u8>,
}

/// The keys let a password be guessed offline, so they are left out.
impl fmt::Debug for ScramCredential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("ScramCredential");
        shown.field("iterations", &self.iterations).finish_non_exhaustive()
    }
}

/// A user's credential for one mechanism is now this.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CredentialChange {
    /// The name that the user logs in with.
    pub user: Arc<str>,
    /// The mechanism.
    pub mechanism: ScramMechanism,
    /// `None` deletes it.
    pub credential: Option<Arc<ScramCredential>>,
}

/// Every SCRAM credential of a cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Credentials(OrdMap<Arc<str>, OrdMap<ScramMechanism, Arc<ScramCredential>>>);

impl Credentials {
    /// What `user` has for `mechanism`.
    pub fn get(&self, user: &str, mechanism: ScramMechanism) -> Option<&Arc<ScramCredential>> {
        self.0.get(user)?.get(&mechanism)
    }

    /// Every credential, in order of user.
    pub fn iter(&self) -> impl Iterator<Item = CredentialChange> {
        self.0.iter().flat_map(|(user, credentials)| {
            credentials.iter().map(|(&mechanism, credential)| CredentialChange {
                user: user.clone(),
                mechanism,
                credential: Some(credential.clone()),
            })
        })
    }

    pub(crate) fn apply(&mut self, change: &CredentialChange) {
        let credentials = self.0.entry(change.user.clone()).or_default();
        match &change.credential {
            Some(credential) => credentials.insert(change.mechanism, credential.clone()),
            None => credentials.remove(&change.mechanism),
        };
        if credentials.is_empty() {
            self.0.remove(&change.user);
        }
    }
}
