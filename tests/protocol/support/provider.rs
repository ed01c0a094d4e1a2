//! An identity provider on a free port, which publishes keys and gives tokens.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};

use base64::prelude::*;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::now;

/// It gives a token for `app` to the client of that name, whose secret is `app-secret`.
#[derive(Clone)]
pub(crate) struct Provider {
    pub(crate) url: String,
    state: Arc<Mutex<ProviderState>>,
}

pub(crate) struct ProviderState {
    /// The key's id is the number of rotations so far.
    key: (usize, KeyPair),
    pub(crate) is_down: bool,
    pub(crate) token_seconds: f64,
    pub(crate) key_requests: usize,
    pub(crate) token_requests: usize,
}

impl Provider {
    /// With a certificate and its key as PEM, it serves HTTPS.
    pub(crate) fn start(identity: Option<&str>) -> Provider {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if identity.is_some() { "https" } else { "http" };
        let state = ProviderState {
            key: (0, new_key()),
            is_down: false,
            token_seconds: 600.0,
            key_requests: 0,
            token_requests: 0,
        };
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let provider = Provider { url, state: Arc::new(Mutex::new(state)) };
        let (server, tls) = (provider.clone(), identity.map(server_config));
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                // A client may leave, or distrust the certificate.
                _ = match tls.clone().map(|config| ServerConnection::new(config).unwrap()) {
                    Some(connection) => server.answer(StreamOwned::new(connection, socket)),
                    None => server.answer(socket),
                };
            }
        });
        provider
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, ProviderState> {
        self.state.lock().unwrap()
    }

    /// A node's settings for its tokens, with no allowance for clocks.
    pub(crate) fn settings(&self) -> Vec<String> {
        let keys = format!("jwks.endpoint.url={}/keys", self.url);
        let settings =
            [&keys, "expected.issuer=test", "expected.audience=klamm", "clock.skew.seconds=0"];
        settings.map(|setting| format!("sasl.oauthbearer.{setting}")).into()
    }

    /// Replaces its key.
    pub(crate) fn rotate(&self) {
        let key = &mut self.state().key;
        *key = (key.0 + 1, new_key());
    }

    /// A sound token for `app`, but for `changes` to its claims.
    pub(crate) fn token(&self, changes: Value) -> String {
        let state = self.state();
        let expiry = now().0 as f64 / 1000.0 + state.token_seconds;
        let mut claims = json!({"sub": "app", "iss": "test", "aud": "klamm", "exp": expiry});
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let header = Header { kid: Some(state.key.0.to_string()), ..Header::new(Algorithm::ES256) };
        let key = EncodingKey::from_ec_der(&state.key.1.serialize_der());
        jsonwebtoken::encode(&header, &claims, &key).unwrap()
    }

    /// Its JWKS.
    pub(crate) fn keys(&self) -> Value {
        let (id, key) = &self.state().key;
        let (x, y) = key.public_key_raw()[1..].split_at(32);
        let [x, y] = [x, y].map(|half| BASE64_URL_SAFE_NO_PAD.encode(half));
        json!({"keys": [{"kty": "EC", "crv": "P-256", "kid": id.to_string(), "x": x, "y": y}]})
    }

    fn answer(&self, stream: impl Read + Write) -> std::io::Result<()> {
        let (mut stream, mut head) = (BufReader::new(stream), String::new());
        while stream.read_line(&mut head)? > "\r\n".len() {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut form = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut form)?;

        let is_app = head.contains(&format!("Basic {}", BASE64_STANDARD.encode("app:app-secret")));
        let is_down = self.state().is_down;
        let (status, body) = if is_down {
            (503, Value::Null)
        } else if head.starts_with("GET /keys ") {
            self.state().key_requests += 1;
            (200, self.keys())
        } else if is_app && form.starts_with(b"grant_type=client_credentials") {
            self.state().token_requests += 1;
            (200, json!({"access_token": self.token(json!({}))}))
        } else {
            (401, json!({"error": "invalid_client"}))
        };
        let body = body.to_string();
        let head =
            format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}", body.len());
        stream.get_mut().write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
        stream.get_mut().flush()
    }
}

fn new_key() -> KeyPair {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap()
}

fn server_config(pem: &str) -> Arc<ServerConfig> {
    let certificate = CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).unwrap();
    #[expect(
        deprecated,
        reason = "ring has no post-quantum algorithms, which a test does not need"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let config = ServerConfig::builder_with_provider(Arc::new(provider));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    Arc::new(config.with_single_cert(vec![certificate], key).unwrap())
}
