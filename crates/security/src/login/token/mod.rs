//! Bearer tokens: JWTs that an identity provider has signed.

mod keys;
#[cfg(test)]
mod tests;

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD_INDIFFERENT as BASE64;
pub use keys::Keys;
use klamm_wire::Timestamp;
use serde_json::{Map, Value};

use super::{Denial, shortened};

type Object = Map<String, Value>;

/// What a token must say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rules {
    /// Who must have issued it. `None` lets anyone.
    pub issuer: Option<String>,
    /// It must be meant for one of these, unless there are none.
    pub audiences: Vec<String>,
    /// The claim that names the user.
    pub user_claim: String,
    /// How far the provider's clock may be from this node's.
    pub clock_skew: Duration,
}

/// Whom a sound token stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holder {
    /// The name.
    pub user: String,
    /// From this time on the token is refused.
    pub expires_at: Timestamp,
}

/// A token in the right form, of which nothing is believed yet.
pub struct Token {
    header: Object,
    claims: Object,
    /// The part that the signature covers.
    signed: String,
    signature: String,
}

impl Token {
    /// Takes it apart.
    pub fn read(text: &str) -> Result<Token, Denial> {
        let object = |part| serde_json::from_slice(&BASE64.decode(part).ok()?).ok();
        let read = || {
            let (signed, signature) = text.rsplit_once('.')?;
            let (header, claims) = signed.split_once('.')?;
            let (header, claims) = (object(header)?, object(claims)?);
            Some(Token { header, claims, signed: signed.into(), signature: signature.into() })
        };
        read().ok_or_else(|| Denial("the token is not a JWT".into()))
    }

    /// The user that it claims to stand for, to say who failed to log in.
    pub fn claimed_user(&self, rules: &Rules) -> &str {
        text(&self.claims, &rules.user_claim).unwrap_or_default()
    }

    /// When it claims to expire.
    pub fn claimed_expiry(&self) -> Option<Timestamp> {
        self.time("exp").ok().flatten()
    }

    /// Whether it names a key that is not among `keys`, as the first token after a rotation does.
    pub fn needs_other_keys(&self, keys: &Keys) -> bool {
        self.algorithm() != "none" && !keys.has(self.key_id())
    }

    /// Checks the signature against `keys`, and then the claims.
    pub fn verify(&self, keys: &Keys, rules: &Rules, now: Timestamp) -> Result<Holder, Denial> {
        if self.algorithm() == "none" || self.signature.is_empty() {
            return Err(Denial("the token is not signed".into()));
        }
        if self.header.contains_key("crit") {
            return Err(Denial("the token's header has critical extensions".into()));
        }
        keys.verify(self.key_id(), self.algorithm(), &self.signed, &self.signature)?;
        self.check_claims(rules, now)
    }

    /// Believes a token that has no signature, as Kafka's validator for development does.
    pub fn believe(&self, rules: &Rules, now: Timestamp) -> Result<Holder, Denial> {
        if self.algorithm() != "none" || !self.signature.is_empty() {
            return Err(Denial("the token is signed, and this listener has no keys".into()));
        }
        self.check_claims(rules, now)
    }

    fn check_claims(&self, rules: &Rules, now: Timestamp) -> Result<Holder, Denial> {
        let skew = i64::try_from(rules.clock_skew.as_millis()).unwrap_or(i64::MAX);
        let expiry = self.time("exp")?.ok_or_else(|| Denial("the token never expires".into()))?;
        let expires_at = expiry.plus_millis(skew);
        if now >= expires_at {
            return Err(Denial(format!(
                "the token expired {} s ago",
                now.millis_since(expiry) / 1000
            )));
        }
        if let Some(start) = self.time("nbf")?.filter(|&start| start > now.plus_millis(skew)) {
            let seconds = start.millis_since(now) / 1000;
            return Err(Denial(format!("the token is not valid for another {seconds} s")));
        }
        let issuer = text(&self.claims, "iss").unwrap_or_default();
        if rules.issuer.as_ref().is_some_and(|expected| expected != issuer) {
            return Err(Denial(format!(
                "the token's issuer {:?} is not sasl.oauthbearer.expected.issuer",
                shortened(issuer)
            )));
        }
        let audiences = match self.claims.get("aud") {
            Some(Value::Array(many)) => &many[..],
            one => one.map(std::slice::from_ref).unwrap_or_default(),
        };
        let is_expected = |audience| rules.audiences.iter().any(|expected| audience == expected);
        if !rules.audiences.is_empty() && !audiences.iter().any(is_expected) {
            let first = shortened(audiences.first().and_then(Value::as_str).unwrap_or_default());
            return Err(Denial(format!(
                "the token's audience {first:?} is not in sasl.oauthbearer.expected.audience"
            )));
        }
        match self.claimed_user(rules) {
            blank if blank.trim().is_empty() => {
                Err(Denial(format!("the token has no {:?} to name its user", rules.user_claim)))
            }
            user => Ok(Holder { user: user.into(), expires_at }),
        }
    }

    fn algorithm(&self) -> &str {
        text(&self.header, "alg").unwrap_or("none")
    }

    fn key_id(&self) -> Option<&str> {
        text(&self.header, "kid")
    }

    /// A claim that is in seconds, which may have a fraction.
    fn time(&self, name: &str) -> Result<Option<Timestamp>, Denial> {
        let Some(claim) = self.claims.get(name) else { return Ok(None) };
        let seconds =
            claim.as_f64().ok_or_else(|| Denial(format!("the token's {name} is not a time")))?;
        Ok(Some(Timestamp((seconds * 1000.0) as i64)))
    }
}

fn text<'a>(object: &'a Object, name: &str) -> Option<&'a str> {
    object.get(name)?.as_str()
}
