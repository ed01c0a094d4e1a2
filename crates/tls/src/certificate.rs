//! What is read from an X.509 certificate.

use std::fmt::Write;
use std::net::IpAddr;

use rustls::CertificateError;
use rustls::pki_types::{CertificateDer, UnixTime};
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::{Decode, Encode, Tag, Tagged};
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::name::Name;
use x509_cert::{TbsCertificate, Version};

const COMMON_NAME: &str = "2.5.4.3";

/// The attributes that RFC 2253 has words for. Java prints any other as numbers.
const KEYWORDS: [(&str, &str); 9] = [
    (COMMON_NAME, "CN"),
    ("2.5.4.6", "C"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.9", "STREET"),
    ("2.5.4.10", "O"),
    ("2.5.4.11", "OU"),
    ("0.9.2342.19200300.100.1.1", "UID"),
    ("0.9.2342.19200300.100.1.25", "DC"),
];

/// A certificate that is well formed. Nothing about it has been checked.
#[derive(Clone, Debug)]
pub(crate) struct Certificate {
    pub(crate) der: CertificateDer<'static>,
    pub(crate) parsed: x509_cert::Certificate,
}

impl Certificate {
    pub(crate) fn parse(der: &[u8]) -> Result<Certificate, CertificateError> {
        let parsed = Decode::from_der(der).map_err(|_| CertificateError::BadEncoding)?;
        Ok(Certificate { der: der.to_vec().into(), parsed })
    }

    pub(crate) fn fields(&self) -> &TbsCertificate {
        self.parsed.tbs_certificate()
    }

    pub(crate) fn subject(&self) -> String {
        as_java_prints(self.fields().subject())
    }

    pub(crate) fn issuer(&self) -> String {
        as_java_prints(self.fields().issuer())
    }

    /// Whether it is of the first version, which has no extensions.
    pub(crate) fn is_version_1(&self) -> bool {
        self.fields().version() == Version::V1 && self.fields().extensions().is_none()
    }

    pub(crate) fn has_extension<T: AssociatedOid>(&self) -> bool {
        self.fields().extensions().into_iter().flatten().any(|it| it.extn_id == T::OID)
    }

    pub(crate) fn not_after(&self) -> UnixTime {
        UnixTime::since_unix_epoch(self.fields().validity().not_after.to_unix_duration())
    }

    pub(crate) fn check_dates(&self, time: UnixTime) -> Result<(), CertificateError> {
        let not_before = self.fields().validity().not_before.to_unix_duration();
        let (not_before, not_after) = (UnixTime::since_unix_epoch(not_before), self.not_after());
        if time < not_before {
            Err(CertificateError::NotValidYetContext { time, not_before })
        } else if time > not_after {
            Err(CertificateError::ExpiredContext { time, not_after })
        } else {
            Ok(())
        }
    }

    /// The names and the addresses among its subject alternative names.
    pub(crate) fn hosts(&self) -> (Vec<String>, Vec<IpAddr>) {
        let (mut names, mut addresses) = (Vec::new(), Vec::new());
        let extension = self.fields().get_extension::<SubjectAltName>().ok().flatten();
        for name in extension.into_iter().flat_map(|(_, names)| names.0) {
            match name {
                GeneralName::DnsName(name) => names.push(name.to_string()),
                GeneralName::IpAddress(bytes) => {
                    let v4 = <[u8; 4]>::try_from(bytes.as_bytes()).map(IpAddr::from);
                    let v6 = <[u8; 16]>::try_from(bytes.as_bytes()).map(IpAddr::from);
                    addresses.extend(v4.or(v6).ok());
                }
                _ => {}
            }
        }
        (names, addresses)
    }

    /// The most specific common name of its subject.
    pub(crate) fn common_name(&self) -> Option<String> {
        let attributes = self.fields().subject().iter();
        attributes.filter(|it| it.oid.to_string() == COMMON_NAME).last().and_then(text)
    }
}

/// The name as `X500Principal.getName` gives it, which is how ACLs made for Kafka spell it.
fn as_java_prints(name: &Name) -> String {
    let part = |part: &x509_cert::name::RelativeDistinguishedName| {
        part.iter().map(attribute).collect::<Vec<_>>().join("+")
    };
    let mut parts: Vec<_> = name.iter_rdn().map(part).collect();
    parts.reverse();
    parts.join(",")
}

fn attribute(attribute: &AttributeTypeAndValue) -> String {
    let oid = attribute.oid.to_string();
    let keyword = KEYWORDS.iter().find(|(known, _)| *known == oid).map(|&(_, keyword)| keyword);
    if let Some((keyword, text)) = keyword.zip(text(attribute)) {
        return format!("{keyword}={}", escape(&text));
    }
    let mut printed = format!("{}=#", keyword.unwrap_or(&oid));
    for byte in attribute.value.to_der().unwrap_or_default() {
        _ = write!(printed, "{byte:02x}");
    }
    printed
}

/// `None` unless the value is valid text, so that no two values print alike by accident.
fn text(attribute: &AttributeTypeAndValue) -> Option<String> {
    let bytes = attribute.value.value();
    match attribute.value.tag() {
        Tag::Utf8String | Tag::PrintableString | Tag::Ia5String => {
            String::from_utf8(bytes.to_vec()).ok()
        }
        Tag::TeletexString => Some(bytes.iter().copied().map(char::from).collect()),
        Tag::BmpString => {
            let (pairs, []) = bytes.as_chunks() else { return None };
            char::decode_utf16(pairs.iter().copied().map(u16::from_be_bytes))
                .collect::<Result<_, _>>()
                .ok()
        }
        _ => None,
    }
}

fn escape(text: &str) -> String {
    const BLANKS: [char; 2] = [' ', '\r'];
    let inner =
        text.len() - text.trim_start_matches(BLANKS).len()..text.trim_end_matches(BLANKS).len();
    let mut escaped = String::new();
    for (position, character) in text.char_indices() {
        if character == '\0' {
            escaped.push_str("\\00");
            continue;
        }
        if ",=+<>#;\"\\".contains(character) || !inner.contains(&position) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
