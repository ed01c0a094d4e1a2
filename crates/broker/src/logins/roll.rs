//! The credentials that clients have logged in with, so that deleting one can end those logins.

use std::collections::HashMap;
use std::sync::Arc;

use klamm_metadata::{Image, ScramCredential, ScramMechanism};
use klamm_quorum::Commit;
use parking_lot::Mutex;
use ring::hmac;
use tokio::sync::{mpsc, watch};

/// It has one entry for a credential, however many connections use that.
#[derive(Default)]
pub(super) struct Roll(Mutex<HashMap<(String, ScramMechanism), Entry>>);

#[derive(Default)]
struct Entry {
    /// Dropping it is the revocation.
    alive: watch::Sender<()>,
    /// A keyed hash of a password that was found right, with the credential that it is right for.
    known: Option<(hmac::Tag, Arc<ScramCredential>)>,
}

/// Tells a connection that the credential that it logged in with has been deleted.
pub(crate) struct Revocation(watch::Receiver<()>);

impl Revocation {
    pub(crate) fn has_come(&self) -> bool {
        self.0.has_changed().is_err()
    }

    pub(crate) async fn comes(&mut self) {
        while self.0.changed().await.is_ok() {}
    }
}

impl Roll {
    /// The credential may have been deleted just before, so check that it exists after this.
    pub(super) fn enter(&self, user: &str, mechanism: ScramMechanism) -> Revocation {
        Revocation(self.0.lock().entry((user.into(), mechanism)).or_default().alive.subscribe())
    }

    /// Saves hashing a password again when it comes with each request, as it does by HTTP.
    pub(super) fn remember(
        &self,
        user: &str,
        mechanism: ScramMechanism,
        known: (hmac::Tag, Arc<ScramCredential>),
    ) {
        if let Some(entry) = self.0.lock().get_mut(&(user.into(), mechanism)) {
            entry.known = Some(known);
        }
    }

    pub(super) fn recall(
        &self,
        user: &str,
        mechanism: ScramMechanism,
    ) -> Option<(hmac::Tag, Arc<ScramCredential>)> {
        self.0.lock().get(&(user.into(), mechanism))?.known.clone()
    }

    pub(super) async fn follow(
        self: Arc<Roll>,
        (image, mut commits): (Arc<Image>, mpsc::UnboundedReceiver<Commit>),
    ) {
        let mut stored = image.credentials().clone();
        drop(image);
        while let Some(Commit { image, .. }) = commits.recv().await {
            let before = std::mem::replace(&mut stored, image.credentials().clone());
            // Only what this commit deleted, since a later one may have made a user that is here.
            for (user, mechanism) in stored.deleted_since(&before) {
                self.0.lock().remove(&(user.into(), mechanism));
            }
        }
    }
}
