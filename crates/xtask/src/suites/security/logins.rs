//! Clients that log in, with and without TLS.

use anyhow::Result;
use serde_json::json;

use super::Secured;
use super::probes::Outcome::{Denied, Refused, Served};
use super::probes::{Case, Login};
use super::provider::{Signer, seconds_from_now};
use super::stores::{Properties, Store};

/// A super user.
pub(super) const USER: &str = "carol";
const SCRAM: [&str; 2] = ["SCRAM-SHA-256", "SCRAM-SHA-512"];

/// It differs between mechanisms, so that one's credential cannot pass for another's.
fn password(mechanism: &str) -> String {
    format!("{mechanism}-secret")
}

/// Those that go under the prefix of a listener with logins.
pub(super) fn settings() -> Properties {
    const PACKAGE: &str = "org.apache.kafka.common.security";
    let module = |class, options: &str| format!("{PACKAGE}.{class} required {options};");
    let users = format!(r#"user_{USER}="{0}" user_dave="{0}""#, password("PLAIN"));
    vec![
        ("sasl.enabled.mechanisms", format!("PLAIN,{},OAUTHBEARER", SCRAM.join(","))),
        ("plain.sasl.jaas.config", module("plain.PlainLoginModule", &users)),
        ("scram-sha-256.sasl.jaas.config", module("scram.ScramLoginModule", "")),
        ("scram-sha-512.sasl.jaas.config", module("scram.ScramLoginModule", "")),
        ("oauthbearer.sasl.jaas.config", module("oauthbearer.OAuthBearerLoginModule", "")),
        (
            "oauthbearer.sasl.server.callback.handler.class",
            format!("{PACKAGE}.oauthbearer.OAuthBearerValidatorCallbackHandler"),
        ),
    ]
}

pub(super) fn create_user(subject: &Secured) -> Result<()> {
    SCRAM.into_iter().try_for_each(|mechanism| {
        let credential = format!("{mechanism}=[password={}]", password(mechanism));
        subject.configs(&format!("--user {USER} --alter --add-config {credential}")).map(drop)
    })
}

pub(super) fn cases(subject: &Secured) -> Result<Vec<Case>> {
    let mut attempts = vec![("a user with no rights", "PLAIN", "dave", password("PLAIN"), Denied)];
    for mechanism in ["PLAIN"].into_iter().chain(SCRAM) {
        attempts.extend([
            ("the right password", mechanism, USER, password(mechanism), Served),
            ("a wrong password", mechanism, USER, password("another"), Refused),
            ("an unknown user", mechanism, "nobody", password(mechanism), Refused),
        ]);
    }
    for (name, signer, claims, expected) in [
        ("a sound token", Signer::Provider, json!({}), Served),
        ("a user with no rights", Signer::Provider, json!({"sub": "dave"}), Denied),
        ("an expired token", Signer::Provider, json!({"exp": seconds_from_now(-600)}), Refused),
        ("another audience", Signer::Provider, json!({"aud": "other"}), Refused),
        ("another issuer", Signer::Provider, json!({"iss": "other"}), Refused),
        ("an unsigned token", Signer::Nobody, json!({}), Refused),
        ("a stranger's signature", Signer::Stranger, json!({}), Refused),
    ] {
        let token = subject.provider.token(USER, signer, &claims)?;
        attempts.push((name, "OAUTHBEARER", USER, token, expected));
    }

    let mut cases = Vec::new();
    for listener in ["SASL_PLAINTEXT", "SASL_SSL"] {
        for (name, mechanism, user, secret, expected) in attempts.iter().cloned() {
            // A super user's certificate must lend a login no rights.
            let key = (listener == "SASL_SSL" && expected == Denied).then_some(Store("alice.p12"));
            let case = subject.case(&format!("{mechanism} with {name}"), listener, expected);
            cases.push(Case { key, login: Some(Login { mechanism, user, secret }), ..case });
        }
    }
    Ok(cases)
}
