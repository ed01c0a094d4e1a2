//! A client's side of SCRAM.

use base64::prelude::*;
use subtle::ConstantTimeEq;

use super::{ITERATIONS, SaltedPassword, attributes, nonce, sign, xor};
use crate::login::{Entropy, escape_name};

const HEADER: &str = "n,,";
/// Other brokers allow more than Kafka, but none may have a client hash for minutes.
const ITERATIONS_MAX: u32 = 1_000_000;

/// An exchange that has its first message.
#[derive(Debug)]
pub struct Greeting {
    bare: String,
    nonce: String,
}

impl Greeting {
    /// Begins to log in as `user`.
    pub fn new(user: &str, entropy: &Entropy) -> Greeting {
        Greeting::with_nonce(user, nonce(entropy))
    }

    pub(super) fn with_nonce(user: &str, nonce: String) -> Greeting {
        Greeting { bare: format!("n={},r={nonce}", escape_name(user)), nonce }
    }

    /// The message to send.
    pub fn message(&self) -> Vec<u8> {
        format!("{HEADER}{}", self.bare).into_bytes()
    }

    /// Reads the broker's answer.
    pub fn hear(self, message: &[u8]) -> Result<Challenge, String> {
        let read = || {
            let message = str::from_utf8(message).ok()?;
            let [nonce, salt, iterations] = attributes(message, ["r", "s", "i"])?;
            let covered = format!("c={},r={nonce}", BASE64_STANDARD.encode(HEADER));
            let transcript = format!("{},{message},{covered}", self.bare);
            let (salt, iterations) = (BASE64_STANDARD.decode(salt).ok()?, iterations.parse().ok()?);
            nonce.starts_with(&self.nonce).then_some(Challenge {
                salt,
                iterations,
                covered,
                transcript,
            })
        };
        let challenge = read().ok_or("the broker's SCRAM challenge is malformed")?;
        let (asked, least) = (challenge.iterations, *ITERATIONS.start());
        if !(least..=ITERATIONS_MAX).contains(&asked) {
            return Err(format!(
                "the broker asks for {asked} rounds of hashing, outside {least} to {ITERATIONS_MAX}"
            ));
        }
        Ok(challenge)
    }
}

/// An exchange that knows how to salt the password.
#[derive(Debug)]
pub struct Challenge {
    /// The salt.
    pub salt: Vec<u8>,
    /// The rounds of hashing.
    pub iterations: u32,
    /// The last message without its proof.
    pub(super) covered: String,
    pub(super) transcript: String,
}

impl Challenge {
    /// Gives the last message to send, and the step that hears the answer.
    pub fn prove(self, password: &SaltedPassword) -> (Vec<u8>, Proven) {
        let credential = password.credential();
        let signature = |key| sign(password.mechanism, key, self.transcript.as_bytes());
        let proof = xor(&password.client_key(), &signature(&credential.stored_key));
        let message = format!("{},p={}", self.covered, BASE64_STANDARD.encode(proof));
        (message.into_bytes(), Proven(signature(&credential.server_key)))
    }
}

/// An exchange in which it is the broker's turn to show that it has the user's credential.
pub struct Proven(Vec<u8>);

impl Proven {
    /// Checks the broker's last message.
    pub fn hear(self, message: &[u8]) -> Result<(), String> {
        let proof = str::from_utf8(message).ok().and_then(|message| attributes(message, ["v"]));
        match proof.and_then(|[proof]| BASE64_STANDARD.decode(proof).ok()) {
            Some(proof) if proof.ct_eq(&self.0).into() => Ok(()),
            _ => Err("the broker could not prove that it knows the user; check the address".into()),
        }
    }
}
