use std::sync::Arc;

use base64::prelude::*;
use klamm_metadata::ScramMechanism::{Sha256, Sha512};

use super::*;
use crate::login::Denial;

fn salted(mechanism: ScramMechanism, password: &str) -> SaltedPassword {
    SaltedPassword::derive(mechanism, &password.into(), b"salt", 4096)
}

/// Both sides, once the challenge has gone from one to the other.
fn begin(mechanism: ScramMechanism, stored: &ScramCredential, seed: u8) -> (Challenge, Challenged) {
    let greeting = Greeting::new("a,b=c", &[1; 32]);
    let claim = Claim::read(&greeting.message()).unwrap();
    assert_eq!(claim.user, "a,b=c");
    let challenged = claim.challenge(mechanism, stored, &[seed; 32]);
    (greeting.hear(challenged.message()).unwrap(), challenged)
}

#[test]
fn both_sides_say_what_the_example_of_rfc_7677_says() {
    let nonce = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
    let salt = BASE64_STANDARD.decode("W22ZaJ0SNY7soEsUEjb6gQ==").unwrap();
    let password = SaltedPassword::derive(Sha256, &"pencil".into(), &salt, 4096);
    let stored = Arc::new(password.credential());

    let greeting = Greeting::with_nonce("user", nonce[..20].into());
    assert_eq!(greeting.message(), b"n,,n=user,r=rOprNGfwEbeRWgbNEkqO");
    let claim = Claim::read(&greeting.message()).unwrap();
    let challenged = claim.challenge_with(Sha256, &stored, &nonce[20..]);
    let (proof, proven) = greeting.hear(challenged.message()).unwrap().prove(&password);
    let expected = format!("c=biws,r={nonce},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=");
    assert_eq!(proof, expected.as_bytes());
    let (_, last) = challenged.verify(&proof, &[stored]).unwrap();
    assert_eq!(last, b"v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
    assert_eq!(proven.hear(&last), Ok(()));
}

#[test]
fn only_a_stored_password_passes() {
    for mechanism in [Sha256, Sha512] {
        let stored = ["one", "two"].map(|it| Arc::new(salted(mechanism, it).credential()));
        let attempt = |password| {
            let (challenge, challenged) = begin(mechanism, &stored[0], 2);
            let (proof, _) = challenge.prove(&salted(mechanism, password));
            challenged.verify(&proof, &stored).map(|(place, _)| place)
        };
        assert_eq!(["one", "two", ""].map(attempt), [Ok(0), Ok(1), Err(Denial::wrong_password())]);
    }
}

#[test]
fn a_proof_is_good_for_one_exchange() {
    let password = salted(Sha256, "pw");
    let stored = [Arc::new(password.credential())];
    let (proof, _) = begin(Sha256, &stored[0], 2).0.prove(&password);
    assert!(begin(Sha256, &stored[0], 3).1.verify(&proof, &stored).is_err());
}

#[test]
fn the_nonce_may_be_doubled_as_librdkafka_did_but_not_otherwise_changed() {
    let password = salted(Sha256, "pw");
    let stored = [Arc::new(password.credential())];
    let with_prefix = |prefix: &str| {
        let (mut challenge, challenged) = begin(Sha256, &stored[0], 2);
        let prefixed = format!("c=biws,r={prefix}");
        challenge.covered = challenge.covered.replace("c=biws,r=", &prefixed);
        challenge.transcript = challenge.transcript.replace("c=biws,r=", &prefixed);
        challenged.verify(&challenge.prove(&password).0, &stored).is_ok()
    };
    assert_eq!([&*nonce(&[1; 32]), "x"].map(with_prefix), [true, false]);
}

#[test]
fn a_first_message_that_asks_for_more_than_a_login_is_refused() {
    assert!(Claim::read(b"y,a=ann,n=ann,r=x,other=1").is_ok());
    for message in [
        "n,a=root,n=ann,r=x",
        "p=tls-unique,,n=ann,r=x",
        "n,,m=needed,n=ann,r=x",
        "n,,n=ann,r=x,tokenauth=true",
        "n,,n=a=b,r=x",
        "n,,n=,r=x",
        "n,,n=ann,r=",
    ] {
        assert!(Claim::read(message.as_bytes()).is_err(), "{message}");
    }
}

#[test]
fn a_client_believes_no_broker_that_lacks_the_credential_or_weakens_the_hash() {
    let password = salted(Sha256, "pw");
    let (_, proven) = begin(Sha256, &password.credential(), 2).0.prove(&password);
    assert!(proven.hear(format!("v={}", BASE64_STANDARD.encode([0; 32])).as_bytes()).is_err());
    for challenge in ["r=xy,s=AA==,i=1", "r=xy,s=AA==,i=2000000", "r=y,s=AA==,i=4096"] {
        assert!(Greeting::with_nonce("ann", "x".into()).hear(challenge.as_bytes()).is_err());
    }
}

#[test]
fn a_decoy_has_a_salt_of_its_own_like_a_real_one_and_no_password() {
    let of = |key, user| decoy(&DecoyKey(vec![key; 32]), Sha256, user, 4096);
    assert_eq!(of(1, "ann"), of(1, "ann"));
    assert!(of(1, "ann").salt != of(1, "bob").salt && of(1, "ann").salt != of(2, "ann").salt);
    assert_eq!(of(1, "ann").salt.len(), salt(&[0; 32]).len());

    let (challenge, challenged) = begin(Sha256, &of(1, "ann"), 2);
    let (proof, _) = challenge.prove(&salted(Sha256, ""));
    assert!(challenged.verify(&proof, &[Arc::new(of(1, "ann"))]).is_err());
}
