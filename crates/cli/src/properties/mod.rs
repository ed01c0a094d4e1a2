//! What a Java or librdkafka client's properties mean to the commands.
//!
//! They hold passwords, so a message quotes a value only if its setting is known to be safe.

pub(crate) mod entries;
mod protocol;
mod sasl;
#[cfg(test)]
mod tests;
pub(crate) mod tls;

use std::time::Duration;

use anyhow::Result;
use klamm_client::{Address, Config, GroupProtocol};
use klamm_records::Compression;

pub(crate) use entries::Entries;
pub(crate) use protocol::Protocol;

use crate::parse::{self, Bootstrap};
use crate::{registry, units};

/// The names of the property that says where the cluster is.
pub(crate) const BOOTSTRAP: [&str; 2] = ["bootstrap.servers", "metadata.broker.list"];
pub(crate) const PROTOCOL: &str = "security.protocol";

/// The properties that only some commands use. The rest go into the client's [`Config`].
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Properties {
    pub(crate) request_timeout: Option<Duration>,
    pub(crate) retry_timeout: Option<Duration>,
    pub(crate) delivery_timeout: Option<Duration>,
    pub(crate) session_timeout: Option<Duration>,
    pub(crate) heartbeat_interval: Option<Duration>,
    pub(crate) compression: Option<Compression>,
    pub(crate) auto_create: Option<bool>,
    pub(crate) read_committed: bool,
    pub(crate) group_protocol: Option<GroupProtocol>,
}

impl Properties {
    fn new(entries: &mut Entries) -> Result<Properties> {
        let isolation = |value: &str| either(value, "read_committed", "read_uncommitted");
        // To librdkafka, 0 means for ever.
        let limit = |value: &str| if value == "0" { Ok(Duration::MAX) } else { millis(value) };
        let codec = ["compression.type", "compression.codec"];
        Ok(Properties {
            request_timeout: entries.parse(&["request.timeout.ms"], millis)?,
            retry_timeout: entries.parse(&["default.api.timeout.ms"], millis)?,
            delivery_timeout: entries
                .parse(&["delivery.timeout.ms", "message.timeout.ms"], limit)?,
            session_timeout: entries.parse(&["session.timeout.ms"], millis)?,
            heartbeat_interval: entries.parse(&["heartbeat.interval.ms"], millis)?,
            compression: entries.parse(&codec, parse::compression)?,
            auto_create: entries.parse(&["allow.auto.create.topics"], boolean)?,
            read_committed: entries.parse(&["isolation.level"], isolation)?.unwrap_or_default(),
            group_protocol: entries.parse(&["group.protocol"], group_protocol)?,
        })
    }
}

fn group_protocol(value: &str) -> Result<GroupProtocol, String> {
    let classic = either(value, "classic", "consumer")?;
    Ok(if classic { GroupProtocol::Classic } else { GroupProtocol::Consumer })
}

/// Everything that the properties say.
pub(crate) struct Interpreted {
    pub(crate) config: Config,
    pub(crate) protocol: Protocol,
    pub(crate) properties: Properties,
    pub(crate) registry: registry::Settings,
}

/// Takes from `entries` all that the commands understand. `bootstrap` overrides their address.
pub(crate) fn interpret(
    bootstrap: Option<Bootstrap>,
    entries: &mut Entries,
) -> Result<Interpreted> {
    let listed = entries.parse(&BOOTSTRAP, parse::bootstrap)?;
    let local = || Bootstrap(vec![Address { host: "localhost".into(), port: 9092 }], None);
    let Bootstrap(addresses, prefix) = bootstrap.or(listed).unwrap_or_else(local);
    let stated = entries.parse(&[PROTOCOL], |value| match (value.parse()?, prefix) {
        (stated, Some(prefix)) if stated != prefix => {
            Err(format!("it is {stated}, but the address begins with {prefix}://"))
        }
        (stated, _) => Ok(stated),
    })?;
    let stated = stated.or(prefix);
    let protocol = stated.unwrap_or_default();

    let properties = Properties::new(entries)?;
    let mut config = Config::new(addresses);
    config.request_timeout = properties.request_timeout.unwrap_or(config.request_timeout);
    config.connect_timeout = config.connect_timeout.min(config.request_timeout);
    config.retry_timeout = properties.retry_timeout.unwrap_or(config.retry_timeout);
    let client_id = |value: &str| (!value.is_empty()).then(|| parse::name(value)).transpose();
    if let Some(client_id) = entries.parse(&["client.id"], client_id)?.flatten() {
        config.client_id = client_id;
    }

    if protocol.tls {
        tls::apply(entries, &mut config)?;
    }

    if protocol.login {
        sasl::apply(entries, &mut config)?;
    }

    let registry = registry::Settings::take(entries);
    check_leftovers(entries, stated.is_some())?;
    Ok(Interpreted { config, protocol, properties, registry })
}

/// Refuses a property that, if ignored, would send data to the wrong place or unprotected.
fn check_leftovers(entries: &Entries, has_protocol: bool) -> Result<()> {
    for entry in entries.iter() {
        let is_near = |vital: &&str| strsim::levenshtein(vital, &entry.name) <= 3;
        if let Some(meant) = [BOOTSTRAP[0], PROTOCOL].into_iter().find(is_near) {
            return Err(entry.invalid(format!("there is no such setting; did you mean {meant}?")));
        }
    }
    let secure =
        entries.iter().find(|it| it.name.starts_with("ssl.") || it.name.starts_with("sasl."));
    match secure {
        Some(entry) if !has_protocol => Err(entry.invalid(format!(
            "it has no effect without {PROTOCOL}; set that to SSL, SASL_SSL or SASL_PLAINTEXT, \
             or to PLAINTEXT to connect with no protection"
        ))),
        _ => Ok(()),
    }
}

/// A number of milliseconds, or a time with its unit.
fn millis(value: &str) -> Result<Duration, String> {
    match units::setting("ms", value).map(|number| number.parse::<i32>()) {
        Ok(Ok(millis @ 1..)) => Ok(Duration::from_millis(millis as u64)),
        _ => Err(format!("expected milliseconds from 1 to {}, not {value:?}", i32::MAX)),
    }
}

pub(crate) fn boolean(value: &str) -> Result<bool, String> {
    either(value, "true", "false")
}

fn either(value: &str, yes: &str, no: &str) -> Result<bool, String> {
    match value.to_lowercase() {
        word if word == yes || word == no => Ok(word == yes),
        _ => Err(format!("expected {yes} or {no}, not {value:?}")),
    }
}
