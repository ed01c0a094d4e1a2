//! Checks passwords, and SCRAM's proofs of them.
//!
//! A user that does not exist is given a decoy credential and goes through every step, so that
//! neither the answers nor their timing tell it from a wrong password.

use std::sync::Arc;

use klamm_metadata::{ScramCredential, ScramMechanism};
use klamm_security::login::plain::{self, Passwords};
use klamm_security::login::scram::{self, Challenged, ITERATIONS, SaltedPassword};
use klamm_security::login::{Denial, Mechanism, PlainUsers, Secret};
use ring::hmac;

use super::{Admitted, Attempt, Door, Failure, LoginRefused, Logins};
use crate::api::Caller;

/// How many users are looked at for one whose rounds of hashing a decoy can copy.
const MODELS_MAX: usize = 16;

/// The password that this node logs in to others with.
///
/// It takes that from others too, stored or not. So nodes that share one can form a quorum before
/// there is any metadata, and no change to the cluster's users can cut them off from each other.
pub(super) struct NodePassword {
    mechanism: Mechanism,
    user: String,
    password: Secret,
    listed: Passwords,
    salted: parking_lot::Mutex<Option<Arc<ScramCredential>>>,
}

impl NodePassword {
    pub(super) fn new(mechanism: Mechanism, user: &str, password: &Secret) -> NodePassword {
        let mut listed = Passwords::default();
        listed.add(user, password);
        let (user, password) = (user.into(), password.clone());
        NodePassword { mechanism, user, password, listed, salted: Default::default() }
    }
}

/// A SCRAM exchange that waits for the client's proof.
pub(crate) struct PendingProof {
    user: String,
    mechanism: ScramMechanism,
    exchange: Challenged,
    /// The stored credential or its decoy, and then the node's own, if it has that name.
    credentials: Vec<Arc<ScramCredential>>,
}

impl PendingProof {
    pub(crate) fn challenge(&self) -> &[u8] {
        self.exchange.message()
    }
}

impl Logins {
    /// Judges the message of PLAIN.
    pub(crate) async fn admit_plain(
        &self,
        caller: &Caller,
        door: &Door,
        message: &[u8],
    ) -> Result<Admitted, LoginRefused> {
        let attempt = Attempt { caller, mechanism: Mechanism::Plain, user: "" };
        let plain::Claim { user, password } = match plain::Claim::read(message) {
            Ok(claim) => claim,
            Err(denial) => return Err(self.deny(attempt, denial).await),
        };
        let verdict = async {
            let own = door.node_password.as_ref().filter(|own| own.mechanism == Mechanism::Plain);
            if own.is_some_and(|own| own.listed.check(&user, &password).is_ok()) {
                return Ok(Admitted::user(&user));
            }
            match door.plain_users() {
                Some(PlainUsers::Listed(listed)) => {
                    Ok(listed.check(&user, &password).map(|()| Admitted::user(&user))?)
                }
                _ => self.judge_stored(ScramMechanism::ALL, &user, &password).await,
            }
        };
        self.in_turn(Attempt { user: &user, ..attempt }, verdict).await
    }

    /// Answers the first message of SCRAM.
    pub(crate) async fn challenge(
        &self,
        caller: &Caller,
        door: &Door,
        mechanism: ScramMechanism,
        message: &[u8],
    ) -> Result<PendingProof, LoginRefused> {
        let attempt = Attempt { caller, mechanism: Mechanism::Scram(mechanism), user: "" };
        let claim = match scram::Claim::read(message) {
            Ok(claim) => claim,
            Err(denial) => return Err(self.deny(attempt, denial).await),
        };
        let (user, stored) = (claim.user.clone(), self.credential(&claim.user, mechanism));
        let mut credentials = vec![stored.clone()];
        let own = door.node_password.as_ref();
        if let Some(own) = own.filter(|own| own.mechanism == attempt.mechanism && own.user == user)
        {
            match self.salt_like(own, mechanism, &stored).await {
                Ok(credential) => credentials.push(credential),
                Err(failure) => {
                    return Err(self.refuse(Attempt { user: &user, ..attempt }, failure).await);
                }
            }
        }
        let exchange = claim.challenge(mechanism, &stored, &klamm_client::entropy());
        Ok(PendingProof { user, mechanism, exchange, credentials })
    }

    /// Judges the last message of SCRAM, and gives the node's own last one.
    pub(crate) async fn admit_proof(
        &self,
        caller: &Caller,
        pending: PendingProof,
        message: &[u8],
    ) -> Result<(Admitted, Vec<u8>), LoginRefused> {
        let PendingProof { user, mechanism, exchange, credentials } = pending;
        let verdict = async {
            let (place, last) = exchange.verify(message, &credentials).map_err(|denial| {
                let is_unknown = credentials.iter().all(|credential| is_decoy(credential));
                if is_unknown { Denial::unknown_user() } else { denial }
            })?;
            Ok(match place {
                0 => (self.enrol(&user, mechanism, &credentials[0])?, last),
                _ => (Admitted::user(&user), last),
            })
        };
        let attempt = Attempt { caller, mechanism: Mechanism::Scram(mechanism), user: &user };
        self.in_turn(attempt, verdict).await
    }

    /// Whether any of `doors` would take this password, by PLAIN or by SCRAM.
    pub(super) async fn judge_password_anywhere(
        &self,
        doors: &[&Door],
        user: &str,
        password: &Secret,
    ) -> Result<Admitted, Failure> {
        let mut denial = Denial::unknown_user();
        for door in doors {
            if let Some(PlainUsers::Listed(listed)) = door.plain_users() {
                match listed.check(user, password) {
                    Ok(()) if !password.expose().is_empty() => return Ok(Admitted::user(user)),
                    Err(wrong) if wrong == Denial::wrong_password() => denial = wrong,
                    _ => {}
                }
            }
        }
        let takes = |door: &Door, mechanism| {
            door.mechanisms().contains(&Mechanism::Scram(mechanism))
                || door.plain_users() == Some(&PlainUsers::Stored)
        };
        let mut mechanisms = ScramMechanism::ALL.to_vec();
        mechanisms.retain(|&mechanism| doors.iter().any(|door| takes(door, mechanism)));
        self.judge_stored(&mechanisms, user, password).await.map_err(|failure| match failure {
            Failure::Denied(stored) if stored == Denial::unknown_user() => denial.into(),
            other => other,
        })
    }

    async fn judge_stored(
        &self,
        mechanisms: &[ScramMechanism],
        user: &str,
        password: &Secret,
    ) -> Result<Admitted, Failure> {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &self.0.own_key.0);
        let bytes = password.expose().as_bytes();
        let stored = Vec::from_iter(mechanisms.iter().map(|&it| (it, self.credential(user, it))));
        for (mechanism, credential) in &stored {
            if let Some((tag, known)) = self.0.roll.recall(user, *mechanism)
                && known == *credential
                && hmac::verify(&key, bytes, tag.as_ref()).is_ok()
            {
                return self.enrol(user, *mechanism, credential);
            }
        }

        let is_unknown = stored.iter().all(|(_, credential)| is_decoy(credential));
        let password = password.clone();
        let is_right = move |(mechanism, it): &(ScramMechanism, Arc<ScramCredential>)| {
            SaltedPassword::derive(*mechanism, &password, &it.salt, it.iterations).matches(it)
        };
        match self.0.hashing.run(move || stored.into_iter().find(is_right)).await? {
            Some((mechanism, credential)) => {
                let admitted = self.enrol(user, mechanism, &credential)?;
                self.0.roll.remember(user, mechanism, (hmac::sign(&key, bytes), credential));
                Ok(admitted)
            }
            None if is_unknown => Err(Denial::unknown_user().into()),
            None => Err(Denial::wrong_password().into()),
        }
    }

    /// Admits a user who has proved `credential`, unless that has been deleted or replaced meanwhile.
    fn enrol(
        &self,
        user: &str,
        mechanism: ScramMechanism,
        credential: &Arc<ScramCredential>,
    ) -> Result<Admitted, Failure> {
        let revocation = Some(self.0.roll.enter(user, mechanism));
        match self.0.seat.quorum().image().credentials().get(user, mechanism) {
            Some(stored) if stored == credential => {
                Ok(Admitted { revocation, ..Admitted::user(user) })
            }
            _ => Err(Denial("the credential changed during the login".into()).into()),
        }
    }

    /// The stored credential, or a decoy. The decoy is made either way, so that both take as long.
    fn credential(&self, user: &str, mechanism: ScramMechanism) -> Arc<ScramCredential> {
        let image = self.0.seat.quorum().image();
        let stored = image.credentials();
        let model = stored.users().take(MODELS_MAX).find_map(|other| stored.get(other, mechanism));
        let iterations = model.map_or(*ITERATIONS.start(), |model| model.iterations);
        let key = stored.decoy_key().unwrap_or(&self.0.own_key);
        let decoy = Arc::new(scram::decoy(key, mechanism, user, iterations));
        stored.get(user, mechanism).cloned().unwrap_or(decoy)
    }

    /// The node's password as a credential that one challenge covers together with `other`.
    async fn salt_like(
        &self,
        own: &NodePassword,
        mechanism: ScramMechanism,
        other: &ScramCredential,
    ) -> Result<Arc<ScramCredential>, Failure> {
        let (salt, iterations) = (other.salt.clone(), other.iterations);
        let kept = own.salted.lock().clone();
        if let Some(kept) = kept.filter(|it| it.salt == salt && it.iterations == iterations) {
            return Ok(kept);
        }
        let password = own.password.clone();
        let derive = move || SaltedPassword::derive(mechanism, &password, &salt, iterations);
        let credential = Arc::new(self.0.hashing.run(derive).await?.credential());
        Ok(own.salted.lock().insert(credential).clone())
    }
}

fn is_decoy(credential: &ScramCredential) -> bool {
    credential.stored_key.is_empty()
}
