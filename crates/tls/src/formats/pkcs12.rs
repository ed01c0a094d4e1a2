//! PKCS#12, as `keytool` and `openssl pkcs12` write it.

use p12_keystore::Pkcs12Archive;
use p12_keystore::error::Error;
use rustls::pki_types::PrivateKeyDer;
use x509_cert::der::asn1::{AnyRef, ObjectIdentifier};
use x509_cert::der::{self, Encode, Tag, TagNumber};

use super::{Entries, Use};

pub(super) fn read(bytes: &[u8], purpose: Use<'_>) -> Result<Entries, String> {
    let password = purpose.password().0.unwrap_or_default();
    let archive = Pkcs12Archive::from_pkcs12(bytes, password).map_err(|error| match error {
        Error::MacError(_) => purpose.wrong_password(),
        Error::Pkcs5Error(_) | Error::UnpadError => {
            format!("{}, or its key has a password of its own", purpose.wrong_password())
        }
        Error::UnsupportedEncryptionScheme | Error::UnsupportedMacAlgorithm => {
            "its cipher is not supported; write it again with a current keytool or openssl".into()
        }
        _ => "it is not a PEM, PKCS#12 or JKS store, or is damaged".into(),
    })?;
    let Pkcs12Archive { mut keys, mut certs, .. } = archive;
    if let Use::Trust { .. } = purpose {
        // Java trusts a key's own certificate, and not those above it.
        certs.retain(|bag| keys.is_empty() || bag.trusted || bag.local_key_id.is_some());
        keys.clear();
    }
    Ok(Entries {
        keys: keys
            .iter()
            .map(|bag| PrivateKeyDer::Pkcs8(bag.key.as_der().to_vec().into()))
            .collect(),
        certificates: certs.iter().map(|bag| bag.cert.as_der().to_vec()).collect(),
    })
}

/// Opens a PKCS#8 key under one of PKCS#12's ciphers, as `openssl pkcs8 -v1 PBE-SHA1-3DES` makes
/// for Java. The library has those ciphers only for whole stores, so the key is put in one.
pub(super) fn decrypt_key(encrypted: &[u8], password: &str) -> Option<Vec<u8>> {
    let archive = Pkcs12Archive::from_pkcs12(&store_of(encrypted).ok()?, password).ok()?;
    Some(archive.keys.first()?.key.as_der().to_vec())
}

fn store_of(encrypted_key: &[u8]) -> der::Result<Vec<u8>> {
    const DATA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.7.1");
    const KEY_BAG: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.12.10.1.2");
    const CONTENT: Tag = Tag::ContextSpecific { constructed: true, number: TagNumber(0) };
    const VERSION: u8 = 3;
    let wrap = |tag, inner: &[u8]| AnyRef::new(tag, inner)?.to_der();
    let typed = |kind: ObjectIdentifier, content: &[u8]| {
        wrap(Tag::Sequence, &[kind.to_der()?, wrap(CONTENT, content)?].concat())
    };
    let list_of = |only: &[u8]| typed(DATA, &wrap(Tag::OctetString, &wrap(Tag::Sequence, only)?)?);
    let safes = list_of(&list_of(&typed(KEY_BAG, encrypted_key)?)?)?;
    wrap(Tag::Sequence, &[VERSION.to_der()?, safes].concat())
}
