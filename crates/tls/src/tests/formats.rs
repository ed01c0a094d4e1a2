//! Files that are untidy, damaged or locked.

use std::time::SystemTime;

use p12_keystore::{KeyStoreEntry, PrivateKey, PrivateKeyChain};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::*;

const PASSWORD: &str = "store-secret";
const KEY_PASSWORD: &str = "schl\u{fc}ssel";

/// A key and its certificate.
fn der() -> (Vec<u8>, Vec<u8>) {
    let pem = Authority::new("Shop").issue("CN=node").pem();
    let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).unwrap().secret_der().to_vec();
    (key, CertificateDer::from_pem_slice(pem.as_bytes()).unwrap().to_vec())
}

fn jks() -> Vec<u8> {
    let (private_key, content) = der();
    let certificate_chain = vec![jks::Certificate { cert_type: "X.509".into(), content }];
    let creation_time = SystemTime::UNIX_EPOCH;
    let entry = jks::PrivateKeyEntry { creation_time, private_key, certificate_chain };
    let (mut store, mut bytes) = (jks::KeyStore::new(), Vec::new());
    // The library widens each byte, which for Latin-1 gives Java's UTF-16.
    let latin_1 = Vec::from_iter(KEY_PASSWORD.chars().map(|character| character as u8));
    store.set_private_key_entry("node", entry, &latin_1).unwrap();
    store.store(&mut bytes, PASSWORD.as_bytes()).unwrap();
    bytes
}

fn pkcs12() -> Vec<u8> {
    let ((key, certificate), mut store) = (der(), p12_keystore::KeyStore::new());
    let certificates = [p12_keystore::Certificate::from_der(&certificate).unwrap()];
    let chain = PrivateKeyChain::new(vec![1], PrivateKey::from_der(&key).unwrap(), certificates);
    store.add_entry("node", KeyStoreEntry::PrivateKeyChain(chain));
    store.writer(PASSWORD).encryption_iterations(1).mac_iterations(1).write().unwrap()
}

/// The subject that the bytes have as a key store.
fn as_key_store(bytes: &[u8], password: &str, key_password: &str) -> Result<String, Error> {
    let directory = TempDir::new().unwrap();
    let stores = open(&[
        ("ssl.keystore.location", &save(&directory, "misnamed.jks", bytes)),
        ("ssl.keystore.password", password),
        ("ssl.key.password", key_password),
        ("ssl.ca.pem", &Authority::new("Shop").pem()),
    ])?;
    Ok(stores.loaded().identity.as_ref().unwrap().certificate.subject())
}

#[test]
fn pem_as_people_save_it_reads_as_a_clean_one() {
    let issued = Authority::new("Shop").issue("CN=node");
    let (clean, Issued { certificate_pem, key_pem }) = (issued.pem(), issued);
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let variants = [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
        clean.replace('\n', " \n\n\t").into_bytes(),
        clean.replace('\n', "").into_bytes(),
        clean.replace('\n', "\\n").into_bytes(),
        format!("Bag Attributes\n{certificate_pem}Key Attributes\n{key_pem}").into_bytes(),
    ];
    for variant in variants {
        assert_eq!(as_key_store(&variant, "", "").unwrap(), "CN=node");
    }
}

#[test]
fn a_wrong_password_is_named_by_its_setting() {
    for store in [jks(), pkcs12()] {
        assert_eq!(as_key_store(&store, PASSWORD, KEY_PASSWORD).unwrap(), "CN=node");
        assert_fails(as_key_store(&store, "", ""), "set ssl.keystore.password");
        assert_fails(as_key_store(&store, "guessed", ""), "ssl.keystore.password is wrong");
    }
    assert_fails(as_key_store(&jks(), PASSWORD, ""), "check ssl.key.password");
}

#[test]
fn what_is_no_store_is_refused_with_the_cause() {
    for (bytes, message) in [
        (&b""[..], "it is empty"),
        (b"hello", "it is not a PEM, PKCS#12 or JKS store"),
        (b"\xce\xce\xce\xce", "JCEKS"),
        (&vec![b' '; 5 << 20], "over 4 MiB"),
    ] {
        assert_fails(as_key_store(bytes, "", ""), message);
    }
    assert_fails(open(&[("ssl.truststore.location", "/")]), "it is not a file");
}

#[test]
fn a_damaged_trust_store_never_ends_the_process() {
    // With no password, nothing checks a JKS store before its lengths are read.
    for (store, password) in [(jks(), ""), (pkcs12(), PASSWORD)] {
        let count = |bytes: &[u8]| {
            let directory = TempDir::new().unwrap();
            let location = ("ssl.truststore.location", &*save(&directory, "trust", bytes));
            open(&[location, ("ssl.truststore.password", password)]).map(|it| it.trusted().len())
        };
        assert_eq!(count(&store), Ok(1));
        for position in 0..store.len() {
            assert!(count(&store[..position]).is_err(), "cut at {position}");
            let mut damaged = store.clone();
            damaged[position] ^= 0xff;
            assert!(matches!(count(&damaged), Ok(1) | Err(_)), "damaged at {position}");
        }
    }
}
