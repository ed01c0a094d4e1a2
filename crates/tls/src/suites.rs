//! Which protocols and cipher suites are offered.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::cipher_suite;
use rustls::version::{TLS12, TLS13};
use rustls::{SupportedCipherSuite, SupportedProtocolVersion};

use crate::Error;

/// Each suite with Java's name and OpenSSL's, the cheapest first.
#[rustfmt::skip]
static ALL: [(&SupportedCipherSuite, &str, &str); 9] = [
    (&cipher_suite::TLS13_AES_128_GCM_SHA256, "TLS_AES_128_GCM_SHA256", ""),
    (&cipher_suite::TLS13_AES_256_GCM_SHA384, "TLS_AES_256_GCM_SHA384", ""),
    (&cipher_suite::TLS13_CHACHA20_POLY1305_SHA256, "TLS_CHACHA20_POLY1305_SHA256", ""),
    (&cipher_suite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
        "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "ECDHE-ECDSA-AES128-GCM-SHA256"),
    (&cipher_suite::TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
        "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "ECDHE-RSA-AES128-GCM-SHA256"),
    (&cipher_suite::TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
        "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", "ECDHE-ECDSA-AES256-GCM-SHA384"),
    (&cipher_suite::TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
        "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", "ECDHE-RSA-AES256-GCM-SHA384"),
    (&cipher_suite::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
        "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256", "ECDHE-ECDSA-CHACHA20-POLY1305"),
    (&cipher_suite::TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
        "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256", "ECDHE-RSA-CHACHA20-POLY1305"),
];

/// At least one suite, in order of preference. A protocol is on if one of its suites is.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Suites(Vec<SupportedCipherSuite>);

impl Suites {
    /// From `ssl.enabled.protocols` and `ssl.cipher.suites`. What they list and Klamm lacks is
    /// passed over, since offering less is safe.
    pub(crate) fn choose(protocols: Option<&str>, suites: Option<&str>) -> Result<Suites, Error> {
        let is_enabled = |suite: &SupportedCipherSuite| {
            let name = if suite.tls13().is_some() { "TLSv1.3" } else { "TLSv1.2" };
            protocols.is_none_or(|list| items(list).any(|it| it.eq_ignore_ascii_case(name)))
        };
        let enabled: Vec<_> = ALL.iter().filter(|(suite, ..)| is_enabled(suite)).collect();
        if enabled.is_empty() {
            return Err("ssl.enabled.protocols must have TLSv1.2 or TLSv1.3".into());
        }
        let Some(list) = suites else {
            return Ok(Suites(enabled.iter().map(|&&(suite, ..)| *suite).collect()));
        };
        let mut chosen = Vec::new();
        for name in items(list).map(str::to_ascii_uppercase) {
            let named = enabled.iter().find(|(_, java, openssl)| name == *java || name == *openssl);
            chosen.extend(named.map(|&&(suite, ..)| *suite).filter(|it| !chosen.contains(it)));
        }
        if chosen.is_empty() {
            let names: Vec<_> = enabled.iter().map(|(_, java, _)| *java).collect();
            return Err(format!("ssl.cipher.suites must have one of {}", names.join(", ")).into());
        }
        // OpenSSL's lists are about TLS 1.2 alone.
        if !list.contains('_') {
            let suites = enabled.iter().map(|&&(suite, ..)| *suite);
            chosen.splice(..0, suites.filter(|suite| suite.tls13().is_some()));
        }
        Ok(Suites(chosen))
    }

    pub(crate) fn provider(&self) -> Arc<CryptoProvider> {
        Arc::new(CryptoProvider { cipher_suites: self.0.clone(), ..all_of_ring() })
    }

    pub(crate) fn protocols(&self) -> Vec<&'static SupportedProtocolVersion> {
        let has_suite = |protocol: &&_| self.0.iter().any(|suite| suite.version() == *protocol);
        [&TLS13, &TLS12].into_iter().filter(has_suite).collect()
    }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but is the faster at AES")]
pub(crate) fn all_of_ring() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ':', ' ']).filter(|item| !item.is_empty())
}
