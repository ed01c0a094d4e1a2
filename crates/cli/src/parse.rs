//! Parsers for the values of arguments. What they refuse is wrong usage.

use klamm_client::Address;
use klamm_records::Compression;
use klamm_wire::NodeId;

use crate::properties::Protocol;
use crate::units;

/// The protocol's limit on any name or value.
const TEXT_BYTES_MAX: usize = i16::MAX as usize;

/// The name of a topic, a group or a setting. Whether it is a good one is for the cluster to say.
pub(crate) fn name(text: &str) -> Result<String, String> {
    if text.is_empty() { Err("it is empty".into()) } else { bounded(text) }
}

fn bounded(text: &str) -> Result<String, String> {
    if text.len() > TEXT_BYTES_MAX {
        return Err(format!("it is longer than {TEXT_BYTES_MAX} bytes"));
    }
    Ok(text.into())
}

pub(crate) fn node(text: &str) -> Result<NodeId, String> {
    let id = text.parse().ok().and_then(NodeId::from_wire);
    id.ok_or_else(|| "expected a node.id, as `klamm cluster status` lists them".into())
}

/// `NAME://HOST:PORT`, as in `listeners`.
pub(crate) fn listener(text: &str) -> Result<(String, Address), String> {
    let (listener, address) =
        text.split_once("://").ok_or("expected NAME://HOST:PORT, as in CONTROLLER://node4:9093")?;
    Ok((name(listener)?.to_uppercase(), address.parse().map_err(|error| format!("{error}"))?))
}

/// `NAME=VALUE` for a setting, where spaces around either mean nothing. A time or a size may
/// have a unit.
pub(crate) fn setting(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("expected NAME=VALUE, as in retention.ms=7d")?;
    let (key, value) = (name(key.trim())?, bounded(value.trim())?);
    units::setting(&key, &value).map(|value| (key, value))
}

/// `NAME=VALUE` for a header, both exactly as typed.
pub(crate) fn header(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("expected NAME=VALUE, as in source=billing")?;
    Ok((key.into(), value.into()))
}

/// What stands between a key and its value. `\t` is a tab, which is hard to type in a shell.
pub(crate) fn separator(text: &str) -> Result<String, String> {
    if text.is_empty() || text.contains('\n') {
        return Err("it must not be empty or hold a line break".into());
    }
    Ok(text.replace(r"\t", "\t"))
}

pub(crate) fn compression(text: &str) -> Result<Compression, String> {
    let named = Compression::ALL.into_iter().find(|codec| codec.name().eq_ignore_ascii_case(text));
    named.ok_or_else(|| format!("expected {}", Compression::ALL.map(Compression::name).join(", ")))
}

/// The addresses of one or more brokers, and the protocol if they begin with one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Bootstrap(pub(crate) Vec<Address>, pub(crate) Option<Protocol>);

/// Addresses between commas, each perhaps after a protocol, as Kafka's clients allow.
pub(crate) fn bootstrap(text: &str) -> Result<Bootstrap, String> {
    let (mut addresses, mut protocol) = (Vec::new(), None);
    for mut entry in text.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
        if let Some((prefix, address)) = entry.split_once("://") {
            let prefix: Protocol = prefix.parse()?;
            if let Some(other) = protocol.replace(prefix).filter(|other| *other != prefix) {
                return Err(format!("the addresses have two protocols, {other} and {prefix}"));
            }
            entry = address;
        }
        addresses.push(entry.parse().map_err(|error| format!("{error}"))?);
    }
    if addresses.is_empty() {
        return Err("expected HOST:PORT".into());
    }
    Ok(Bootstrap(addresses, protocol))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bootstrap_list_may_have_spaces_protocols_and_a_last_comma() {
        let Bootstrap(addresses, protocol) = bootstrap(" a:1 , plaintext://b:2,").unwrap();
        assert_eq!(addresses, ["a:1".parse().unwrap(), "b:2".parse().unwrap()]);
        assert_eq!(protocol, Some(Protocol { tls: false, login: false }));
        assert!(bootstrap("SSL://a:1,SASL_SSL://b:2").unwrap_err().contains("two protocols"));
        assert!(bootstrap(" , ").is_err());
    }

    #[test]
    fn only_the_first_equals_sign_ends_a_name() {
        assert_eq!(setting(" a.b = x=y "), Ok(("a.b".into(), "x=y".into())));
        assert_eq!(header("a= x=y"), Ok(("a".into(), " x=y".into())));
        assert!(setting("=1").is_err());
    }
}
