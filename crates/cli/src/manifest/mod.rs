//! The file that `klamm apply` reads and `klamm export` writes: what a cluster has, or should have.

mod live;
mod read;
mod write;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use klamm_client::QuotaEntity;
use klamm_metadata::settings::{self, Level};
use klamm_metadata::{
    Acl, DESCRIPTION_SETTING, OWNER_SETTING, Overrides, PUBLIC_SETTING, PatternType, ResourceType,
    Rule, Team, WILDCARD,
};

pub(crate) use live::{Live, Scope};
pub(crate) use read::{Lines, Source};
pub(crate) use write::{amount, limit_tree, rule_tree, team_tree};
pub(crate) use yaml::to_yaml;

use crate::words::word;

/// The topic settings that have keys of their own.
const LABELS: [(&str, &str); 3] =
    [("owner", OWNER_SETTING), ("description", DESCRIPTION_SETTING), ("public", PUBLIC_SETTING)];

/// The key under which an ACL names each kind of resource.
const RESOURCE_KEYS: [(&str, ResourceType); 7] = [
    ("topic", ResourceType::Topic),
    ("group", ResourceType::Group),
    ("cluster", ResourceType::Cluster),
    ("transactional-id", ResourceType::TransactionalId),
    ("subject", ResourceType::Subject),
    ("delegation-token", ResourceType::DelegationToken),
    ("user", ResourceType::User),
];

/// A quota's limits, by Kafka's names for them.
pub(crate) type Limits = BTreeMap<String, f64>;

/// A section that is `None` says nothing, while an empty one says that there is nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Manifest {
    pub(crate) cluster: Option<String>,
    pub(crate) rules: Option<BTreeMap<String, Rule>>,
    pub(crate) teams: Option<BTreeMap<String, Team>>,
    pub(crate) topics: Option<BTreeMap<String, TopicSpec>>,
    pub(crate) acls: Option<BTreeSet<Acl>>,
    pub(crate) quotas: Option<BTreeMap<QuotaEntity, Limits>>,
}

impl Manifest {
    pub(crate) fn rule(&self, name: &str) -> Option<&Rule> {
        self.rules.as_ref()?.get(name)
    }

    pub(crate) fn team(&self, name: &str) -> Option<&Team> {
        self.teams.as_ref()?.get(name)
    }

    pub(crate) fn topic(&self, name: &str) -> Option<&TopicSpec> {
        self.topics.as_ref()?.get(name)
    }

    pub(crate) fn quota(&self, entity: &QuotaEntity) -> Option<&Limits> {
        self.quotas.as_ref()?.get(entity)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct TopicSpec {
    /// A file may leave the counts to the cluster.
    pub(crate) partitions: Option<i32>,
    /// A live topic has none if its partitions differ.
    pub(crate) replicas: Option<i16>,
    /// Its own settings, each in the spelling that [`canonical`] gives.
    pub(crate) settings: Overrides,
}

/// One spelling for each value of a setting. What is invalid here is left for the cluster to judge,
/// which may be Apache Kafka or a newer release.
fn canonical(name: &str, value: String) -> String {
    let checked = settings::validate(Level::Topic, &[(name.into(), value.clone())].into());
    checked.ok().and_then(|mut checked| checked.remove(name)).unwrap_or(value)
}

/// One thing in a manifest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Item {
    Rule(String),
    Team(String),
    Topic(String),
    Acl(Acl),
    Quota(QuotaEntity),
}

impl Item {
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Item::Rule(_) => "rule",
            Item::Team(_) => "team",
            Item::Topic(_) => "topic",
            Item::Acl(_) => "acl",
            Item::Quota(_) => "quota",
        }
    }

    /// It is not escaped.
    pub(crate) fn name(&self) -> String {
        match self {
            Item::Rule(name) | Item::Team(name) | Item::Topic(name) => name.clone(),
            Item::Quota(entity) => entity.to_string(),
            Item::Acl(Acl { resources, grant }) => {
                let (permission, action) = (word(grant.permission), word(grant.action));
                let prefix =
                    if resources.pattern == PatternType::Prefixed { " prefix" } else { "" };
                let resource = match resources.kind {
                    ResourceType::Cluster => "the cluster".into(),
                    kind => format!("{}{prefix} {}", word(kind), resources.name),
                };
                let host = match &*grant.host {
                    WILDCARD => String::new(),
                    host => format!(" from {host}"),
                };
                format!("{permission} {} {action} on {resource}{host}", grant.principal)
            }
        }
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind(), self.name())
    }
}

/// Something wrong with a file, or with what it asks of a cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Problem {
    /// From 1. What is to be deleted is on no line.
    pub(crate) line: Option<usize>,
    /// It is not escaped.
    pub(crate) message: String,
}

impl Problem {
    fn at(line: usize, message: impl fmt::Display) -> Problem {
        Problem { line: Some(line), message: message.to_string() }
    }
}

#[cfg(test)]
mod tests;
