//! The properties that say who a command logs in as.

use std::env;

use anyhow::{Context, Error, Result};
use klamm_client::{Config, Login, Provider};
use klamm_metadata::settings::jaas_file_in;
use klamm_security::login::{ClientLogin, Endpoint, jaas};

use super::Entries;

pub(super) fn apply(entries: &mut Entries, config: &mut Config) -> Result<()> {
    let taken = entries.take_all(|name| ClientLogin::properties().any(|known| known == name));
    let get = |name: &str| taken.iter().rfind(|it| it.name == name).map(|it| it.value.as_str());
    let has_own = get("sasl.jaas.config").or(get("sasl.username")).is_some();
    let file = if has_own { jaas::File::default() } else { jaas_file()? };
    let login = ClientLogin::from_properties(get, &file).map_err(Error::msg);
    config.login = Some(Login::new(login.context("cannot log in")?));
    Ok(())
}

/// The file that `KAFKA_OPTS` names for Kafka's own tools.
fn jaas_file() -> Result<jaas::File> {
    let options = env::var("KAFKA_OPTS").unwrap_or_default();
    let Some(path) = jaas_file_in(&options) else { return Ok(jaas::File::default()) };
    let bytes = Provider(&Endpoint::File(path.into())).read();
    let file = bytes.and_then(|bytes| jaas::File::read(&bytes)).map_err(Error::msg);
    file.with_context(|| format!("cannot use the JAAS file {path:?}, which KAFKA_OPTS names"))
}
