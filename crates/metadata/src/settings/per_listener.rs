//! Settings that can differ between listeners: `listener.name.NAME.SETTING`, and for some of SASL's
//! `listener.name.NAME.MECHANISM.SETTING`. Both names are in lower case there.

use super::table::{BROKER, Setting};
use super::{BrokerSettings, Defaults};
use crate::Overrides;

const PREFIX: &str = "listener.name.";

/// The name under which the HTTP port has settings of its own.
pub const HTTP_LISTENER: &str = "HTTP";

/// The settings as one listener sees them.
#[derive(Clone)]
pub struct OfListener<'a> {
    prefix: String,
    /// Set live for this broker.
    live: Option<&'a Overrides>,
    given: &'a Overrides,
}

impl BrokerSettings {
    /// What the listener of this name was started with. It need not be one of this node's.
    pub fn of_listener(&self, name: &str) -> OfListener<'_> {
        let prefix = format!("{PREFIX}{}.", name.to_ascii_lowercase());
        OfListener { prefix, live: None, given: &self.given }
    }
}

impl<'a> Defaults<'a> {
    /// What is in force for the listener of this name.
    pub fn of_listener(self, name: &str) -> OfListener<'a> {
        OfListener { live: Some(self.broker), ..self.node.of_listener(name) }
    }
}

impl<'a> OfListener<'a> {
    /// The listener's own value, else the node's, else the default.
    pub fn get(&self, setting: &str) -> Option<&'a str> {
        let of_node = || self.given.get(setting).map(String::as_str);
        self.own(setting).or_else(of_node).or_else(|| BROKER.get(setting)?.default)
    }

    /// The value that is given under the listener's prefix.
    pub fn own(&self, setting: &str) -> Option<&'a str> {
        let name = format!("{}{setting}", self.prefix);
        let mut layers = self.live.into_iter().chain([self.given]);
        layers.find_map(|layer| layer.get(&name)).map(String::as_str)
    }

    /// Whether the setting called `name` has this listener's prefix.
    pub fn owns(&self, name: &str) -> bool {
        name.strip_prefix(&self.prefix).is_some_and(|setting| BROKER.contains_key(setting))
    }

    /// The value for this SASL mechanism of the listener, else as [`OfListener::get`].
    pub fn of_mechanism(&self, mechanism: &str, setting: &str) -> Option<&'a str> {
        let own = self.own(&format!("{}.{setting}", mechanism.to_ascii_lowercase()));
        own.or_else(|| self.get(setting))
    }
}

/// The row of a broker setting, whose name may have a listener's prefix if the row allows that.
pub(super) fn row(name: &str) -> Option<&'static Setting> {
    BROKER.get(name).or_else(|| split(name).map(|(_, row)| row).filter(|row| row.is_per_listener))
}

/// The listener that `name` is for, with any mechanism after it, and the row that it ends with.
pub(super) fn split(name: &str) -> Option<(&str, &'static Setting)> {
    splits(name).find_map(|(owner, setting)| Some((owner, BROKER.get(setting)?)))
}

/// Each way to read a prefixed name as an owner and a setting, since either may have dots.
pub(super) fn splits(name: &str) -> impl Iterator<Item = (&str, &str)> {
    let rest = name.strip_prefix(PREFIX).unwrap_or_default();
    rest.match_indices('.').map(move |(dot, _)| (&rest[..dot], &rest[dot + 1..]))
}

/// Whether `owner`, as [`split`] gave it with `row`, is the listener called `listener`.
pub(super) fn is_for(owner: &str, row: &Setting, listener: &str) -> bool {
    let without_mechanism = owner.rsplit_once('.').filter(|_| row.is_per_mechanism);
    let mut names = without_mechanism.map(|(name, _)| name).into_iter().chain([owner]);
    names.any(|name| name.eq_ignore_ascii_case(listener))
}
