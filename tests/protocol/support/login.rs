//! Logging in, one request at a time.

use klamm_metadata::ScramMechanism;
use klamm_security::login::scram::{Greeting, SaltedPassword};
use klamm_security::login::{Mechanism, bearer, plain};
use klamm_wire::messages::alter_user_scram_credentials::{
    AlterUserScramCredentialsRequest, ScramCredentialDeletion, ScramCredentialUpsertion,
};
use klamm_wire::messages::sasl_authenticate::{SaslAuthenticateRequest, SaslAuthenticateResponse};
use klamm_wire::messages::sasl_handshake::SaslHandshakeRequest;

use super::*;

pub(crate) const PLAIN_MODULE: &str =
    "org.apache.kafka.common.security.plain.PlainLoginModule required";

/// How long a login lasts in milliseconds, or the words that it was refused with.
pub(crate) type Verdict = Result<i64, String>;

/// Gives `user` a credential for SCRAM-SHA-256.
pub(crate) fn set_password_request(user: &str, password: &str) -> AlterUserScramCredentialsRequest {
    let salt = klamm_security::login::scram::salt(&klamm_client::entropy());
    let salted = SaltedPassword::derive(ScramMechanism::Sha256, &password.into(), &salt, 4096);
    let upsertion = ScramCredentialUpsertion {
        name: user.into(),
        mechanism: 1,
        iterations: 4096,
        salt: salt.into(),
        salted_password: salted.expose().to_vec().into(),
    };
    AlterUserScramCredentialsRequest { upsertions: vec![upsertion], ..default() }
}

/// Deletes the credential of `user` for SCRAM-SHA-256.
pub(crate) fn delete_user_request(user: &str) -> AlterUserScramCredentialsRequest {
    let deletions = vec![ScramCredentialDeletion { name: user.into(), mechanism: 1 }];
    AlterUserScramCredentialsRequest { deletions, ..default() }
}

impl Client {
    #[track_caller]
    pub(crate) fn alter_user(&mut self, request: &AlterUserScramCredentialsRequest) {
        assert_eq!(only(self.ask(request).results).error_code, ErrorCode::NONE);
    }

    /// This connection, once it has logged in.
    #[track_caller]
    pub(crate) fn logged_in(mut self, mechanism: &str, user: &str, secret: &str) -> Client {
        self.log_in(mechanism, user, secret).unwrap();
        self
    }

    /// `secret` is a password or a token.
    pub(crate) fn log_in(&mut self, mechanism: &str, user: &str, secret: &str) -> Verdict {
        self.shake_hands(1, mechanism);
        let mut lifetime_ms = 0;
        exchange(mechanism, user, secret, |message| {
            let response = self.authenticate(message);
            lifetime_ms = response.session_lifetime_ms;
            match response.error_code {
                ErrorCode::NONE => Ok(response.auth_bytes),
                ErrorCode::SASL_AUTHENTICATION_FAILED => {
                    Err(response.error_message.unwrap().to_string())
                }
                other => panic!("SaslAuthenticate gave {other}"),
            }
        })?;
        Ok(lifetime_ms)
    }

    /// As clients from before SaslAuthenticate do. It must succeed.
    pub(crate) fn log_in_bare(&mut self, mechanism: &str, user: &str, secret: &str) {
        self.shake_hands(0, mechanism);
        let send = |message: Vec<u8>| {
            self.write(&sized(&message));
            Ok(self.read_frame())
        };
        exchange(mechanism, user, secret, send).unwrap();
    }

    #[track_caller]
    pub(crate) fn shake_hands(&mut self, version: i16, mechanism: &str) {
        let response = self.ask_at(version, &SaslHandshakeRequest { mechanism: mechanism.into() });
        assert_eq!(response.error_code, ErrorCode::NONE);
    }

    pub(crate) fn authenticate(&mut self, message: impl Into<Bytes>) -> SaslAuthenticateResponse {
        self.ask(&SaslAuthenticateRequest { auth_bytes: message.into() })
    }
}

fn exchange(
    mechanism: &str,
    user: &str,
    secret: &str,
    mut send: impl FnMut(Vec<u8>) -> Result<Bytes, String>,
) -> Result<(), String> {
    match mechanism.parse().unwrap() {
        Mechanism::Plain => assert!(send(plain::message(user, &secret.into()))?.is_empty()),
        Mechanism::Scram(hash) => {
            let greeting = Greeting::new(user, &klamm_client::entropy());
            let answer = send(greeting.message())?;
            let challenge = greeting.hear(&answer).unwrap();
            let (salt, iterations) = (&challenge.salt, challenge.iterations);
            let salted = SaltedPassword::derive(hash, &secret.into(), salt, iterations);
            let (proof, proven) = challenge.prove(&salted);
            proven.hear(&send(proof)?).unwrap();
        }
        Mechanism::Bearer => {
            if !send(bearer::message(&secret.into(), &[]))?.is_empty() {
                return Err(send(bearer::ACKNOWLEDGEMENT.into()).unwrap_err());
            }
        }
    }
    Ok(())
}
