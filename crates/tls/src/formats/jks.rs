//! Java's own format.

use jks::KeyStore;
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA1_OUTPUT_LEN};
use rustls::pki_types::PrivateKeyDer;

use super::{Entries, Use};

pub(super) fn read(bytes: &[u8], purpose: Use<'_>) -> Result<Entries, String> {
    // As in Java, a trust store opens with no password, and is then not checked.
    let password = match (purpose, purpose.password()) {
        (Use::Trust { .. }, (None, _)) => "",
        (_, (Some(password), _)) if is_intact(bytes, password) => password,
        _ => return Err(purpose.wrong_password()),
    };
    let mut store = KeyStore::new();
    match store.load(bytes, password.as_bytes()) {
        Ok(()) | Err(jks::KeyStoreError::InvalidDigest) => {}
        Err(_) => return Err("it is a damaged JKS store".into()),
    }

    let (mut entries, mut aliases) = (Entries::default(), store.aliases());
    aliases.sort();
    for alias in &aliases {
        let trusted = store.get_trusted_certificate_entry(alias).map(|entry| entry.certificate);
        entries.certificates.extend(trusted.map(|certificate| certificate.content));
        let Ok(mut chain) = store.get_private_key_entry_certificate_chain(alias) else { continue };
        match purpose {
            Use::Keys { key_password, .. } => {
                let key_password = key_password.unwrap_or(password);
                let entry = store.get_private_key_entry(alias, key_password.as_bytes());
                let entry = entry.map_err(|_| "its key does not open: check ssl.key.password")?;
                entries.keys.push(PrivateKeyDer::Pkcs8(entry.private_key.into()));
            }
            // Java trusts a key's own certificate, and not those above it.
            Use::Trust { .. } => chain.truncate(1),
        }
        entries.certificates.extend(chain.into_iter().map(|certificate| certificate.content));
    }
    Ok(entries)
}

/// The library believes the lengths in a file, and checks this digest only afterwards.
fn is_intact(bytes: &[u8], password: &str) -> bool {
    let Some((body, stored)) = bytes.split_last_chunk::<SHA1_OUTPUT_LEN>() else { return false };
    let mut digest = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    password.encode_utf16().for_each(|unit| digest.update(&unit.to_be_bytes()));
    digest.update(b"Mighty Aphrodite");
    digest.update(body);
    digest.finish().as_ref() == stored
}
