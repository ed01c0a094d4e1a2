//! Logging in to a broker, when a connection opens and again before the login ends (KIP-368).

mod exchange;
mod provider;

use std::fmt;
use std::sync::Arc;

use base64::prelude::*;
pub use exchange::log_in_on;
pub(crate) use exchange::{Line, log_in};
use klamm_metadata::ScramMechanism;
use klamm_security::login::scram::{Challenge, SaltedPassword};
use klamm_security::login::{ClientLogin, Entropy, Proof, Secret, TokenSource};
pub use provider::Provider;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::ConnectionError;

/// Who a client logs in as. Clones share their tokens and hashed passwords, so that a connection
/// after the first costs neither a hashing nor a call to the identity provider.
#[derive(Clone)]
pub struct Login(Arc<Shared>);

struct Shared {
    settings: ClientLogin,
    salted: Mutex<Option<SaltedPassword>>,
    /// With the time at which to get another.
    token: Mutex<Option<(Secret, Instant)>>,
}

impl Login {
    /// Nothing is checked or fetched until a connection opens.
    pub fn new(settings: ClientLogin) -> Login {
        Login(Arc::new(Shared { settings, salted: Mutex::default(), token: Mutex::default() }))
    }

    /// What it was made from.
    pub fn settings(&self) -> &ClientLogin {
        &self.0.settings
    }

    /// The value of an `Authorization` header with the same proof.
    pub async fn authorization(&self) -> Result<Secret, ConnectionError> {
        Ok(Secret::from(match &self.settings().proof {
            Proof::Password { user, password } => {
                format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", password.expose())))
            }
            Proof::Token(source) => format!("Bearer {}", self.token(source).await?.expose()),
        }))
    }

    async fn salted(
        &self,
        mechanism: ScramMechanism,
        password: &Secret,
        challenge: &Challenge,
    ) -> Result<SaltedPassword, ConnectionError> {
        let (salt, iterations) = (challenge.salt.clone(), challenge.iterations);
        let mut kept = self.0.salted.lock().await;
        if let Some(salted) = kept.as_ref().filter(|it| it.is_for(&salt, iterations)) {
            return Ok(salted.clone());
        }
        let password = password.clone();
        let derive = move || SaltedPassword::derive(mechanism, &password, &salt, iterations);
        let salted = tokio::task::spawn_blocking(derive).await.map_err(std::io::Error::other)?;
        Ok(kept.insert(salted).clone())
    }

    async fn token(&self, source: &TokenSource) -> Result<Secret, ConnectionError> {
        let mut kept = self.0.token.lock().await;
        if let Some((token, _)) = kept.as_ref().filter(|it| Instant::now() < it.1) {
            return Ok(token.clone());
        }
        let (token, lifetime) = provider::token(source).await.map_err(|problem| {
            ConnectionError::Login(format!(
                "cannot get a token from {}: {problem}",
                source.endpoint
            ))
        })?;
        // Sooner than a login is renewed, so that renewing brings a new token.
        *kept = Some((token.clone(), Instant::now() + lifetime.mul_f64(0.75)));
        Ok(token)
    }

    async fn forget_token(&self) {
        self.0.token.lock().await.take();
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Login").field(&self.settings().mechanism).finish_non_exhaustive()
    }
}

impl PartialEq for Login {
    fn eq(&self, other: &Login) -> bool {
        self.settings() == other.settings()
    }
}

impl Eq for Login {}

/// Bytes from the system's generator, for a nonce, a salt or a key.
pub fn entropy() -> Entropy {
    let random = ring::rand::generate(&ring::rand::SystemRandom::new());
    random.expect("the system gives random bytes").expose()
}
