//! An identity provider's public keys, from its JWKS (RFC 7517).

use base64::Engine;
use jsonwebtoken::{Algorithm, DecodingKey};
use serde_json::Value;

use super::{BASE64, Object, text};
use crate::login::{Denial, shortened};

/// A token that names no key is tried against this many at most.
const TRIES_MAX: usize = 4;

/// The keys that tokens may be signed with.
#[derive(Default)]
pub struct Keys(Vec<Key>);

struct Key {
    id: Option<String>,
    /// The key decides how a signature is checked. If the token did, it could have a public key
    /// used as a shared secret.
    algorithms: Vec<Algorithm>,
    public: DecodingKey,
}

impl Keys {
    /// Reads a JWKS. It passes over keys that are not for signing, or are of a kind that it lacks.
    pub fn read(json: &[u8]) -> Result<Keys, String> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let set: Value =
            serde_json::from_slice(json).map_err(|error| format!("it is not JSON: {error}"))?;
        let listed = set["keys"].as_array().ok_or("it has no \"keys\", so it is not a JWKS")?;
        Ok(Keys(listed.iter().filter_map(|key| Key::read(key.as_object()?)).collect()))
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub(super) fn has(&self, id: Option<&str>) -> bool {
        self.named(id).next().is_some()
    }

    fn named(&self, id: Option<&str>) -> impl Iterator<Item = &Key> {
        self.0.iter().filter(move |key| id.is_none() || key.id.as_deref() == id)
    }

    pub(super) fn verify(
        &self,
        id: Option<&str>,
        algorithm: &str,
        signed: &str,
        signature: &str,
    ) -> Result<(), Denial> {
        if !self.has(id) {
            let id = shortened(id.unwrap_or_default());
            return Err(Denial(format!("the token's key {id:?} is not in the provider's JWKS")));
        }
        let fitting = |wanted| self.named(id).filter(move |key| key.algorithms.contains(&wanted));
        let Some(wanted) = algorithm.parse().ok().filter(|&it| fitting(it).next().is_some()) else {
            let algorithm = shortened(algorithm);
            return Err(Denial(format!("the token's algorithm {algorithm:?} is not its key's")));
        };
        let is_signer = |key: &Key| {
            let verdict =
                jsonwebtoken::crypto::verify(signature, signed.as_bytes(), &key.public, wanted);
            verdict.unwrap_or(false)
        };
        let is_signed = fitting(wanted).take(TRIES_MAX).any(is_signer);
        is_signed.then_some(()).ok_or_else(|| Denial("the token's signature is wrong".into()))
    }
}

impl Key {
    fn read(key: &Object) -> Option<Key> {
        use Algorithm::*;
        let bytes = |name| BASE64.decode(text(key, name)?).ok();
        // Java writes a zero in front of a number whose top bit is set.
        let number =
            |name| Some(Vec::from_iter(bytes(name)?.into_iter().skip_while(|&it| it == 0)));
        let point =
            || Some(DecodingKey::from_ec_der(&[vec![4], bytes("x")?, bytes("y")?].concat()));
        let (mut algorithms, public) = match (text(key, "kty")?, text(key, "crv")) {
            ("RSA", _) => (
                vec![RS256, RS384, RS512, PS256, PS384, PS512],
                DecodingKey::from_rsa_raw_components(&number("n")?, &number("e")?),
            ),
            ("EC", Some("P-256")) => (vec![ES256], point()?),
            ("EC", Some("P-384")) => (vec![ES384], point()?),
            ("OKP", Some("Ed25519")) => (vec![EdDSA], DecodingKey::from_ed_der(&bytes("x")?)),
            _ => return None,
        };
        if let Some(only) = text(key, "alg") {
            algorithms.retain(|&algorithm| only.parse().is_ok_and(|it: Algorithm| it == algorithm));
        }
        let is_for_signing = text(key, "use").is_none_or(|purpose| purpose == "sig");
        let id = text(key, "kid").map(String::from);
        (is_for_signing && !algorithms.is_empty()).then_some(Key { id, algorithms, public })
    }
}
