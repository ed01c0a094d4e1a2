//! Certificates of version 1, which webpki refuses. `openssl x509 -req` makes them before OpenSSL
//! 3.2 unless it is given extensions, and most recipes for Kafka give it none.
//!
//! Such a certificate claims nothing but its subject. An authority above it that has a constraint
//! which is not checked here vouches for nobody.

use rustls::CertificateError;
use rustls::pki_types::{CertificateDer, UnixTime};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints};

use super::is_authority;
use super::signature::has_signed;
use crate::certificate::Certificate;

/// Bounds the signatures that a stranger can have checked.
const CHAIN_MAX: usize = 5;

/// Whether one of `trusted` vouches for `certificate`, perhaps through some of `chain`.
pub(super) fn check(
    certificate: &Certificate,
    chain: &[CertificateDer<'_>],
    trusted: &[Certificate],
    now: UnixTime,
) -> Result<(), CertificateError> {
    let chain: Vec<_> =
        chain.iter().take(CHAIN_MAX).flat_map(|it| Certificate::parse(it)).collect();
    let mut last = certificate;
    for authorities_below in 0..=chain.len() {
        if trusted.iter().any(|root| has_issued(root, last)) {
            return Ok(());
        }
        let is_next =
            |it: &&Certificate| may_pass_on(it, authorities_below) && has_issued(it, last);
        last = chain.iter().find(is_next).ok_or(CertificateError::UnknownIssuer)?;
        last.check_dates(now)?;
    }
    Err(CertificateError::UnknownIssuer)
}

fn has_issued(issuer: &Certificate, certificate: &Certificate) -> bool {
    issuer.fields().subject() == certificate.fields().issuer()
        && is_authority(issuer)
        && !issuer.has_extension::<NameConstraints>()
        && has_signed(issuer, certificate)
}

/// Whether `authority`, which is not in the trust store, may stand at this height in a chain.
fn may_pass_on(authority: &Certificate, authorities_below: usize) -> bool {
    let Ok(Some((_, limits))) = authority.fields().get_extension::<BasicConstraints>() else {
        return false;
    };
    let mut extensions = authority.fields().extensions().into_iter().flatten();
    limits.path_len_constraint.is_none_or(|most| authorities_below <= most.into())
        && !authority.has_extension::<ExtendedKeyUsage>()
        && extensions
            .all(|it| !it.critical || [BasicConstraints::OID, KeyUsage::OID].contains(&it.extn_id))
}
