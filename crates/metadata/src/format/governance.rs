//! Rules and teams as they are stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_wire::NodeId;
use prost::Message;

use crate::{Bound, NamePattern, Record, Rule, Team, TeamBytes};

#[derive(Clone, PartialEq, Message)]
pub(super) struct StoredRule {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    description: String,
    #[prost(bool, tag = "3")]
    only_warns: bool,
    #[prost(string, optional, tag = "4")]
    topics: Option<String>,
    #[prost(string, optional, tag = "5")]
    except: Option<String>,
    #[prost(bool, tag = "6")]
    except_frameworks: bool,
    #[prost(message, optional, tag = "7")]
    names: Option<StoredNames>,
    #[prost(btree_map = "string, message", tag = "8")]
    bounds: BTreeMap<String, StoredBound>,
}

#[derive(Clone, PartialEq, Message)]
struct StoredNames {
    /// Absent for the ready-made one.
    #[prost(string, optional, tag = "1")]
    pattern: Option<String>,
    #[prost(string, tag = "2")]
    example: String,
}

#[derive(Clone, PartialEq, Message)]
struct StoredBound {
    #[prost(string, optional, tag = "1")]
    min: Option<String>,
    #[prost(string, optional, tag = "2")]
    max: Option<String>,
    #[prost(string, repeated, tag = "3")]
    one_of: Vec<String>,
    #[prost(bool, tag = "4")]
    required: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct StoredTeam {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    description: String,
    #[prost(string, repeated, tag = "3")]
    prefixes: Vec<String>,
    #[prost(string, repeated, tag = "4")]
    members: Vec<String>,
    #[prost(uint64, optional, tag = "5")]
    partitions_max: Option<u64>,
    #[prost(uint64, optional, tag = "6")]
    bytes_max: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct StoredTeamBytes {
    #[prost(int32, tag = "1")]
    broker: i32,
    #[prost(btree_map = "string, uint64", tag = "2")]
    bytes: BTreeMap<String, u64>,
}

impl From<&Rule> for StoredRule {
    fn from(rule: &Rule) -> StoredRule {
        let Rule {
            name,
            description,
            only_warns,
            topics,
            except,
            except_frameworks,
            names,
            bounds,
        } = rule.clone();
        let names = names.map(|names| match names {
            NamePattern::Dotted => StoredNames::default(),
            NamePattern::Custom { pattern, example } => {
                StoredNames { pattern: Some(pattern), example }
            }
        });
        let bounds = bounds.into_iter().map(|(name, Bound { min, max, one_of, required })| {
            (name, StoredBound { min, max, one_of, required })
        });
        let bounds = bounds.collect();
        StoredRule {
            name,
            description,
            only_warns,
            topics,
            except,
            except_frameworks,
            names,
            bounds,
        }
    }
}

impl From<StoredRule> for Record {
    fn from(stored: StoredRule) -> Record {
        let StoredRule { name, description, only_warns, topics, except, except_frameworks, .. } =
            stored;
        let names = stored.names.map(|StoredNames { pattern, example }| match pattern {
            Some(pattern) => NamePattern::Custom { pattern, example },
            None => NamePattern::Dotted,
        });
        let bounds = stored.bounds.into_iter().map(|(name, bound)| {
            let StoredBound { min, max, one_of, required } = bound;
            (name, Bound { min, max, one_of, required })
        });
        let bounds = bounds.collect();
        let rule = Rule {
            name,
            description,
            only_warns,
            topics,
            except,
            except_frameworks,
            names,
            bounds,
        };
        Record::Rule(Arc::new(rule))
    }
}

impl From<&Team> for StoredTeam {
    fn from(team: &Team) -> StoredTeam {
        let Team { name, description, prefixes, members, partitions_max, bytes_max } = team.clone();
        let (prefixes, members) = (Vec::from_iter(prefixes), Vec::from_iter(members));
        StoredTeam { name, description, prefixes, members, partitions_max, bytes_max }
    }
}

impl From<StoredTeam> for Record {
    fn from(stored: StoredTeam) -> Record {
        let StoredTeam { name, description, prefixes, members, partitions_max, bytes_max } = stored;
        let (prefixes, members) = (prefixes.into_iter().collect(), members.into_iter().collect());
        let team = Team { name, description, prefixes, members, partitions_max, bytes_max };
        Record::Team(Arc::new(team))
    }
}

impl StoredTeamBytes {
    pub(super) fn new(broker: NodeId, bytes: &TeamBytes) -> StoredTeamBytes {
        StoredTeamBytes { broker: broker.0, bytes: bytes.clone() }
    }
}

impl From<StoredTeamBytes> for Record {
    fn from(StoredTeamBytes { broker, bytes }: StoredTeamBytes) -> Record {
        Record::TeamBytes { broker: NodeId(broker), bytes: Arc::new(bytes) }
    }
}
