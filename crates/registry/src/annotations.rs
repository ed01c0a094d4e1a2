//! The metadata and rule sets of Confluent's data contracts. Clients act on them; the registry only
//! keeps, merges and returns them.

use std::collections::{BTreeMap, BTreeSet};

use md5::{Digest, Md5};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::error::{Result, refuse};

/// The property that makes one text a schema of its own in each version that has it.
const VERSION_PROPERTY: &str = "confluent:version";

/// Something of which a later one can be laid over an earlier.
pub(crate) trait Layer: Clone {
    fn overlay(&mut self, later: &Self);

    /// What `layers` come to, the last on top.
    fn merge<'a>(layers: impl IntoIterator<Item = Option<&'a Self>>) -> Option<Self>
    where
        Self: 'a,
    {
        let mut layers = layers.into_iter().flatten();
        let mut merged = layers.next()?.clone();
        layers.for_each(|later| merged.overlay(later));
        Some(merged)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    tags: BTreeMap<String, BTreeSet<String>>,
    #[serde(deserialize_with = "scalars", skip_serializing_if = "BTreeMap::is_empty")]
    properties: BTreeMap<String, String>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "BTreeSet::is_empty")]
    sensitive: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RuleSet {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    migration_rules: Vec<Rule>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    domain_rules: Vec<Rule>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    encoding_rules: Vec<Rule>,
    #[serde(skip_serializing_if = "Option::is_none")]
    enable_at: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    #[serde(deserialize_with = "or_default")]
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    doc: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mode: Option<String>,
    #[serde(rename = "type", deserialize_with = "or_default")]
    executor: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "BTreeSet::is_empty")]
    tags: BTreeSet<String>,
    #[serde(deserialize_with = "scalars", skip_serializing_if = "BTreeMap::is_empty")]
    params: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expr: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_success: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_failure: Option<String>,
    #[serde(deserialize_with = "or_default")]
    disabled: bool,
}

impl Metadata {
    pub(crate) fn property(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(String::as_str)
    }

    pub(crate) fn version(&self) -> Option<&str> {
        self.property(VERSION_PROPERTY)
    }

    pub(crate) fn set_version(&mut self, version: i32) {
        self.properties.insert(VERSION_PROPERTY.into(), version.to_string());
    }

    /// Whether the two are the same, but for the version that either may name.
    pub(crate) fn is_like(&self, other: &Metadata) -> bool {
        let [own, others] = [self, other]
            .map(|it| it.properties.iter().filter(|(name, _)| *name != VERSION_PROPERTY));
        (&self.tags, &self.sensitive) == (&other.tags, &other.sensitive) && own.eq(others)
    }

    pub(crate) fn digest(&self, md5: &mut Md5) {
        let tags = self.tags.iter().flat_map(|(path, tags)| [path].into_iter().chain(tags));
        tags.chain(pairs(&self.properties)).chain(&self.sensitive).for_each(|it| md5.update(it));
    }
}

impl Layer for Metadata {
    fn overlay(&mut self, later: &Metadata) {
        self.tags.extend(later.tags.clone());
        self.properties.extend(later.properties.clone());
        self.sensitive.extend(later.sensitive.clone());
    }
}

impl RuleSet {
    /// Refuses what a client could not read back, or could not run.
    pub(crate) fn check(&self) -> Result<()> {
        const KINDS: &[&str] = &["TRANSFORM", "CONDITION"];
        const MIGRATING: &[&str] = &["UPGRADE", "DOWNGRADE", "UPDOWN"];
        const OTHER: &[&str] = &["WRITE", "READ", "WRITEREAD"];
        let mut names = BTreeSet::new();
        for (rules, modes) in self.lists().into_iter().zip([MIGRATING, OTHER, OTHER]) {
            for Rule { name, kind, mode, executor, .. } in rules {
                if name.is_empty() || executor.is_empty() || !names.insert(name) {
                    refuse!(InvalidRuleSet, "Rule {name:?} needs a type, and a name of its own");
                }
                for (field, value, known) in [("kind", kind, KINDS), ("mode", mode, modes)] {
                    if value.as_deref().is_some_and(|value| !known.contains(&value)) {
                        refuse!(
                            InvalidRuleSet,
                            "The {field} of rule {name:?} must be in {known:?}"
                        );
                    }
                }
            }
        }
        Ok(())
    }

    pub(crate) fn digest(&self, md5: &mut Md5) {
        for rule in self.lists().into_iter().flatten() {
            let Rule { name, doc, kind, mode, executor, tags, params, .. } = rule;
            let head = [name].into_iter().chain(doc).chain(kind).chain(mode).chain([executor]);
            let tail = [&rule.expr, &rule.on_success, &rule.on_failure].into_iter().flatten();
            head.chain(tags).chain(pairs(params)).chain(tail).for_each(|it| md5.update(it));
            if rule.disabled {
                md5.update([1]);
            }
        }
    }

    fn lists(&self) -> [&Vec<Rule>; 3] {
        [&self.migration_rules, &self.domain_rules, &self.encoding_rules]
    }
}

impl Layer for RuleSet {
    fn overlay(&mut self, later: &RuleSet) {
        let own = [&mut self.migration_rules, &mut self.domain_rules, &mut self.encoding_rules];
        for (rules, later) in own.into_iter().zip(later.lists()) {
            let replaced: BTreeSet<_> = later.iter().map(|rule| &rule.name).collect();
            rules.retain(|rule| !replaced.contains(&rule.name));
            rules.extend_from_slice(later);
        }
        self.enable_at = later.enable_at.clone().or(self.enable_at.take());
    }
}

fn pairs(map: &BTreeMap<String, String>) -> impl Iterator<Item = &String> {
    map.iter().flat_map(|(name, value)| [name, value])
}

/// Clients write null for what they leave out.
pub(crate) fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Confluent takes a number or a boolean where it wants a text.
fn scalars<'de, D: Deserializer<'de>>(map: D) -> Result<BTreeMap<String, String>, D::Error> {
    let text = |(name, value): (String, Value)| match value {
        Value::String(text) => Ok((name, text)),
        Value::Number(_) | Value::Bool(_) => Ok((name, value.to_string())),
        _ => Err(D::Error::custom(format_args!("the value of {name:?} must be a string"))),
    };
    or_default::<_, BTreeMap<String, Value>>(map)?.into_iter().map(text).collect()
}
