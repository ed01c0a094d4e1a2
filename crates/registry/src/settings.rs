//! The config and the mode of a subject or a context.

use klamm_schemas::Level;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::annotations::{Layer, Metadata, RuleSet, or_default};
use crate::error::{Result, error};

/// What is not set is inherited.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// The subject that requests for this one are taken to be for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) alias: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) normalize: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "write_level", deserialize_with = "read_level")]
    pub(crate) compatibility_level: Option<Level>,
    /// A property of the metadata. Only versions that agree in it are compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) compatibility_group: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) default_metadata: Option<Metadata>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) override_metadata: Option<Metadata>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) default_rule_set: Option<RuleSet>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) override_rule_set: Option<RuleSet>,
}

/// What may be changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Mode {
    #[default]
    ReadWrite,
    ReadOnly,
    /// As `ReadOnly`, whatever is set for anything narrower.
    #[serde(rename = "READONLY_OVERRIDE")]
    ReadOnlyOverride,
    /// Schemas come with their ids, and are not compared.
    Import,
}

impl Config {
    /// Whether it adds anything to a schema that is registered.
    pub(crate) fn annotates(&self) -> bool {
        self.default_metadata.as_ref().or(self.override_metadata.as_ref()).is_some()
            || self.default_rule_set.as_ref().or(self.override_rule_set.as_ref()).is_some()
    }
}

impl Layer for Config {
    fn overlay(&mut self, later: &Config) {
        let (later, own) = (later.clone(), std::mem::take(self));
        *self = Config {
            alias: later.alias.or(own.alias),
            normalize: later.normalize.or(own.normalize),
            compatibility_level: later.compatibility_level.or(own.compatibility_level),
            compatibility_group: later.compatibility_group.or(own.compatibility_group),
            default_metadata: later.default_metadata.or(own.default_metadata),
            override_metadata: later.override_metadata.or(own.override_metadata),
            default_rule_set: later.default_rule_set.or(own.default_rule_set),
            override_rule_set: later.override_rule_set.or(own.override_rule_set),
        };
    }
}

impl Mode {
    pub(crate) fn named(name: &str) -> Result<Mode> {
        serde_json::from_value(name.to_ascii_uppercase().into()).map_err(|_| {
            error!(
                InvalidMode,
                "Invalid mode {name:?}: use READWRITE, READONLY, READONLY_OVERRIDE or IMPORT"
            )
        })
    }
}

/// The level that `name` stands for, unless it is empty.
pub(crate) fn level_named(name: &str) -> Result<Option<Level>> {
    let level = (!name.is_empty()).then(|| name.parse()).transpose();
    level.map_err(|known| error!(InvalidLevel, "Invalid compatibility level {name:?}: {known}"))
}

fn write_level<S: Serializer>(level: &Option<Level>, serializer: S) -> Result<S::Ok, S::Error> {
    level.map(|level| level.to_string()).serialize(serializer)
}

fn read_level<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Level>, D::Error> {
    level_named(&or_default::<_, String>(deserializer)?).map_err(D::Error::custom)
}
