//! What the cluster keeps of its users' passwords.

use std::fmt;
use std::sync::Arc;

use imbl::OrdMap;
use imbl::ordmap::DiffItem;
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

/// The cluster's secret, from which every node makes the same salt for a user that does not exist.
#[derive(Clone, PartialEq, Eq)]
pub struct DecoyKey(pub Vec<u8>);

impl fmt::Debug for DecoyKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DecoyKey").finish_non_exhaustive()
    }
}

/// Every SCRAM credential of a cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Credentials {
    users: OrdMap<Arc<str>, OrdMap<ScramMechanism, Arc<ScramCredential>>>,
    pub(crate) decoy_key: Option<Arc<DecoyKey>>,
}

impl Credentials {
    /// What `user` has for `mechanism`.
    pub fn get(&self, user: &str, mechanism: ScramMechanism) -> Option<&Arc<ScramCredential>> {
        self.users.get(user)?.get(&mechanism)
    }

    /// All that `user` has.
    pub fn of(&self, user: &str) -> impl Iterator<Item = (ScramMechanism, &Arc<ScramCredential>)> {
        self.users.get(user).into_iter().flatten().map(|(&mechanism, it)| (mechanism, it))
    }

    /// The users, in order.
    pub fn users(&self) -> impl ExactSizeIterator<Item = &str> {
        self.users.keys().map(|user| &**user)
    }

    /// The credentials that `earlier` has and this lacks. Users that both share cost no time.
    pub fn deleted_since<'a>(
        &'a self,
        earlier: &'a Credentials,
    ) -> impl Iterator<Item = (&'a str, ScramMechanism)> {
        let changed = earlier.users.diff(&self.users).filter_map(|item| match item {
            DiffItem::Add(..) => None,
            DiffItem::Update { old: (user, had), .. } | DiffItem::Remove(user, had) => {
                Some(had.keys().map(move |&mechanism| (&**user, mechanism)))
            }
        });
        changed.flatten().filter(|&(user, mechanism)| self.get(user, mechanism).is_none())
    }

    /// It is made with the cluster's first credential, and outlives the last.
    pub fn decoy_key(&self) -> Option<&DecoyKey> {
        self.decoy_key.as_deref()
    }

    /// Every credential, in order of user.
    pub fn iter(&self) -> impl Iterator<Item = CredentialChange> {
        self.users.iter().flat_map(|(user, credentials)| {
            credentials.iter().map(|(&mechanism, credential)| CredentialChange {
                user: user.clone(),
                mechanism,
                credential: Some(credential.clone()),
            })
        })
    }

    pub(crate) fn apply(&mut self, change: &CredentialChange) {
        let credentials = self.users.entry(change.user.clone()).or_default();
        match &change.credential {
            Some(credential) => credentials.insert(change.mechanism, credential.clone()),
            None => credentials.remove(&change.mechanism),
        };
        if credentials.is_empty() {
            self.users.remove(&change.user);
        }
    }
}
