//! Who is accepted, and as whom.

use std::sync::Arc;

use rcgen::{CertificateParams, Issuer, KeyPair};
use rustls::ClientConnection;
use rustls::sign::CertifiedKey;

use super::*;
use crate::connector;
use crate::identity::Identity;

const REQUIRED: (&str, &str) = ("ssl.client.auth", "required");
const PROTOCOLS: [(&str, &str); 2] =
    [("ssl.enabled.protocols", "TLSv1.2"), ("ssl.enabled.protocols", "TLSv1.3")];

#[tokio::test]
async fn only_a_certificate_that_is_in_date_and_vouched_for_names_a_client() {
    let (root, namesake) = (Authority::new("Shop"), Authority::new("Shop"));
    let (trusted, node, below) = (root.pem(), root.issue("CN=node"), root.intermediate("Sales"));
    let unchained = below.issue("CN=alice,O=Shop");
    let chained =
        Issued { certificate_pem: below.pem() + &unchained.certificate_pem, ..unchained.clone() };
    let client = |own: Option<&Issued>| end(&trusted, own, &[]);
    for protocol in PROTOCOLS {
        let requested = end(&trusted, Some(&node), &[protocol, ("ssl.client.auth", "requested")]);
        let required = end(&trusted, Some(&node), &[protocol, REQUIRED]);
        assert_eq!(user(&requested, &client(None)).await, Ok(None));
        assert_fails(user(&required, &client(None)).await, "it sent no certificate");
        for server in [&requested, &required] {
            let named = user(server, &client(Some(&chained))).await;
            assert_eq!(named, Ok(Some("CN=alice,O=Shop".into())));
            for (own, message) in [
                (&root.issue_expired("CN=alice"), "expired on 2020-01-01"),
                (&namesake.issue("CN=alice"), "not from a trusted authority"),
                (&unchained, "not from a trusted authority"),
            ] {
                assert_fails(user(server, &client(Some(own))).await, message);
            }
        }
    }
}

#[tokio::test]
async fn a_trusted_client_cannot_vouch_for_another() {
    let (root, key) = (Authority::new("Shop"), KeyPair::generate().unwrap());
    let params = CertificateParams::new(["pinned".into()]).unwrap();
    let certificate_pem = params.self_signed(&key).unwrap().pem();
    let pinned = Issued { certificate_pem, key_pem: key.serialize_pem() };

    let mut other = CertificateParams::new(["admin".into()]).unwrap();
    other.distinguished_name.push(rcgen::DnType::CommonName, "admin");
    let signed = other.signed_by(&key, &Issuer::from_params(&params, &key)).unwrap();
    let vouched = Issued { certificate_pem: signed.pem(), ..pinned.clone() };

    let trusted = root.pem() + &pinned.certificate_pem;
    let server = end(&trusted, Some(&root.issue("CN=node")), &[REQUIRED]);
    assert!(user(&server, &end(&trusted, Some(&pinned), &[])).await.is_ok());
    let refused = user(&server, &end(&trusted, Some(&vouched), &[])).await;
    assert_fails(refused, "not from a trusted authority");
}

#[tokio::test]
async fn a_certificate_is_no_use_without_its_key() {
    let root = Authority::new("Shop");
    let holding = |name| end(&root.pem(), Some(&root.issue(name)), &[]).loaded();
    let (alice, bob) = (holding("CN=alice"), holding("CN=bob"));
    let [hers, his] = [&alice, &bob].map(|it| it.identity.as_ref().unwrap());
    let signer = Arc::new(CertifiedKey::new(hers.signer.cert.clone(), his.signer.key.clone()));
    let mismatched = Identity { certificate: hers.certificate.clone(), signer };
    let config = Arc::new(connector::config(&bob.settings, Some(&mismatched), &bob.trust));
    for protocol in PROTOCOLS {
        let server = end(&root.pem(), Some(&root.issue("CN=node")), &[protocol, REQUIRED]);
        let (accepted, connected) = sockets().await;
        let mut socket = connected.into_std().unwrap();
        socket.set_nonblocking(false).unwrap();
        let host = "localhost".try_into().unwrap();
        let mut session = ClientConnection::new(config.clone(), host).unwrap();
        let client = std::thread::spawn(move || (session.complete_io(&mut socket), socket));
        let outcome = server.acceptor().unwrap().accept(accepted).await;
        assert!(matches!(outcome, Err(HandshakeError::Refused { .. })), "{protocol:?}");
        drop(client);
    }
}

#[tokio::test]
async fn a_server_must_be_for_the_host_that_it_is_reached_by() {
    let root = Authority::new("Shop");
    let client = end(&root.pem(), None, &[]);
    let named = root.issue_for("CN=common", &["*.shop.example", "Node", "::1"]);
    let unnamed = root.issue_for("CN=common", &[]);
    for (own, host, is_accepted) in [
        (&named, "a.shop.example", true),
        (&named, "node.", true),
        (&named, "::1", true),
        (&named, "a.b.shop.example", false),
        (&named, "shop.example", false),
        (&named, "127.0.0.1", false),
        (&named, "common", false),
        (&unnamed, "common", true),
        (&unnamed, "other", false),
        (&root.issue_expired("CN=node"), "localhost", false),
    ] {
        let (_, connected) = meet(&end(&root.pem(), Some(own), &[]), &client, host).await;
        assert_eq!(connected.is_ok(), is_accepted, "{host}: {connected:?}");
    }
}

#[tokio::test]
async fn a_client_that_no_rule_names_is_refused() {
    let root = Authority::new("Shop");
    let rules = ("ssl.principal.mapping.rules", "RULE:^CN=(.*),OU=Sales$/$1/U");
    let server = end(&root.pem(), Some(&root.issue("CN=node")), &[REQUIRED, rules]);
    let client = |subject| end(&root.pem(), Some(&root.issue(subject)), &[]);
    assert_eq!(user(&server, &client("CN=alice,OU=Sales")).await, Ok(Some("ALICE".into())));
    assert_fails(user(&server, &client("CN=bob")).await, "no rule in ssl.principal.mapping");
}
