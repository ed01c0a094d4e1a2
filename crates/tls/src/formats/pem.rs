//! PEM, in which white space means nothing here: a properties file joins the lines of a value.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pkcs8::EncryptedPrivateKeyInfoRef;
use rustls::pki_types::PrivateKeyDer;

use super::{Entries, Use, pkcs12};

pub(super) fn read(bytes: &[u8], purpose: Use<'_>) -> Result<Entries, String> {
    // Without its zero bytes, ASCII that was saved as UTF-16 is ASCII again. A variable or a flag
    // is left with the two characters that a file would have turned into a line break.
    let text = String::from_utf8_lossy(bytes).replace('\0', "").replace("\\n", "\n");
    let mut sections = text.split("-----BEGIN ").skip(1).peekable();
    if sections.peek().is_none() {
        return Err("it is not a PEM, PKCS#12 or JKS store".into());
    }
    let mut entries = Entries::default();
    for section in sections {
        let (label, body) = section
            .split_once("-----")
            .and_then(|(label, rest)| Some((label, rest.split_once("-----END ")?.0)))
            .ok_or("it is cut short: a BEGIN line has no END line")?;
        match (label, purpose) {
            ("CERTIFICATE" | "X509 CERTIFICATE", _) => entries.certificates.push(decode(body)?),
            (_, Use::Keys { key_password, store_password }) if label.ends_with("PRIVATE KEY") => {
                entries.keys.push(key(label, body, key_password.or(store_password))?);
            }
            _ => {}
        }
    }
    Ok(entries)
}

fn key(label: &str, body: &str, password: Option<&str>) -> Result<PrivateKeyDer<'static>, String> {
    if body.contains("Proc-Type:") {
        return Err("its key is encrypted in OpenSSL's old way; convert it with \
                    openssl pkcs8 -topk8 -in OLD -out NEW"
            .into());
    }
    let der = decode(body)?;
    Ok(match label {
        "PRIVATE KEY" => PrivateKeyDer::Pkcs8(der.into()),
        "RSA PRIVATE KEY" => PrivateKeyDer::Pkcs1(der.into()),
        "EC PRIVATE KEY" => PrivateKeyDer::Sec1(der.into()),
        "ENCRYPTED PRIVATE KEY" => {
            let password = password.ok_or("its key is encrypted: set ssl.key.password")?;
            let key = decrypt(&der, password).ok_or(
                "its key does not open: check ssl.key.password, and that the cipher is AES or 3DES",
            )?;
            PrivateKeyDer::Pkcs8(key.into())
        }
        _ => return Err("its key is not an RSA, EC or PKCS#8 one".into()),
    })
}

fn decrypt(der: &[u8], password: &str) -> Option<Vec<u8>> {
    let key = EncryptedPrivateKeyInfoRef::try_from(der).and_then(|it| it.decrypt(password));
    key.map(|key| key.as_bytes().to_vec()).ok().or_else(|| pkcs12::decrypt_key(der, password))
}

fn decode(body: &str) -> Result<Vec<u8>, String> {
    let joined: String = body.split_whitespace().collect();
    STANDARD.decode(joined).map_err(|_| "what is between BEGIN and END is damaged".into())
}
