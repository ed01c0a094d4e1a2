//! SCRAM, in Kafka's dialect: no channel binding, and names and passwords as their UTF-8 bytes.

mod client;
mod server;
#[cfg(test)]
mod tests;

use std::num::NonZeroU32;
use std::ops::RangeInclusive;

pub use client::{Challenge, Greeting, Proven};
use klamm_metadata::{DecoyKey, ScramCredential, ScramMechanism};
use ring::{digest, hmac, pbkdf2};
pub use server::{Challenged, Claim};
use subtle::ConstantTimeEq;

use super::{Entropy, Secret};

/// The rounds of hashing that a credential may have. The least is the usual.
pub const ITERATIONS: RangeInclusive<u32> = 4096..=16_384;
/// The length of the salts that Kafka's tools make.
const SALT_BYTES: usize = 25;

/// A password after its rounds of hashing. It is enough to log in with.
#[derive(Clone)]
pub struct SaltedPassword {
    mechanism: ScramMechanism,
    salt: Vec<u8>,
    iterations: u32,
    bytes: Vec<u8>,
}

impl SaltedPassword {
    /// This takes milliseconds, so keep it off threads that serve others.
    pub fn derive(
        mechanism: ScramMechanism,
        password: &Secret,
        salt: &[u8],
        iterations: u32,
    ) -> SaltedPassword {
        let algorithm = match mechanism {
            ScramMechanism::Sha256 => pbkdf2::PBKDF2_HMAC_SHA256,
            ScramMechanism::Sha512 => pbkdf2::PBKDF2_HMAC_SHA512,
        };
        let rounds = NonZeroU32::new(iterations).unwrap_or(NonZeroU32::MIN);
        let mut bytes = vec![0; key_bytes(mechanism)];
        pbkdf2::derive(algorithm, rounds, salt, password.expose().as_bytes(), &mut bytes);
        SaltedPassword { mechanism, salt: salt.into(), iterations, bytes }
    }

    /// One that a client has derived.
    pub fn given(
        mechanism: ScramMechanism,
        bytes: &[u8],
        salt: &[u8],
        iterations: u32,
    ) -> SaltedPassword {
        SaltedPassword { mechanism, salt: salt.into(), iterations, bytes: bytes.into() }
    }

    /// Its bytes, as AlterUserScramCredentials carries them.
    pub fn expose(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether it was derived with these.
    pub fn is_for(&self, salt: &[u8], iterations: u32) -> bool {
        self.salt == salt && self.iterations == iterations
    }

    /// What a node keeps in order to check the password.
    pub fn credential(&self) -> ScramCredential {
        ScramCredential {
            salt: self.salt.clone(),
            iterations: self.iterations,
            stored_key: hash(self.mechanism, &self.client_key()),
            server_key: sign(self.mechanism, &self.bytes, b"Server Key"),
        }
    }

    /// Whether `credential` was made from the same password.
    pub fn matches(&self, credential: &ScramCredential) -> bool {
        hash(self.mechanism, &self.client_key()).ct_eq(&credential.stored_key).into()
    }

    fn client_key(&self) -> Vec<u8> {
        sign(self.mechanism, &self.bytes, b"Client Key")
    }
}

/// A new salt. It is of digits and small letters, like those of Kafka's tools.
pub fn salt(entropy: &[u8; 32]) -> Vec<u8> {
    legible(&entropy[..SALT_BYTES]).into_bytes()
}

/// Stands in for the credential of a user that does not exist, so that the exchange goes as it would
/// for a wrong password. Every node gives a name the same salt each time, as it would a real one.
pub fn decoy(
    key: &DecoyKey,
    mechanism: ScramMechanism,
    user: &str,
    iterations: u32,
) -> ScramCredential {
    let seed = sign(mechanism, &key.0, user.as_bytes());
    // No hash is empty, so no proof matches.
    let (stored_key, server_key) = (Vec::new(), Vec::new());
    let salt = legible(&seed[..SALT_BYTES]).into_bytes();
    ScramCredential { salt, iterations, stored_key, server_key }
}

/// A key that only those can guess who know both `credential` and `seed`.
pub fn decoy_key(credential: &ScramCredential, seed: u64) -> DecoyKey {
    DecoyKey(sign(ScramMechanism::Sha256, &credential.server_key, &seed.to_be_bytes()))
}

/// The length of a salted password, and of every key.
pub fn key_bytes(mechanism: ScramMechanism) -> usize {
    algorithm(mechanism).digest_algorithm().output_len()
}

fn nonce(entropy: &Entropy) -> String {
    legible(entropy)
}

fn legible(bytes: &[u8]) -> String {
    bytes.iter().filter_map(|byte| char::from_digit(u32::from(byte % 36), 36)).collect()
}

fn algorithm(mechanism: ScramMechanism) -> hmac::Algorithm {
    match mechanism {
        ScramMechanism::Sha256 => hmac::HMAC_SHA256,
        ScramMechanism::Sha512 => hmac::HMAC_SHA512,
    }
}

fn sign(mechanism: ScramMechanism, key: &[u8], message: &[u8]) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(algorithm(mechanism), key), message).as_ref().to_vec()
}

fn hash(mechanism: ScramMechanism, bytes: &[u8]) -> Vec<u8> {
    digest::digest(algorithm(mechanism).digest_algorithm(), bytes).as_ref().to_vec()
}

fn xor(left: &[u8], right: &[u8]) -> Vec<u8> {
    left.iter().zip(right).map(|(left, right)| left ^ right).collect()
}

/// The values of the attributes that `message` starts with, which must have these `names`.
fn attributes<'a, const N: usize>(message: &'a str, names: [&str; N]) -> Option<[&'a str; N]> {
    let mut parts = message.split(',');
    let values = names.map(|name| parts.next()?.strip_prefix(name)?.strip_prefix('='));
    values.iter().all(Option::is_some).then(|| values.map(Option::unwrap_or_default))
}
