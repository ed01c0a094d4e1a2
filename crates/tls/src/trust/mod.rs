//! Whose certificates are believed.
//!
//! Chains are checked by webpki, which is made for the web. Java also takes three things that
//! Kafka's clusters are full of, so they are taken here: a certificate that is itself in the trust
//! store, one of version 1, and a host that is named only by the common name.

mod signature;
mod verifiers;
mod version_1;

use std::sync::Arc;

use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{CertificateError, DistinguishedName, RootCertStore};
use x509_cert::der::Encode;
use x509_cert::ext::pkix::{BasicConstraints, KeyUsage, NameConstraints};

pub(crate) use verifiers::{ClientVerifier, ServerVerifier};

use crate::certificate::Certificate;
use crate::formats::{self, Use};
use crate::{Error, Settings};

/// A request for a certificate has room for only so many names, and with none any may be sent.
const HINT_BYTES_MAX: usize = 16 << 10;

#[derive(Debug)]
pub(crate) struct Trust {
    /// Each is believed as it stands.
    pub(crate) certificates: Vec<Certificate>,
    /// Those of them that may vouch for others.
    authorities: Arc<RootCertStore>,
    /// `None` if there is no authority.
    for_clients: Option<Arc<dyn ClientCertVerifier>>,
    /// The issuers that a client is told to choose its certificate by.
    hints: Vec<DistinguishedName>,
}

/// What the holder of a certificate is to this end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Server,
    Client,
}

impl Trust {
    pub(crate) fn load(settings: &Settings) -> Result<Trust, Error> {
        let Some(source) = &settings.trust else {
            let system = rustls_native_certs::load_native_certs().certs;
            return Ok(Trust::of(system.iter().flat_map(|der| Certificate::parse(der)).collect()));
        };
        let purpose = Use::Trust { password: settings.trust_password.as_deref() };
        match formats::read(source, purpose)?.1 {
            none if none.is_empty() => {
                Err(format!("cannot use {source}: it has no certificate").into())
            }
            certificates => Ok(Trust::of(certificates)),
        }
    }

    fn of(certificates: Vec<Certificate>) -> Trust {
        let (mut authorities, mut hints) = (RootCertStore::empty(), Vec::new());
        for certificate in &certificates {
            let fields = certificate.fields();
            let is_added =
                is_authority(certificate) && authorities.add(certificate.der.clone()).is_ok();
            hints.extend(if is_added { fields.subject() } else { fields.issuer() }.to_der());
        }
        if hints.iter().map(Vec::len).sum::<usize>() > HINT_BYTES_MAX {
            hints.clear();
        }
        let (authorities, provider) = (Arc::new(authorities), signature::PROVIDER.clone());
        let for_clients =
            WebPkiClientVerifier::builder_with_provider(authorities.clone(), provider);
        let hints = hints.into_iter().map(Into::into).collect();
        Trust { certificates, authorities, for_clients: for_clients.build().ok(), hints }
    }

    /// Whether `certificate` is in date and vouched for, perhaps through some of `chain`.
    pub(crate) fn check(
        &self,
        role: Role,
        certificate: &Certificate,
        chain: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), rustls::Error> {
        certificate.check_dates(now)?;
        if self.certificates.iter().any(|trusted| trusted.der == certificate.der) {
            return Ok(());
        }
        if certificate.is_version_1() {
            return Ok(version_1::check(certificate, chain, &self.certificates, now)?);
        }
        let checked = match (role, &self.for_clients) {
            (_, None) => Err(CertificateError::UnknownIssuer.into()),
            (Role::Client, Some(verifier)) => {
                verifier.verify_client_cert(&certificate.der, chain, now).map(drop)
            }
            (Role::Server, _) => {
                let parsed = ParsedCertificate::try_from(&certificate.der)?;
                let all = signature::ALGORITHMS.all;
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &self.authorities,
                    chain,
                    now,
                    all,
                )
            }
        };
        // Whatever else webpki finds wrong with one that signed itself, this is what to put right.
        let is_self_issued = certificate.fields().subject() == certificate.fields().issuer();
        checked
            .map_err(|it| if is_self_issued { CertificateError::UnknownIssuer.into() } else { it })
    }

    /// Whether `certificate`, which has passed [`Trust::check`], is for `host`.
    fn check_host(
        &self,
        certificate: &Certificate,
        chain: &[CertificateDer<'_>],
        host: &ServerName<'_>,
    ) -> Result<(), CertificateError> {
        let (mut names, addresses) = certificate.hosts();
        // webpki has held the alternative names to the authorities' constraints, but not this one.
        if names.is_empty() {
            let chain: Vec<_> = chain.iter().flat_map(|der| Certificate::parse(der)).collect();
            let mut above = chain.iter().chain(&self.certificates);
            let is_constrained = above.any(Certificate::has_extension::<NameConstraints>);
            names.extend(certificate.common_name().filter(|_| !is_constrained));
        }
        let is_for_host = match host {
            ServerName::DnsName(host) => names.iter().any(|name| covers(name, host.as_ref())),
            ServerName::IpAddress(address) => addresses.contains(&(*address).into()),
            _ => false,
        };
        if is_for_host {
            return Ok(());
        }
        let names = names.iter().map(|name| format!("the name {name:?}"));
        let addresses = addresses.iter().map(|address| format!("the address {address}"));
        let mut presented: Vec<_> = names.chain(addresses).collect();
        if presented.is_empty() {
            presented.push("no host".into());
        }
        Err(CertificateError::NotValidForNameContext { expected: host.to_owned(), presented })
    }
}

/// A client's own certificate in the trust store must not let it make certificates for others.
fn is_authority(certificate: &Certificate) -> bool {
    let fields = certificate.fields();
    if certificate.is_version_1() {
        return fields.subject() == fields.issuer();
    }
    let may_sign = |usage: Option<(bool, KeyUsage)>| usage.is_none_or(|(_, it)| it.key_cert_sign());
    matches!(fields.get_extension(), Ok(Some((_, BasicConstraints { ca: true, .. }))))
        && fields.get_extension().is_ok_and(may_sign)
}

/// A star stands for exactly one label, the first.
fn covers(name: &str, host: &str) -> bool {
    let host = host.strip_suffix('.').unwrap_or(host);
    match (name.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, parent))) => domain.eq_ignore_ascii_case(parent),
        _ => name.eq_ignore_ascii_case(host),
    }
}
