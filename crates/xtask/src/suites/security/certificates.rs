//! Clients that are known by their certificates.

use anyhow::{Result, ensure};

use super::Secured;
use super::probes::Outcome::{self, Denied, Refused, Served};
use super::probes::{Case, Client};
use super::stores::Store;
use crate::process;
use crate::suites::PATIENCE;

/// Each case's name, listener and key store, and what must come of it.
const CASES: [(&str, &str, Option<&str>, Outcome); 12] = [
    ("a JKS store", "JKS", Some("alice.jks"), Served),
    ("a PKCS#12 store", "JKS", Some("alice.p12"), Served),
    ("a first-version certificate with an awkward name", "PEM", Some("bob.pem"), Served),
    ("a certificate that is itself trusted", "PEM", Some("pinned.p12"), Served),
    ("a mapped name, in TLS 1.2", "P12", Some("alice.p12"), Served),
    ("no certificate, where one is requested", "P12", None, Denied),
    ("no certificate, where one is required", "JKS", None, Refused),
    ("an expired certificate", "JKS", Some("expired.p12"), Refused),
    ("an expired certificate, where one is requested", "P12", Some("expired.p12"), Refused),
    ("a foreign certificate", "JKS", Some("foreign.p12"), Refused),
    ("a foreign first-version certificate", "PEM", Some("forged.pem"), Refused),
    ("a certificate that only another listener trusts", "JKS", Some("pinned.p12"), Refused),
];

pub(super) fn cases(subject: &Secured) -> impl Iterator<Item = Case> {
    CASES.into_iter().map(|(name, listener, key, expected)| Case {
        key: key.map(Store),
        ..subject.case(name, listener, expected)
    })
}

pub(super) fn replace_trust(subject: &Secured) -> Result<()> {
    const SETTING: &str = "listener.name.pem.ssl.truststore.location";
    // Kafka answers a change before it has acted on it.
    let await_foreigner = |expected| {
        let key = Some(Store("foreign.p12"));
        let case = [Case { key, ..subject.case("a foreign certificate", "PEM", expected) }];
        process::poll(PATIENCE, &format!("a foreign certificate to be {expected:?}"), || {
            Ok(subject.probes.judge(Client::FranzGo, &case).ok())
        })
    };
    await_foreigner(Refused)?;
    let set =
        format!("{SETTING}={}", subject.probes.stores.path(Store("foreign-ca.crt")).display());
    subject.configs(&format!("--broker 1 --alter --add-config {set}"))?;
    await_foreigner(Served)?;

    let described = subject.configs("--broker 1 --describe --all")?;
    described.expect(&[&set, "listener.name.jks.ssl.key.password=null sensitive=true"])?;
    ensure!(!described.stdout.contains("-secret"), "a password shows in:\n{}", described.stdout);

    subject.configs(&format!("--broker 1 --alter --delete-config {SETTING}"))?;
    await_foreigner(Refused)
}
