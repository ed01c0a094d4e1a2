//! An identity provider: its key on a loopback port, and tokens that `openssl` signs.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::time::SystemTime;
use std::{fs, thread};

use anyhow::{Context, Result};
use base64::prelude::*;
use serde_json::{Value, json};

use super::stores::{Store, Stores};
use crate::process;

const ISSUER: &str = "https://id.shop.example";
const AUDIENCE: &str = "kafka";
const KEY_ID: &str = "first";

#[derive(Clone, Copy)]
pub(super) enum Signer {
    Provider,
    /// Has a key of its own, and claims the provider's.
    Stranger,
    Nobody,
}

/// It serves until this program ends.
pub(super) struct Provider {
    url: String,
    key: PathBuf,
    strangers_key: PathBuf,
}

impl Provider {
    pub(super) fn start(stores: &Stores) -> Result<Self> {
        let [key, strangers_key] =
            ["provider.key", "stranger.key"].map(|it| stores.path(Store(it)));
        let mut openssl = Command::new("openssl");
        let printed =
            process::output(openssl.args(["rsa", "-noout", "-modulus", "-in"]).arg(&key))?;
        let digits = printed.trim_ascii().strip_prefix(b"Modulus=").context("no modulus")?;
        let byte = |pair| Ok(u8::from_str_radix(str::from_utf8(pair)?, 16)?);
        let modulus = encode(digits.chunks(2).map(byte).collect::<Result<Vec<_>>>()?);
        let keys = json!({"keys": [{"kty": "RSA", "kid": KEY_ID, "n": modulus, "e": "AQAB"}]});

        let listener = TcpListener::bind("127.0.0.1:0")?;
        let url = format!("http://{}/keys", listener.local_addr()?);
        thread::spawn(move || listener.incoming().flatten().for_each(|it| _ = answer(&it, &keys)));
        Ok(Self { url, key, strangers_key })
    }

    /// What makes a node take its tokens.
    pub(super) fn settings(&self) -> [String; 3] {
        [
            format!("sasl.oauthbearer.jwks.endpoint.url={}", self.url),
            format!("sasl.oauthbearer.expected.issuer={ISSUER}"),
            format!("sasl.oauthbearer.expected.audience={AUDIENCE}"),
        ]
    }

    /// A token with sound claims for `user`, but for `changes`.
    pub(super) fn token(&self, user: &str, signer: Signer, changes: &Value) -> Result<String> {
        let (issued, expiry) = (seconds_from_now(-3600), seconds_from_now(3600));
        let mut claims =
            json!({"sub": user, "iss": ISSUER, "aud": AUDIENCE, "iat": issued, "exp": expiry});
        for (name, value) in changes.as_object().context("claims are an object")? {
            claims[name] = value.clone();
        }
        let (algorithm, key) = match signer {
            Signer::Provider => ("RS256", Some(&self.key)),
            Signer::Stranger => ("RS256", Some(&self.strangers_key)),
            Signer::Nobody => ("none", None),
        };
        let header = json!({"alg": algorithm, "kid": KEY_ID});
        let signed = [header, claims].map(|part| encode(part.to_string())).join(".");
        let Some(key) = key else { return Ok(signed + ".") };
        let file = key.with_extension("signed");
        fs::write(&file, &signed)?;
        let mut openssl = Command::new("openssl");
        let signature = process::output(openssl.args(["sha256", "-sign"]).args([key, &file]))?;
        Ok(format!("{signed}.{}", encode(signature)))
    }
}

/// A time as tokens give it.
pub(super) fn seconds_from_now(seconds: i64) -> u64 {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    now.as_secs().saturating_add_signed(seconds)
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

fn answer(mut socket: &TcpStream, keys: &Value) -> io::Result<()> {
    BufReader::new(socket).lines().map_while(Result::ok).find(String::is_empty);
    let body = keys.to_string();
    write!(socket, "HTTP/1.0 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}
