//! The `ssl.*` properties.

use anyhow::{Context, Result};
use klamm_client::Config;
use klamm_tls::{Connector, Settings, Stores};

use super::Entries;
use super::entries::Entry;

/// Has `config` use TLS. With no trust store, the system's authorities are trusted.
pub(super) fn apply(entries: &mut Entries, config: &mut Config) -> Result<()> {
    config.tls = Some(connector(&entries.take_all(klamm_tls::is_client_setting), "")?);
    Ok(())
}

/// Reads the properties in `taken`, whose names have `prefix` before `ssl.`.
pub(crate) fn connector(taken: &[Entry], prefix: &str) -> Result<Connector> {
    let named = |name: &str| taken.iter().rfind(|it| it.name.strip_prefix(prefix) == Some(name));
    let settings = Settings::read(|name| named(name).map(|it| it.value.as_str()));
    Ok(settings.and_then(Stores::open).context("cannot set up TLS")?.connector())
}
