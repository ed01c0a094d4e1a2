//! From a manifest to the tree that is written as YAML or JSON. What is unset is left out.

use std::collections::BTreeMap;

use klamm_client::QuotaEntity;
use klamm_metadata::{
    Acl, Bound, CLUSTER_RESOURCE, NamePattern, PUBLIC_SETTING, PatternType, Permission,
    ResourceType, Rule, Team, WILDCARD,
};
use serde_json::{Value, json};

use super::{LABELS, Limits, Manifest, TopicSpec};
use crate::units;
use crate::words::word;

impl Manifest {
    pub(crate) fn tree(&self) -> Value {
        let Manifest { cluster, rules, teams, topics, acls, quotas } = self;
        let quotas = quotas.as_ref().map(|all| all.iter().map(quota_tree).collect());
        object([
            ("cluster", json!(cluster)),
            ("rules", named(rules, rule_tree)),
            ("teams", named(teams, team_tree)),
            ("topics", named(topics, topic_tree)),
            ("acls", acls.as_ref().map_or(Value::Null, acl_trees)),
            ("quotas", quotas.unwrap_or_default()),
        ])
    }
}

fn named<T>(section: &Option<BTreeMap<String, T>>, tree: fn(&T) -> Value) -> Value {
    section
        .as_ref()
        .map_or(Value::Null, |all| object(all.iter().map(|(name, it)| (name, tree(it)))))
}

fn object(fields: impl IntoIterator<Item = (impl Into<String>, Value)>) -> Value {
    let set = fields.into_iter().filter(|(_, value)| !value.is_null());
    Value::Object(set.map(|(key, value)| (key.into(), value)).collect())
}

/// `value`, unless it is empty or false.
fn some(value: Value) -> Value {
    let is_empty = match &value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other == "" || other == false,
    };
    if is_empty { Value::Null } else { value }
}

/// A setting's value as a person would write it: `7d`, `3` or `true`.
pub(crate) fn amount(setting: &str, value: &str) -> Value {
    let bare = value.parse::<Value>().ok().filter(|it| it.is_i64() || it.is_boolean());
    let bare = bare.filter(|bare| *bare.to_string() == *value);
    units::show_setting(setting, value).map(Value::from).or(bare).unwrap_or_else(|| value.into())
}

fn size(bytes: u64) -> Value {
    amount("bytes", &bytes.to_string())
}

pub(crate) fn rule_tree(rule: &Rule) -> Value {
    let bound = |name: &str| rule.bounds.get(name).map_or(Value::Null, |it| bound_tree(name, it));
    let settings = rule
        .bounds
        .keys()
        .filter(|name| ![Rule::PARTITIONS, Rule::REPLICAS].contains(&name.as_str()));
    let names = rule.names.as_ref().map(|names| match names {
        NamePattern::Dotted => json!("dotted"),
        NamePattern::Custom { pattern, example } => {
            json!({ "pattern": pattern, "example": example })
        }
    });
    object([
        ("description", some(json!(rule.description))),
        ("mode", json!(if rule.only_warns { "warn" } else { "enforce" })),
        ("topics", json!(rule.topics)),
        ("except", json!(rule.except)),
        ("except-frameworks", some(json!(rule.except_frameworks))),
        ("names", names.unwrap_or_default()),
        (Rule::PARTITIONS, bound(Rule::PARTITIONS)),
        (Rule::REPLICAS, bound(Rule::REPLICAS)),
        ("settings", some(object(settings.map(|name| (name, bound(name)))))),
    ])
}

fn bound_tree(name: &str, Bound { min, max, one_of, required }: &Bound) -> Value {
    let value = |value: &String| amount(name, value);
    object([
        ("min", min.as_ref().map(value).unwrap_or_default()),
        ("max", max.as_ref().map(value).unwrap_or_default()),
        ("one-of", some(one_of.iter().map(value).collect())),
        ("required", some(json!(required))),
    ])
}

pub(crate) fn team_tree(team: &Team) -> Value {
    let bytes = team.bytes_max.map(size).unwrap_or_default();
    object([
        ("description", some(json!(team.description))),
        ("prefixes", json!(team.prefixes)),
        ("members", some(json!(team.members))),
        ("budget", some(object([("partitions", json!(team.partitions_max)), ("bytes", bytes)]))),
    ])
}

fn topic_tree(topic: &TopicSpec) -> Value {
    let mut settings = topic.settings.clone();
    let labels = LABELS.map(|(key, setting)| match settings.remove(setting) {
        Some(value) if setting == PUBLIC_SETTING => (key, amount(setting, &value)),
        text => (key, json!(text)),
    });
    let counts =
        [(Rule::PARTITIONS, json!(topic.partitions)), (Rule::REPLICAS, json!(topic.replicas))];
    let settings = object(settings.iter().map(|(name, value)| (name, amount(name, value))));
    object(counts.into_iter().chain(labels).chain([("settings", some(settings))]))
}

/// One entry for all that a principal may and may not do to some resources from one host.
fn acl_trees<'a>(acls: impl IntoIterator<Item = &'a Acl>) -> Value {
    let mut grouped: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for Acl { resources, grant } in acls {
        grouped.entry((&*grant.principal, resources, &*grant.host)).or_default().push(grant);
    }
    let trees = grouped.into_iter().map(|((principal, resources, host), grants)| {
        let actions = |permission| {
            let grants = grants.iter().filter(|grant| grant.permission == permission);
            some(grants.map(|grant| word(grant.action)).collect())
        };
        let name = match (resources.kind, &*resources.name) {
            (ResourceType::Cluster, CLUSTER_RESOURCE) => json!(true),
            (_, name) => json!(name),
        };
        object([
            ("principal", json!(principal)),
            (word(resources.kind).as_str(), name),
            ("prefixed", some(json!(resources.pattern == PatternType::Prefixed))),
            ("host", json!(Some(host).filter(|&host| host != WILDCARD))),
            ("allow", actions(Permission::Allow)),
            ("deny", actions(Permission::Deny)),
        ])
    });
    trees.collect()
}

fn quota_tree((entity, limits): (&QuotaEntity, &Limits)) -> Value {
    let names = entity.0.iter().rev().map(|(kind, name)| (kind.as_str(), json!(name)));
    let defaults = entity.0.iter().rev().filter(|(_, name)| name.is_none());
    let defaults = ("default", some(defaults.map(|(kind, _)| kind.as_str()).collect()));
    let limits = limits.iter().map(|(name, &limit)| (name.as_str(), limit_tree(name, limit)));
    object(names.chain([defaults]).chain(limits))
}

pub(crate) fn limit_tree(name: &str, limit: f64) -> Value {
    match limit as i64 {
        whole if whole as f64 != limit || whole < 0 => json!(limit),
        whole if name.ends_with("byte_rate") => size(whole as u64),
        whole => json!(whole),
    }
}
