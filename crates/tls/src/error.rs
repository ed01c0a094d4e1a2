//! What can go wrong, in words that say what to try.

use std::io;

use rustls::pki_types::UnixTime;
use rustls::{AlertDescription, CertificateError, PeerIncompatible};
use x509_cert::der::DateTime;

/// Why settings cannot be used, or TLS failed on a connection. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl Error {
    /// The failure of TLS that `error` carries, if it is one. Trying again will not cure it.
    pub fn within(error: &io::Error) -> Option<&Error> {
        error.get_ref()?.downcast_ref()
    }
}

impl From<String> for Error {
    fn from(message: String) -> Error {
        Error(message)
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Error {
        Error(message.into())
    }
}

pub(crate) fn io_error(error: &rustls::Error) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, Error(describe(error)))
}

/// Says what happened, of the other end as "it".
pub(crate) fn describe(error: &rustls::Error) -> String {
    use PeerIncompatible::{NoCipherSuitesInCommon, NoKxGroupsInCommon};
    match error {
        rustls::Error::InvalidCertificate(flaw) => {
            format!("its certificate {}", describe_flaw(flaw))
        }
        rustls::Error::NoCertificatesPresented => {
            "it sent no certificate, and ssl.client.auth requires one; its key store may be \
             missing, or from an authority that is not in this listener's trust store"
                .into()
        }
        rustls::Error::AlertReceived(alert) => describe_alert(*alert),
        rustls::Error::PeerIncompatible(NoCipherSuitesInCommon | NoKxGroupsInCommon) => {
            "it has no cipher suite in common with this end; compare ssl.cipher.suites on both"
                .into()
        }
        rustls::Error::PeerIncompatible(cause) => format!(
            "it has no way of TLS in common with this end ({cause:?}); compare \
             ssl.enabled.protocols on both"
        ),
        rustls::Error::InvalidMessage(_) => {
            "what it sent is not TLS; check that both ends have the same security protocol".into()
        }
        other => format!("TLS failed: {other}"),
    }
}

/// Completes "the certificate ...".
pub(crate) fn describe_flaw(flaw: &CertificateError) -> String {
    match flaw {
        CertificateError::ExpiredContext { not_after, .. } => {
            format!("expired on {}; renew it", date(*not_after))
        }
        CertificateError::NotValidYetContext { not_before, .. } => {
            format!("is not valid until {}; check the clocks", date(*not_before))
        }
        // The second is how an authority shows that has only the name of a trusted one.
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "is not from a trusted authority; add that to the trust store \
             (ssl.truststore.location, or librdkafka's ssl.ca.location)"
                .into()
        }
        CertificateError::NotValidForNameContext { expected, presented } => format!(
            "is for {}, not for {:?}; connect by one of its names, or have it issued for this one",
            presented.join(", "),
            expected.to_str(),
        ),
        CertificateError::InvalidPurpose | CertificateError::InvalidPurposeContext { .. } => {
            "has an extended key usage that leaves out this use; a client needs clientAuth, a \
             listener serverAuth, and a node of a cluster both"
                .into()
        }
        CertificateError::UnsupportedSignatureAlgorithmContext { .. }
        | CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            "is signed in a way that is not accepted; use SHA-256 or longer, with RSA of 2048 bits \
             or more, ECDSA on P-256 or P-384, or Ed25519"
                .into()
        }
        other => format!("is not valid: {other}"),
    }
}

fn describe_alert(alert: AlertDescription) -> String {
    use AlertDescription::{
        AccessDenied, BadCertificate, CertificateExpired, CertificateRequired, CertificateUnknown,
        DecryptError, HandshakeFailure, InsufficientSecurity, ProtocolVersion, UnknownCA,
        UnsupportedCertificate,
    };
    let meaning = match alert {
        CertificateRequired => {
            "it requires a client certificate that it trusts; set ssl.keystore.location, or \
             librdkafka's ssl.certificate.location and ssl.key.location"
        }
        CertificateExpired => "it says that this end's certificate has expired; renew it",
        AccessDenied
        | BadCertificate
        | CertificateUnknown
        | DecryptError
        | UnknownCA
        | UnsupportedCertificate => {
            "it does not accept this end's certificate; check that there is one, its dates and \
             names, and that the other end's trust store has its authority"
        }
        HandshakeFailure | InsufficientSecurity | ProtocolVersion => {
            "it refused the handshake; compare ssl.enabled.protocols and ssl.cipher.suites on \
             both ends, and see whether it wants a client certificate"
        }
        _ => "it ended TLS with an error; its log may say why",
    };
    format!("{meaning} (TLS alert {alert:?})")
}

pub(crate) fn date(time: UnixTime) -> String {
    let since_1970 = std::time::Duration::from_secs(time.as_secs());
    DateTime::from_unix_duration(since_1970).map_or("an unknown day".into(), |it| it.to_string())
}
