//! Whom a listener lets in.

use std::time::Duration;

use klamm_metadata::settings::BrokerSettings;

use super::{Endpoint, PACKAGE, Scope, UNSIGNED_TOKENS};
use crate::login::jaas::{self, Module};
use crate::login::plain::Passwords;
use crate::login::{Mechanism, token};

const MECHANISMS: &str = "sasl.enabled.mechanisms";
const KEYS_URL: &str = "sasl.oauthbearer.jwks.endpoint.url";

/// How one SASL listener checks logins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListenerLogins {
    /// What it offers, in the order of the setting. There is at least one.
    pub mechanisms: Vec<Mechanism>,
    /// Present if it offers PLAIN.
    pub plain: Option<PlainUsers>,
    /// Present if it offers OAUTHBEARER.
    pub tokens: Option<TokenCheck>,
    /// For each of `mechanisms`, how long a login lasts, if it has a limit.
    pub lifetimes: Vec<Option<Duration>>,
}

/// Whose passwords PLAIN takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PlainUsers {
    /// Those that its JAAS lists.
    Listed(Passwords),
    /// The cluster's own users, since it has no JAAS. Kafka would not start so, so no listener that
    /// comes from Kafka admits more than it did there.
    Stored,
}

/// How tokens are checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenCheck {
    /// What they must say.
    pub rules: token::Rules,
    /// Who must have signed them. `None` only if the settings ask for unsigned tokens by name.
    pub keys: Option<KeySource>,
}

/// Where the keys that sign tokens come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeySource {
    /// The JWKS.
    pub endpoint: Endpoint,
    /// How often it is read again, unasked.
    pub refresh: Duration,
    /// The least time between two readings, and what that grows to while they bring nothing new.
    pub pauses: (Duration, Duration),
}

impl ListenerLogins {
    /// Works it out for the listener called `listener`. `file` is the node's JAAS file.
    pub fn read(
        settings: &BrokerSettings,
        listener: &str,
        file: &jaas::File,
    ) -> Result<ListenerLogins, String> {
        let mechanisms = enabled_mechanisms(settings, listener)?;
        if mechanisms.is_empty() {
            return Err(format!(
                "listener {listener} asks for logins, but {MECHANISMS} names no way to log in. Set \
                 it, as in {MECHANISMS}=SCRAM-SHA-512"
            ));
        }
        let (mut plain, mut tokens, mut lifetimes) = (None, None, Vec::new());
        for &mechanism in &mechanisms {
            let mut read = || {
                let scope = Scope::new(settings, listener, mechanism, file)?;
                lifetimes.push(
                    Some(scope.millis("connections.max.reauth.ms")).filter(|it| !it.is_zero()),
                );
                match mechanism {
                    Mechanism::Plain => plain = Some(scope.plain_users()),
                    Mechanism::Scram(_) => {}
                    Mechanism::Bearer => tokens = Some(scope.token_check()?),
                }
                Ok(())
            };
            read().map_err(Scope::about(listener, mechanism))?;
        }
        Ok(ListenerLogins { mechanisms, plain, tokens, lifetimes })
    }

    /// How long a login by `mechanism` lasts, if it has a limit.
    pub fn lifetime(&self, mechanism: Mechanism) -> Option<Duration> {
        self.lifetimes[self.mechanisms.iter().position(|&it| it == mechanism)?]
    }
}

pub(super) fn enabled_mechanisms(
    settings: &BrokerSettings,
    listener: &str,
) -> Result<Vec<Mechanism>, String> {
    let mut mechanisms = Vec::new();
    for name in items(settings.of_listener(listener).get(MECHANISMS)) {
        let mechanism = name.parse().map_err(|problem| format!("{MECHANISMS}: {problem}"))?;
        if !mechanisms.contains(&mechanism) {
            mechanisms.push(mechanism);
        }
    }
    Ok(mechanisms)
}

fn items(list: Option<&str>) -> impl Iterator<Item = &str> {
    list.unwrap_or_default().split(',').map(str::trim).filter(|item| !item.is_empty())
}

impl Scope<'_> {
    fn plain_users(&self) -> PlainUsers {
        if self.modules.is_empty() {
            return PlainUsers::Stored;
        }
        let mut passwords = Passwords::default();
        for (name, password) in self.own_modules().flat_map(Module::options) {
            if let Some(user) = name.strip_prefix("user_") {
                passwords.add(user, password);
            }
        }
        PlainUsers::Listed(passwords)
    }

    fn token_check(&self) -> Result<TokenCheck, String> {
        let rules = token::Rules {
            issuer: self.get("sasl.oauthbearer.expected.issuer").map(String::from),
            audiences: items(self.get("sasl.oauthbearer.expected.audience"))
                .map(String::from)
                .collect(),
            user_claim: self.get("sasl.oauthbearer.sub.claim.name").unwrap_or("sub").into(),
            clock_skew: Duration::from_secs(self.number("sasl.oauthbearer.clock.skew.seconds")),
        };
        let handler = self.get("sasl.server.callback.handler.class");
        if handler.and_then(|class| class.strip_prefix(PACKAGE)) == Some(UNSIGNED_TOKENS) {
            return Ok(TokenCheck { rules, keys: None });
        }
        let Some(url) = self.get(KEYS_URL) else {
            return Err(format!(
                "there are no keys to check tokens with, so anyone could make one. Set {KEYS_URL} \
                 to your identity provider's JWKS"
            ));
        };
        let unchecked =
            [("issuer", rules.issuer.is_none()), ("audience", rules.audiences.is_empty())];
        for (claim, _) in unchecked.into_iter().filter(|it| it.1) {
            let waiver = format!("sasl.oauthbearer.allow.unverified.{claim}");
            if self.get(&waiver) != Some("true") {
                return Err(format!(
                    "a token that was made for another service would pass. Set \
                     sasl.oauthbearer.expected.{claim}, or else {waiver}=true"
                ));
            }
        }
        let first_pause = self.millis("sasl.oauthbearer.jwks.endpoint.retry.backoff.ms");
        let last_pause = self.millis("sasl.oauthbearer.jwks.endpoint.retry.backoff.max.ms");
        let keys = KeySource {
            endpoint: Endpoint::read(KEYS_URL, url, &self.modules)?,
            refresh: self.millis("sasl.oauthbearer.jwks.endpoint.refresh.ms"),
            pauses: (first_pause, last_pause.max(first_pause)),
        };
        Ok(TokenCheck { rules, keys: Some(keys) })
    }

    /// A setting that the table has checked and has a default for.
    fn number(&self, name: &str) -> u64 {
        self.get(name).and_then(|text| text.parse().ok()).unwrap_or_default()
    }

    fn millis(&self, name: &str) -> Duration {
        Duration::from_millis(self.number(name))
    }
}
