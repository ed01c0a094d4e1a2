//! A node's side of SCRAM.

use std::sync::Arc;

use base64::prelude::*;
use klamm_metadata::{ScramCredential, ScramMechanism};
use subtle::ConstantTimeEq;

use super::{attributes, hash, key_bytes, nonce, sign, xor};
use crate::login::{Denial, Entropy, check_acting_as, split_header, unescape_name};

/// It is kept, several times over, until a stranger chooses to go on.
const FIRST_BYTES_MAX: usize = 4096;

/// Who a client says that it is, from its first message.
#[derive(Debug)]
pub struct Claim {
    /// The name.
    pub user: String,
    header: String,
    /// The message after its header, which the proof covers.
    bare: String,
    nonce: String,
}

impl Claim {
    /// Reads the client's first message.
    pub fn read(message: &[u8]) -> Result<Claim, Denial> {
        let read = || {
            let message = str::from_utf8(message).ok().filter(|it| it.len() <= FIRST_BYTES_MAX)?;
            let (acting_as, bare) = split_header(message)?;
            let [user, nonce] = attributes(bare, ["n", "r"]).filter(|it| !it.contains(&""))?;
            let (user, header) = (unescape_name(user)?, message.strip_suffix(bare)?.into());
            Some((acting_as, Claim { user, header, bare: bare.into(), nonce: nonce.into() }))
        };
        let (acting_as, claim) = read().ok_or_else(|| Denial::malformed("first SCRAM message"))?;
        check_acting_as(&acting_as, &claim.user)?;
        if claim.bare.split(',').any(|it| it.eq_ignore_ascii_case("tokenauth=true")) {
            return Err(Denial("Klamm has no delegation tokens".into()));
        }
        Ok(claim)
    }

    /// Gives the client the salt and the rounds of `credential`, and a nonce.
    pub fn challenge(
        self,
        mechanism: ScramMechanism,
        credential: &ScramCredential,
        entropy: &Entropy,
    ) -> Challenged {
        self.challenge_with(mechanism, credential, &nonce(entropy))
    }

    pub(super) fn challenge_with(
        self,
        mechanism: ScramMechanism,
        credential: &ScramCredential,
        own_nonce: &str,
    ) -> Challenged {
        let nonce = format!("{}{own_nonce}", self.nonce);
        let salt = BASE64_STANDARD.encode(&credential.salt);
        let message = format!("r={nonce},s={salt},i={}", credential.iterations);
        Challenged { claim: self, mechanism, nonce, message }
    }
}

/// An exchange that waits for the client's proof.
#[derive(Debug)]
pub struct Challenged {
    claim: Claim,
    mechanism: ScramMechanism,
    nonce: String,
    message: String,
}

impl Challenged {
    /// The challenge to send.
    pub fn message(&self) -> &[u8] {
        self.message.as_bytes()
    }

    /// Checks the client's last message against `credentials`, which have the challenge's salt.
    /// Gives the place of the one whose password the client knows, and the node's last message.
    pub fn verify(
        self,
        message: &[u8],
        credentials: &[Arc<ScramCredential>],
    ) -> Result<(usize, Vec<u8>), Denial> {
        let Challenged { claim, mechanism, .. } = &self;
        let read = || {
            let (covered, proof) = str::from_utf8(message).ok()?.rsplit_once(",p=")?;
            let [header, nonce] = attributes(covered, ["c", "r"])?;
            let header = BASE64_STANDARD.decode(header).ok()?;
            let proof = BASE64_STANDARD.decode(proof).ok()?;
            // Some clients repeat the usual header, whichever they sent.
            let is_sound = (header == claim.header.as_bytes() || header == b"n,,")
                && proof.len() == key_bytes(*mechanism);
            is_sound.then_some((covered, nonce, proof))
        };
        let (covered, nonce, proof) =
            read().ok_or_else(|| Denial::malformed("last SCRAM message"))?;
        // Before 2.6.1, librdkafka puts its own nonce in front once more.
        if nonce != self.nonce && nonce.strip_prefix(&claim.nonce) != Some(&self.nonce) {
            return Err(Denial("the client's proof is for another exchange".into()));
        }

        let transcript = format!("{},{},{covered}", claim.bare, self.message);
        let signature = |key: &[u8]| sign(*mechanism, key, transcript.as_bytes());
        let is_proven = |credential: &Arc<ScramCredential>| {
            let client_key = xor(&proof, &signature(&credential.stored_key));
            hash(*mechanism, &client_key).ct_eq(&credential.stored_key).into()
        };
        let place = credentials.iter().position(is_proven).ok_or_else(Denial::wrong_password)?;
        let own_proof = BASE64_STANDARD.encode(signature(&credentials[place].server_key));
        Ok((place, format!("v={own_proof}").into_bytes()))
    }
}
