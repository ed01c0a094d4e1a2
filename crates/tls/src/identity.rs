//! This end's key and certificates.

use std::sync::Arc;

use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::{PrivateKeyDer, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use x509_cert::der::Encode;

use crate::certificate::Certificate;
use crate::formats::{self, Use};
use crate::{Error, Settings};

pub(crate) struct Identity {
    pub(crate) certificate: Certificate,
    pub(crate) signer: Arc<CertifiedKey>,
}

impl Identity {
    /// `None` if the settings name no key. Of several keys, the first that is in date is taken.
    pub(crate) fn load(settings: &Settings) -> Result<Option<Identity>, Error> {
        let Some(source) = &settings.key else { return Ok(None) };
        let purpose = Use::Keys {
            store_password: settings.store_password.as_deref(),
            key_password: settings.key_password.as_deref(),
        };
        let (keys, mut certificates) = formats::read(source, purpose)?;
        if let Some(chain) = &settings.chain {
            certificates.splice(..0, formats::read(chain, purpose)?.1);
        }
        let candidates = keys.iter().map(|key| Identity::assemble(key, &certificates));
        let best = candidates.min_by_key(|candidate| match candidate {
            Ok(identity) => u8::from(identity.certificate.check_dates(UnixTime::now()).is_err()),
            Err(_) => u8::MAX,
        });
        let best = best.unwrap_or(Err("it has no private key"));
        best.map(Some).map_err(|problem| format!("cannot use {source}: {problem}").into())
    }

    /// Finds the key's certificate and those above it, in whatever order they were stored.
    fn assemble(key: &PrivateKeyDer<'_>, stored: &[Certificate]) -> Result<Identity, &'static str> {
        let key = any_supported_type(key).map_err(
            |_| "its key is not RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519",
        )?;
        let is_own = |certificate: &&Certificate| {
            let certified = certificate.fields().subject_public_key_info().to_der().ok();
            key.public_key().is_some_and(|own| Some(&*own) == certified.as_deref())
        };
        let own = stored.iter().filter(is_own).max_by_key(|certificate| certificate.not_after());
        let certificate =
            own.ok_or("its key belongs to none of the certificates that are given")?;

        let (mut chain, mut last) = (vec![certificate.der.clone()], certificate);
        while let Some(issuer) =
            stored.iter().find(|it| it.subject() == last.issuer() && !chain.contains(&it.der))
        {
            chain.push(issuer.der.clone());
            last = issuer;
        }
        let signer = Arc::new(CertifiedKey::new(chain, key));
        Ok(Identity { certificate: certificate.clone(), signer })
    }

    pub(crate) fn resolver(&self) -> Arc<SingleCertAndKey> {
        Arc::new(self.signer.clone().into())
    }
}
