//! Key and trust stores, made by `keytool` and `openssl` as operators make them.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::probes::Client;
use crate::{process, project_root, toolchain};

/// These two are in `suites/stores.sh` too.
const PASSWORD: &str = "store-secret";
const KEY_PASSWORD: &str = "key-secret";

/// One of the files that `suites/stores.sh` describes.
#[derive(Clone, Copy)]
pub(super) struct Store(pub(super) &'static str);

pub(super) struct Stores(TempDir);

pub(super) type Properties = Vec<(&'static str, String)>;

impl Stores {
    pub(super) fn make() -> Result<Self> {
        let directory = toolchain::scratch_directory()?;
        let mut script = Command::new("bash");
        script.arg(project_root().join("suites/stores.sh")).current_dir(directory.path());
        process::output(&mut script)
            .context("cannot make stores, which takes keytool and openssl")?;
        Ok(Self(directory))
    }

    pub(super) fn path(&self, Store(file): Store) -> PathBuf {
        self.0.path().join(file)
    }

    /// What makes `client`, or as Java a broker, trust what is in `store`.
    pub(super) fn trusting(&self, client: Client, store: Store) -> Properties {
        let path = self.path(store);
        if client != Client::Java {
            return vec![("ssl.ca.location", text(&path.with_extension("pem")))];
        }
        let mut properties = vec![
            ("ssl.truststore.location", text(&path)),
            ("ssl.truststore.type", kind(store).into()),
        ];
        if kind(store) != "PEM" {
            properties.push(("ssl.truststore.password", PASSWORD.into()));
        }
        properties
    }

    /// What gives `client`, or as Java a broker, the key in `store`. One that cannot read that
    /// format gets the same key in one that it can.
    pub(super) fn holding(&self, client: Client, store: Store) -> Properties {
        let path = self.path(store);
        let location = ("ssl.keystore.location", text(&path));
        let typed = ("ssl.keystore.type", kind(store).into());
        let password = ("ssl.keystore.password", PASSWORD.into());
        let key_password = ("ssl.key.password", KEY_PASSWORD.into());
        match (client, kind(store)) {
            (Client::Java, "JKS") => vec![location, typed, password, key_password],
            (Client::Java, "PEM") => vec![location, typed, key_password],
            (Client::Java, _) => vec![location, typed, password],
            (Client::Librdkafka, "PKCS12") => vec![location, password],
            _ => vec![
                ("ssl.key.location", text(&path.with_extension("key"))),
                ("ssl.certificate.location", text(&path.with_extension("crt"))),
            ],
        }
    }
}

fn kind(Store(file): Store) -> &'static str {
    match file.rsplit('.').next() {
        Some("jks") => "JKS",
        Some("p12") => "PKCS12",
        _ => "PEM",
    }
}

fn text(path: &Path) -> String {
    path.display().to_string()
}
