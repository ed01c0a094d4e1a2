//! Java's own format.

use jks::{KeyStore, KeyStoreOptions};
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
    let options = KeyStoreOptions { password_bytes: utf_16, ..KeyStoreOptions::default() };
    let mut store = KeyStore::with_options(options);
    match check_lengths(bytes).map(|()| store.load(bytes, password.as_bytes())) {
        Some(Ok(()) | Err(jks::KeyStoreError::InvalidDigest)) => {}
        _ => return Err("it is a damaged JKS store".into()),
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

/// The library's own check takes a password for Latin-1.
fn is_intact(bytes: &[u8], password: &str) -> bool {
    let Some((body, stored)) = bytes.split_last_chunk::<SHA1_OUTPUT_LEN>() else { return false };
    let mut digest = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    digest.update(&utf_16(password.as_bytes()));
    digest.update(b"Mighty Aphrodite");
    digest.update(body);
    digest.finish().as_ref() == stored
}

/// A password as Java hashes it.
fn utf_16(password: &[u8]) -> Vec<u8> {
    String::from_utf8_lossy(password).encode_utf16().flat_map(u16::to_be_bytes).collect()
}

/// `None` if a length runs past the end. The library reserves whatever memory a file claims, and a
/// damaged one can claim enough to end the process.
fn check_lengths(mut rest: &[u8]) -> Option<()> {
    const KEY_ENTRY: usize = 1;
    fn number(rest: &mut &[u8], width: usize) -> Option<usize> {
        Some(rest.split_off(..width)?.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
    }
    fn skip_field(rest: &mut &[u8], length_width: usize) -> Option<()> {
        let length = number(rest, length_width)?;
        rest.split_off(..length).map(drop)
    }
    let rest = &mut rest;
    let (_magic, version, entries) = (number(rest, 4)?, number(rest, 4)?, number(rest, 4)?);
    for _ in 0..entries {
        let (kind, _alias, _date) = (number(rest, 4)?, skip_field(rest, 2)?, rest.split_off(..8)?);
        let certificates =
            if kind == KEY_ENTRY { skip_field(rest, 4).and(number(rest, 4))? } else { 1 };
        for _ in 0..certificates {
            // The first version does not name a certificate's type.
            if version > 1 {
                skip_field(rest, 2)?;
            }
            skip_field(rest, 4)?;
        }
    }
    Some(())
}
