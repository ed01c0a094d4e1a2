//! Addresses: the listeners and what they advertise.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use super::SecurityProtocol;
use super::kind::{Quoted, items};

/// A host and a port.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    /// A name or an IP address, without brackets.
    pub host: String,
    /// The TCP port.
    pub port: u16,
}

impl Address {
    /// Whether the host stands for every interface.
    pub fn is_wildcard(&self) -> bool {
        self.host.is_empty() || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified())
    }

    /// Whether only this machine can reach the host.
    pub fn is_loopback(&self) -> bool {
        self.host.eq_ignore_ascii_case("localhost")
            || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    /// This address, with `host` if it has none.
    pub(super) fn or_host(&self, host: &str) -> Address {
        let host = if self.host.is_empty() { host } else { &self.host };
        Address { host: host.into(), port: self.port }
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Address, String> {
        let parse = || {
            let (host, port) = text.trim().rsplit_once(':')?;
            let host = host.strip_prefix('[').and_then(|h| h.strip_suffix(']')).unwrap_or(host);
            let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
            let without_zone = host.split('%').next()?;
            (is_name || without_zone.parse::<Ipv6Addr>().is_ok())
                .then_some(Address { host: host.into(), port: port.parse().ok()? })
        };
        parse().ok_or_else(|| format!("{} is not HOST:PORT, as in localhost:9092", Quoted(text)))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Address { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// A port that serves clients or other nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener {
    /// Its name, in upper case.
    pub name: String,
    /// Where to listen. The host is never empty, and port 0 is any free port.
    pub bind: Address,
    /// Where clients are told to connect. Port 0 is the port that was bound.
    pub advertised: Address,
    /// How it is protected.
    pub protocol: SecurityProtocol,
}

/// Reads the list of `NAME://HOST:PORT` that `setting` holds.
pub(super) fn named_addresses(setting: &str, list: &str) -> Result<Vec<(String, Address)>, String> {
    let named = |item: &str| {
        let (name, address) = item.split_once("://")?;
        let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        (is_name && !name.is_empty()).then_some((name.to_ascii_uppercase(), address.parse().ok()?))
    };
    let mut all: Vec<(String, Address)> = Vec::new();
    for item in items(list) {
        let (name, address) = named(item).ok_or_else(|| {
            let example = "PLAINTEXT://localhost:9092";
            format!("{setting}: {} is not NAME://HOST:PORT, as in {example}", Quoted(item))
        })?;
        if all.iter().any(|(earlier, _)| *earlier == name) {
            return Err(format!("{setting} has {name} twice: give each listener its own name"));
        }
        all.push((name, address));
    }
    Ok(all)
}

/// The settings that together define the listeners.
pub(super) struct ListenerSettings<'a> {
    pub(super) listeners: &'a str,
    pub(super) advertised: &'a str,
    pub(super) protocol_map: &'a str,
    pub(super) controller_names: &'a str,
}

impl ListenerSettings<'_> {
    /// The listeners for clients, and the one for controllers. `hostname` is advertised by those
    /// that name no host.
    pub(super) fn resolve(
        &self,
        hostname: &str,
    ) -> Result<(Vec<Listener>, Option<Listener>), String> {
        let bound = named_addresses("listeners", self.listeners)?;
        let advertised = named_addresses("advertised.listeners", self.advertised)?;
        let is_bound = |name: &String| bound.iter().any(|(bound, _)| bound == name);
        if let Some((name, _)) = advertised.iter().find(|(name, _)| !is_bound(name)) {
            return Err(format!(
                "advertised.listeners names {name}, but listeners does not: add it there"
            ));
        }

        let (mut clients, mut controller) = (Vec::new(), None);
        for (name, bind) in &bound {
            let is_for_controllers = self.is_for_controllers(name);
            let protocol = match self.protocol(name)? {
                Some(protocol) => protocol,
                None if is_for_controllers => SecurityProtocol::Plaintext,
                None => {
                    return Err(format!(
                        "listener {name} has no protocol: add {name}:PLAINTEXT or {name}:SSL to \
                         listener.security.protocol.map, or {name} to controller.listener.names"
                    ));
                }
            };
            let advertised = match advertised.iter().find(|(advertised, _)| advertised == name) {
                Some((_, told)) => told.or_host(hostname),
                // Files with static voters bind every interface and advertise nothing for it.
                None if is_for_controllers && bind.is_wildcard() => {
                    Address { host: hostname.into(), port: bind.port }
                }
                None => bind.or_host(hostname),
            };
            if advertised.is_wildcard() {
                return Err(format!(
                    "listener {name} would tell clients to connect to {advertised}, which is no \
                     machine's address. Name the one that they reach this node at: \
                     advertised.listeners={name}://HOST:{}",
                    advertised.port
                ));
            }
            let listener = Listener {
                name: name.clone(),
                bind: bind.or_host("0.0.0.0"),
                advertised,
                protocol,
            };
            if is_for_controllers {
                controller.get_or_insert(listener);
            } else {
                clients.push(listener);
            }
        }
        Ok((clients, controller))
    }

    pub(super) fn is_for_controllers(&self, name: &str) -> bool {
        items(self.controller_names).any(|controller| controller.eq_ignore_ascii_case(name))
    }

    /// The name under which other nodes' controllers are reached.
    pub(super) fn first_controller_name(&self) -> String {
        items(self.controller_names).next().unwrap_or("CONTROLLER").to_ascii_uppercase()
    }

    /// The protocol that the listener is mapped to, or named after.
    pub(super) fn protocol(&self, name: &str) -> Result<Option<SecurityProtocol>, String> {
        let mut protocol = name.parse().ok();
        for item in items(self.protocol_map).filter(|item| !item.is_empty()) {
            let refuse = |problem| format!("listener.security.protocol.map: {problem}");
            let entry = item.split_once(':');
            let (listener, mapped) =
                entry.ok_or_else(|| refuse(format!("{} is not NAME:PROTOCOL", Quoted(item))))?;
            let mapped = mapped.parse().map_err(refuse)?;
            if listener.trim().eq_ignore_ascii_case(name) {
                protocol = Some(mapped);
            }
        }
        Ok(protocol)
    }
}
