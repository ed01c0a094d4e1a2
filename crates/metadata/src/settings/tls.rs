//! The settings of TLS. `klamm-tls` gives them their meaning.

use std::path::{Component, Path};

use super::kind::{Kind, Quoted, int, items};
use super::table::{Setting, rows};
use super::{BrokerSettings, per_listener};
use crate::Overrides;

const STORE_TYPES: Kind = Kind::OneOf(&["JKS", "PKCS12", "PEM"]);
const LOCATIONS: [&str; 2] = ["ssl.keystore.location", "ssl.truststore.location"];

pub(super) const ROWS: &[Setting] = rows! {
    /// The PEM, PKCS#12 or JKS file with the listener's key and certificates. It is read again
    /// when it changes.
    "ssl.keystore.location", Kind::Text, reloadable();
    /// Only checked, since the format is told from the file.
    "ssl.keystore.type", STORE_TYPES, default("JKS"), respelled(str::to_ascii_uppercase),
        reloadable();
    /// The key store's password.
    "ssl.keystore.password", Kind::Secret, reloadable();
    /// The password of a key in PEM or JKS. Unset, the key store's.
    "ssl.key.password", Kind::Secret, reloadable();
    /// The key itself, in PEM, in place of a file.
    "ssl.keystore.key", Kind::Secret, reloadable();
    /// That key's certificate and those above it, in PEM.
    "ssl.keystore.certificate.chain", Kind::Secret, reloadable();
    /// The PEM, PKCS#12 or JKS file with the authorities that vouch for clients and other nodes. It
    /// is read again when it changes. Unset, the system's vouch for other nodes.
    "ssl.truststore.location", Kind::Text, reloadable();
    /// Only checked, since the format is told from the file.
    "ssl.truststore.type", STORE_TYPES, default("JKS"), respelled(str::to_ascii_uppercase),
        reloadable();
    /// The trust store's password.
    "ssl.truststore.password", Kind::Secret, reloadable();
    /// The authorities themselves, in PEM, in place of a file.
    "ssl.truststore.certificates", Kind::Secret, reloadable();
    /// Whether clients are asked for certificates. A SASL_SSL listener heeds it only under its own
    /// prefix.
    "ssl.client.auth", Kind::OneOf(&["none", "requested", "required"]), default("none"),
        respelled(str::to_ascii_lowercase), per_listener();
    /// How a certificate's subject becomes a user's name: `RULE:PATTERN/REPLACEMENT/`, which `L` or
    /// `U` may follow, or `DEFAULT` for the whole subject. The first that matches decides.
    "ssl.principal.mapping.rules", Kind::Text, default("DEFAULT"), per_listener();
    /// The protocols that are offered. Those before TLSv1.2 never are.
    "ssl.enabled.protocols", Kind::List, default("TLSv1.2,TLSv1.3"), per_listener();
    /// The cipher suites that are offered, the most preferred first. Empty, all that Klamm has.
    "ssl.cipher.suites", Kind::List, default(""), per_listener();
    /// With `https`, another node's certificate must be for the host that it is reached by. Empty
    /// turns that check off.
    "ssl.endpoint.identification.algorithm", Kind::Text, default("https"), per_listener();
    /// A client that has not finished its handshake in this time is disconnected.
    "klamm.ssl.handshake.timeout.ms", int(1), default("10000"), per_listener();
    /// Whether a key store that is set live may have another subject than the one in use.
    "ssl.allow.dn.changes", Kind::Boolean, default("false"), per_listener();
    /// Whether a key store that is set live may be for fewer hosts than the one in use.
    "ssl.allow.san.changes", Kind::Boolean, default("false"), per_listener();
    /// The directories that a store may be in when its location is set live. Unset, those that hold
    /// the stores that the node was started with.
    "klamm.ssl.store.dirs", Kind::List;
};

impl BrokerSettings {
    /// Refuses live overrides that name a file which the node's operator did not mean it to read.
    pub fn check_store_locations(&self, overrides: &Overrides) -> Result<(), String> {
        let at_start: Vec<_> = locations(&self.given).map(|(_, path)| path).collect();
        let directories: Vec<_> = match self.given.get("klamm.ssl.store.dirs") {
            Some(list) => items(list).map(Path::new).collect(),
            None => at_start.iter().filter_map(|path| path.parent()).collect(),
        };
        let is_allowed = |path: &Path| {
            let is_file = matches!(path.components().next_back(), Some(Component::Normal(_)));
            at_start.contains(&path)
                || (is_file && path.parent().is_some_and(|it| directories.contains(&it)))
        };
        match locations(overrides).find(|(_, path)| !is_allowed(path)) {
            Some((name, path)) => Err(format!(
                "{name} cannot be {}: a store that is set live must be directly in one of \
                 {directories:?}. Put it there, or start the node with klamm.ssl.store.dirs",
                Quoted(&path.to_string_lossy())
            )),
            None => Ok(()),
        }
    }
}

fn locations(overrides: &Overrides) -> impl Iterator<Item = (&String, &Path)> {
    let is_location =
        |name| per_listener::row(name).is_some_and(|row| LOCATIONS.contains(&row.name));
    let set = overrides.iter().filter(move |(name, path)| !path.is_empty() && is_location(name));
    set.map(|(name, path)| (name, Path::new(path)))
}
