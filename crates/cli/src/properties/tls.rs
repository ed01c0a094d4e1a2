//! The `ssl.*` properties.

use anyhow::{Context, Result};
use klamm_client::Config;
use klamm_tls::{Settings, Stores};

use super::Entries;

/// Has `config` use TLS. With no trust store, the system's authorities are trusted.
pub(super) fn apply(entries: &mut Entries, config: &mut Config) -> Result<()> {
    let taken = entries.take_all(klamm_tls::is_client_setting);
    let given = |name: &str| taken.iter().rfind(|it| it.name == name).map(|it| it.value.as_str());
    let stores = Settings::read(given).and_then(Stores::open).context("cannot set up TLS")?;
    config.tls = Some(stores.connector());
    Ok(())
}
