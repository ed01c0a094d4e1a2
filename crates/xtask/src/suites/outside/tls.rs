//! The listener and the certificates that librdkafka's test of TLS expects.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::node::{Broker, Node};
use crate::{process, toolchain};

/// The test takes this or `required`, under which it expects the very alert that Java sends to a
/// client with no certificate, and not the one that TLS 1.3 has for that.
const CLIENT_AUTH: &str = "requested";

/// One key serves the node and the client. Each file is named after the variable that points to it.
const SCRIPT: &str = "
    new='openssl req -x509 -newkey rsa:2048 -nodes -days 36500'
    $new -subj /CN=Authority -keyout ca_key -out all_cas_pem
    $new -subj /CN=localhost -keyout priv_pem -out pub_pem -CA all_cas_pem -CAkey ca_key \
        -addext basicConstraints=CA:false -addext subjectAltName=DNS:localhost,IP:127.0.0.1
    openssl x509 -outform DER -in all_cas_pem -out ca_der
    openssl x509 -outform DER -in pub_pem -out pub_der
    openssl pkey -outform DER -in priv_pem -out priv_der
    openssl pkcs12 -export -inkey priv_pem -in pub_pem -certfile all_cas_pem \
        -passout pass:secret -out pkcs";
const FILES: [&str; 7] =
    ["all_cas_pem", "ca_der", "pkcs", "priv_der", "priv_pem", "pub_der", "pub_pem"];
const PASSWORD: &str = "secret";

fn stores() -> Result<PathBuf> {
    toolchain::cached("librdkafka-stores", |directory| {
        process::output(Command::new("sh").args(["-ec", SCRIPT]).current_dir(directory)).map(drop)
    })
}

/// A node whose one listener is TLS.
pub(super) fn node(broker: &Broker) -> Result<Node> {
    let stores = stores()?.display().to_string();
    let settings = [
        "listener.security.protocol.map=PLAINTEXT:SSL,CONTROLLER:PLAINTEXT".into(),
        "ssl.keystore.type=PKCS12".into(),
        format!("ssl.keystore.location={stores}/pkcs"),
        format!("ssl.keystore.password={PASSWORD}"),
        "ssl.truststore.type=PEM".into(),
        format!("ssl.truststore.location={stores}/all_cas_pem"),
        format!("ssl.client.auth={CLIENT_AUTH}"),
    ];
    Node::new(broker, &settings.each_ref().map(String::as_str))
}

/// The lines of `test.conf` with which the test connects.
pub(super) fn properties() -> Result<String> {
    Ok(format!(
        "security.protocol=ssl\nssl.ca.location={0}/all_cas_pem\nssl.key.location={0}/priv_pem\n\
         ssl.certificate.location={0}/pub_pem\nssl.key.password={PASSWORD}\n",
        stores()?.display()
    ))
}

/// Tells the test where each form of the certificates is.
pub(super) fn set_environment(runner: &mut Command) -> Result<()> {
    let stores = stores()?;
    runner.envs(FILES.map(|file| (format!("SSL_{file}"), stores.join(file))));
    runner.env("SSL_password", PASSWORD).env("SSL_client_auth", CLIENT_AUTH);
    Ok(())
}
