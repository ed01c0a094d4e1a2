//! Both ends over loopback. `cargo xtask suites security` has others' clients and stores.

mod formats;
mod reloading;
mod stream;
mod trust;

use std::io;

use klamm_certificates::{Authority, Issued};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};

use crate::{Accepted, Error, HandshakeError, Settings, Stores, Stream};

type Pairs<'a> = &'a [(&'a str, &'a str)];

fn settings(pairs: Pairs<'_>) -> Result<Settings, Error> {
    Settings::read(|name| pairs.iter().rfind(|pair| pair.0 == name).map(|pair| pair.1))
}

fn open(pairs: Pairs<'_>) -> Result<Stores, Error> {
    Stores::open(settings(pairs)?)
}

/// An end that trusts the certificates in `trusted`, and has `own`.
fn end(trusted: &str, own: Option<&Issued>, more: Pairs<'_>) -> Stores {
    let mut pairs = vec![("ssl.ca.pem", trusted)];
    if let Some(Issued { certificate_pem, key_pem }) = own {
        pairs.extend([("ssl.key.pem", &**key_pem), ("ssl.certificate.pem", certificate_pem)]);
    }
    open(&[&pairs, more].concat()).unwrap()
}

/// Writes a file, and gives its path.
fn save(directory: &TempDir, name: &str, contents: impl AsRef<[u8]>) -> String {
    let path = directory.path().join(name);
    std::fs::write(&path, contents).unwrap();
    path.display().to_string()
}

/// A server's socket and its client's.
async fn sockets() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    (listener.accept().await.unwrap().0, client)
}

/// What a handshake comes to at each end, when the client takes the server for `host`.
async fn meet(
    server: &Stores,
    client: &Stores,
    host: &str,
) -> (Result<Accepted, HandshakeError>, io::Result<Stream>) {
    let (acceptor, connector, sockets) =
        (server.acceptor().unwrap(), client.connector(), sockets().await);
    tokio::join!(acceptor.accept(sockets.0), connector.connect(host, sockets.1))
}

/// Whom the server takes the client for, or why it does not accept it.
async fn user(server: &Stores, client: &Stores) -> Result<Option<String>, String> {
    let (accepted, _) = meet(server, client, "localhost").await;
    accepted.map(|accepted| accepted.user).map_err(|error| error.to_string())
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T, impl ToString>, message: &str) {
    let Err(error) = outcome.map_err(|error| error.to_string()) else {
        panic!("it should fail with {message:?}");
    };
    assert!(error.contains(message), "expected {message:?} in {error:?}");
}

#[test]
fn settings_that_leave_doubt_or_promise_too_much_are_refused() {
    let authority = Authority::new("Shop").pem();
    let cases: [(Pairs<'_>, _); 9] = [
        (&[("ssl.client.auth", "true")], "one of none, requested, required"),
        (&[("ssl.client.auth", "required")], "with no trust store"),
        (&[("ssl.keystore.type", "PKCS11")], "one of JKS, PKCS12, PEM"),
        (&[("ssl.ca.location", "a"), ("ssl.truststore.location", "b")], "are both set"),
        (&[("ssl.ca.location", &authority)], "must name a file"),
        (&[("ssl.certificate.location", "a")], "but not its key"),
        (&[("ssl.crl.location", "a")], "revocation lists are not checked"),
        (&[("ssl.enabled.protocols", "TLSv1,TLSv1.1")], "must have TLSv1.2 or TLSv1.3"),
        (&[("ssl.cipher.suites", "TLS_RSA_WITH_AES_128_CBC_SHA")], "must have one of"),
    ];
    for (pairs, message) in cases {
        assert_fails(open(pairs), message);
    }
    assert_fails(end(&authority, None, &[]).acceptor(), "it has no certificate");
}

#[tokio::test]
async fn the_ends_need_a_protocol_and_a_suite_in_common() {
    let authority = Authority::new("Shop");
    let (trusted, node) = (authority.pem(), authority.issue("CN=node"));
    let offered = "TLS_RSA_WITH_RC4_128_MD5, TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384";
    let server = end(&trusted, Some(&node), &[("ssl.cipher.suites", offered)]);
    let client = |name, value| end(&trusted, None, &[(name, value)]);
    let agreeing = client("ssl.cipher.suites", "ECDHE-ECDSA-AES256-GCM-SHA384");
    assert_eq!(user(&server, &agreeing).await, Ok(None));
    let other = client("ssl.cipher.suites", "ECDHE-ECDSA-AES128-GCM-SHA256");
    assert_fails(user(&server, &other).await, "compare ssl.cipher.suites");
    assert_fails(user(&server, &client("ssl.enabled.protocols", "TLSv1.3")).await, "in common");
}
