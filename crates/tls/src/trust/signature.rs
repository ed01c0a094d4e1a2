//! Checks signatures by the key in a certificate of any version.

use std::sync::{Arc, LazyLock};

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::SignatureVerificationAlgorithm;
use rustls::{CertificateError, DigitallySignedStruct};
use x509_cert::der::asn1::AnyRef;
use x509_cert::der::{Decode, Encode};
use x509_cert::spki::AlgorithmIdentifierOwned;

use crate::certificate::Certificate;
use crate::suites::all_of_ring;

pub(super) static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(all_of_ring()));
pub(super) static ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> =
    LazyLock::new(|| PROVIDER.signature_verification_algorithms);

/// Whether `issuer`'s key signed `certificate`.
pub(super) fn has_signed(issuer: &Certificate, certificate: &Certificate) -> bool {
    let (fields, signature) = (certificate.fields(), certificate.parsed.signature().as_bytes());
    let algorithms = ALGORITHMS.all.iter().copied();
    let algorithms = algorithms.filter(|it| is(fields.signature(), &it.signature_alg_id()));
    match (fields.to_der(), signature) {
        (Ok(signed), Some(signature)) => is_by(issuer, algorithms, &signed, signature),
        _ => false,
    }
}

/// Checks the proof, in a TLS 1.2 handshake, that the other end has its certificate's key.
pub(super) fn check_tls12(
    message: &[u8],
    certificate: &[u8],
    signed: &DigitallySignedStruct,
) -> Result<HandshakeSignatureValid, rustls::Error> {
    let schemes = ALGORITHMS.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
    let algorithms = schemes.flat_map(|(_, algorithms)| algorithms.iter().copied());
    if is_by(&Certificate::parse(certificate)?, algorithms, message, signed.signature()) {
        Ok(HandshakeSignatureValid::assertion())
    } else {
        Err(CertificateError::BadSignature.into())
    }
}

/// The same in TLS 1.3.
pub(super) fn check_tls13(
    message: &[u8],
    certificate: &[u8],
    signed: &DigitallySignedStruct,
) -> Result<HandshakeSignatureValid, rustls::Error> {
    let key = Certificate::parse(certificate)?.fields().subject_public_key_info().to_der();
    let key = key.map_err(|_| CertificateError::BadEncoding)?;
    verify_tls13_signature_with_raw_key(message, &key.into(), signed, &ALGORITHMS)
}

fn is_by(
    signer: &Certificate,
    mut algorithms: impl Iterator<Item = &'static dyn SignatureVerificationAlgorithm>,
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = signer.fields().subject_public_key_info();
    let Some(key_bytes) = key.subject_public_key.as_bytes() else { return false };
    algorithms.any(|algorithm| {
        is(&key.algorithm, &algorithm.public_key_alg_id())
            && algorithm.verify_signature(key_bytes, message, signature).is_ok()
    })
}

/// rustls names an algorithm by the contents of its identifier.
fn is(identifier: &AlgorithmIdentifierOwned, contents: &[u8]) -> bool {
    let der = identifier.to_der().unwrap_or_default();
    AnyRef::from_der(&der).is_ok_and(|sequence| sequence.value() == contents)
}
