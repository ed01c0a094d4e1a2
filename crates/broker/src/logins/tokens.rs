//! Checks bearer tokens, and keeps the identity provider's keys up to date.

use std::sync::Arc;
use std::time::Duration;

use klamm_client::Provider;
use klamm_security::login::token::{Holder, Keys, Token};
use klamm_security::login::{Denial, Endpoint, KeySource, Mechanism, Secret, TokenCheck};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::{Admitted, Attempt, Door, Failure, LoginRefused, Logins};
use crate::api::Caller;
use crate::clock;

/// How long a token that names an unknown key waits for the keys to be read again.
const NEW_KEYS_PATIENCE: Duration = Duration::from_secs(3);
/// Tokens that list a user's groups can run to some kilobytes.
const TOKEN_BYTES_MAX: usize = 64 << 10;

/// One listener's check of tokens.
pub(super) struct Tokens {
    check: TokenCheck,
    /// `None` until they have been read once. It is marked as changed after each try.
    keys: watch::Sender<Option<Arc<Keys>>>,
    /// Notified when a token names a key that is not known.
    keys_wanted: Notify,
}

impl Tokens {
    /// A file that cannot be read is a mistake in the settings. A provider that cannot be reached is
    /// not, and must not keep a node from starting.
    pub(super) fn open(listener: &str, check: TokenCheck) -> Result<Tokens, String> {
        let mut keys = None;
        match check.keys.as_ref().map(|source| &source.endpoint) {
            Some(file @ Endpoint::File(_)) => {
                let read = Provider(file).read().and_then(|bytes| Keys::read(&bytes));
                keys = Some(read.map_err(|it| format!("cannot use the JWKS {file}: {it}"))?.into());
            }
            Some(Endpoint::Web { .. }) => {}
            None => tracing::warn!(
                "listener {listener} takes unsigned tokens, so anyone can log in there as anyone. \
                 Outside development, remove its sasl.server.callback.handler.class"
            ),
        }
        Ok(Tokens { check, keys: watch::Sender::new(keys), keys_wanted: Notify::new() })
    }

    /// While reading brings nothing new the pauses grow, so made-up key ids cannot have this node
    /// flood the provider. If it fails, the keys that were last read stay in use.
    pub(super) async fn keep_keys_fresh(self: Arc<Tokens>) {
        let Some(KeySource { endpoint, refresh, pauses }) = &self.check.keys else { return };
        let (mut published, mut complaint, mut pause) = (Vec::new(), None, pauses.0);
        loop {
            let fetched = Provider(endpoint).fetch().await;
            match fetched.and_then(|bytes| Ok((Keys::read(&bytes)?, bytes))) {
                Ok((keys, bytes)) => {
                    if complaint.take().is_some() || bytes != published {
                        tracing::info!("read {} keys for tokens from {endpoint}", keys.count());
                        (published, pause) = (bytes, pauses.0);
                    }
                    self.keys.send_replace(Some(Arc::new(keys)));
                }
                Err(problem) => {
                    if complaint.as_ref() != Some(&problem) {
                        tracing::warn!(
                            "cannot read the keys for tokens from {endpoint}, and will keep trying: \
                             {problem}; check sasl.oauthbearer.jwks.endpoint.url"
                        );
                    }
                    complaint = Some(problem);
                    self.keys.send_modify(|_| ());
                }
            }
            sleep(pause).await;
            pause = pause.saturating_mul(2).min(pauses.1);
            if complaint.is_none() {
                _ = timeout(*refresh, self.keys_wanted.notified()).await;
            }
        }
    }

    async fn keys_for(&self, token: &Token) -> Option<Arc<Keys>> {
        let mut keys = self.keys.subscribe();
        if keys.borrow_and_update().as_ref().is_none_or(|keys| token.needs_other_keys(keys)) {
            self.keys_wanted.notify_one();
            _ = timeout(NEW_KEYS_PATIENCE, keys.changed()).await;
        }
        keys.borrow().clone()
    }
}

impl Logins {
    /// Admits the holder of `token` if any of `doors` would, and `check_user` has nothing against it.
    /// A token cannot be guessed, so one client's bad ones make no other take turns.
    pub(crate) async fn admit_token(
        &self,
        caller: &Caller,
        doors: &[&Door],
        token: &Secret,
        check_user: impl Fn(&str) -> Result<(), Denial>,
    ) -> Result<Admitted, LoginRefused> {
        let (mut user, mut failure) =
            (String::new(), Denial("no listener takes tokens".into()).into());
        for tokens in doors.iter().filter_map(|door| door.tokens.as_ref()) {
            let holder = self.judge_token(tokens, token, &mut user).await;
            match holder.and_then(|holder| Ok(check_user(&holder.user).map(|()| holder)?)) {
                Ok(Holder { user, expires_at }) => {
                    return Ok(Admitted { expires_at: Some(expires_at), ..Admitted::user(&user) });
                }
                Err(latest) => failure = latest,
            }
        }
        let attempt = Attempt { caller, mechanism: Mechanism::Bearer, user: &user };
        Err(self.refuse(attempt, failure).await)
    }

    async fn judge_token(
        &self,
        tokens: &Tokens,
        text: &Secret,
        claimed_user: &mut String,
    ) -> Result<Holder, Failure> {
        if text.expose().len() > TOKEN_BYTES_MAX {
            return Err(Denial(format!("the token is over {TOKEN_BYTES_MAX} bytes")).into());
        }
        let (token, rules) = (Token::read(text.expose())?, tokens.check.rules.clone());
        *claimed_user = token.claimed_user(&rules).into();
        if tokens.check.keys.is_none() {
            return Ok(token.believe(&rules, clock::now().wall)?);
        }
        let keys = tokens.keys_for(&token).await;
        let keys = keys.ok_or(Failure::Unjudged("the provider's keys have not been read yet"))?;
        Ok(self.0.hashing.run(move || token.verify(&keys, &rules, clock::now().wall)).await??)
    }
}
