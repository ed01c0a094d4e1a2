use ring::hmac;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::json;

use super::*;

const NOW: Timestamp = Timestamp(1_000_000);

fn pair(seed: u8) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap()
}

fn keys() -> Keys {
    let x = BASE64.encode(pair(1).public_key());
    let set = json!({"keys": [
        {"kty": "oct", "kid": "shared", "k": x},
        {"kty": "OKP", "crv": "Ed25519", "kid": "sealing", "use": "enc", "x": x},
        {"kty": "EC", "crv": "P-521", "kid": "large", "x": x, "y": x},
        {"kty": "OKP", "crv": "Ed25519", "kid": "one", "x": x},
    ]});
    Keys::read(set.to_string().as_bytes()).unwrap()
}

fn rules() -> Rules {
    let (issuer, audiences) = (Some("us".into()), vec!["kafka".into(), "klamm".into()]);
    Rules { issuer, audiences, user_claim: "sub".into(), clock_skew: Duration::from_secs(30) }
}

/// The header and the claims of a sound token, with `changes` to the claims. Null removes one.
fn unsigned(header: Value, changes: Value) -> String {
    let mut claims = json!({"sub": "ann", "iss": "us", "aud": "klamm", "exp": 1100});
    let object = claims.as_object_mut().unwrap();
    object.extend(changes.as_object().unwrap().clone());
    object.retain(|_, value| !value.is_null());
    [header, claims].map(|part| BASE64.encode(part.to_string())).join(".")
}

fn signed(seed: u8, header: Value, changes: Value) -> String {
    let text = unsigned(header, changes);
    format!("{text}.{}", BASE64.encode(pair(seed).sign(text.as_bytes())))
}

fn verdict(token: &str) -> String {
    let holder = Token::read(token).and_then(|token| token.verify(&keys(), &rules(), NOW));
    holder.map_or_else(|denial| denial.0, |it| format!("{} until {}", it.user, it.expires_at))
}

#[test]
fn each_claim_is_checked() {
    for (changes, expected) in [
        (json!({}), "ann until 1130000"),
        (json!({"aud": ["other", "kafka"], "nbf": 1030, "exp": 970.5}), "ann until 1000500"),
        (json!({"exp": 970}), "expired 30 s ago"),
        (json!({"exp": null}), "never expires"),
        (json!({"exp": "1100"}), "exp is not a time"),
        (json!({"nbf": 1031}), "not valid for another 31 s"),
        (json!({"nbf": "later"}), "nbf is not a time"),
        (json!({"iss": "us/"}), "issuer \"us/\""),
        (json!({"iss": null}), "issuer \"\""),
        (json!({"aud": ["other"]}), "audience \"other\""),
        (json!({"aud": null}), "audience \"\""),
        (json!({"sub": " "}), "no \"sub\""),
        (json!({"sub": 7}), "no \"sub\""),
    ] {
        let verdict = verdict(&signed(1, json!({"alg": "EdDSA", "kid": "one"}), changes));
        assert!(verdict.contains(expected), "{verdict:?} lacks {expected:?}");
    }
}

#[test]
fn only_a_published_signing_key_can_vouch_for_a_token() {
    let by = |seed, header| signed(seed, header, json!({}));
    let with_public_key_as_secret = |kid| {
        let text = unsigned(json!({"alg": "HS256", "kid": kid}), json!({}));
        let key = hmac::Key::new(hmac::HMAC_SHA256, pair(1).public_key().as_ref());
        format!("{text}.{}", BASE64.encode(hmac::sign(&key, text.as_bytes())))
    };
    for (token, expected) in [
        (by(1, json!({"alg": "EdDSA"})), "ann until"),
        (by(2, json!({"alg": "EdDSA", "kid": "one"})), "signature is wrong"),
        (by(1, json!({"alg": "EdDSA", "kid": "sealing"})), "not in the provider's JWKS"),
        (by(1, json!({"alg": "EdDSA", "kid": "one", "crit": ["b64"]})), "critical"),
        (by(1, json!({"alg": "none", "kid": "one"})), "not signed"),
        (by(1, json!({"alg": "None", "kid": "one"})), "is not its key's"),
        (unsigned(json!({"alg": "EdDSA", "kid": "one"}), json!({})) + ".", "not signed"),
        (with_public_key_as_secret("one"), "is not its key's"),
        (with_public_key_as_secret("shared"), "not in the provider's JWKS"),
        ("opaque".into(), "not a JWT"),
    ] {
        let verdict = verdict(&token);
        assert!(verdict.contains(expected), "{verdict:?} lacks {expected:?}");
    }
}

#[test]
fn only_a_key_that_is_not_known_asks_for_new_keys() {
    let needs =
        |header| Token::read(&signed(1, header, json!({}))).unwrap().needs_other_keys(&keys());
    assert!(needs(json!({"alg": "EdDSA", "kid": "two"})));
    assert!(!needs(json!({"alg": "EdDSA", "kid": "one"})));
    assert!(!needs(json!({"alg": "none", "kid": "two"})));
}
