//! The difference between a cluster and a file.

use std::collections::{BTreeMap, BTreeSet};

use klamm_metadata::Rule;
use klamm_security::is_framework_topic;
use serde_json::{Value, json};

use crate::manifest::{
    Item, Limits, Manifest, TopicSpec, amount, limit_tree, rule_tree, team_tree,
};
use crate::output::escape;
use crate::topic::RETAINING_SETTINGS;

pub(super) const PROTECTION_SETTING: &str = "klamm.delete.protection";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    Create,
    Change,
    Delete,
}

/// What is to happen to one item.
#[derive(Debug)]
pub(super) struct Change {
    pub(super) item: Item,
    pub(super) verb: Verb,
    /// Those that differ, by name, with what they are and are to be. Null is unset.
    pub(super) fields: BTreeMap<String, (Value, Value)>,
}

#[derive(Debug, Default)]
pub(super) struct Plan {
    pub(super) changes: Vec<Change>,
    /// What is not in the file, and would be deleted with `--prune`.
    pub(super) unlisted: Vec<Item>,
    /// Topics that are not in the file, and are never pruned.
    pub(super) spared: Vec<Item>,
}

type Fields = BTreeMap<String, Value>;

impl Plan {
    /// Compares the sections that `file` has.
    pub(super) fn between(live: &Manifest, file: &Manifest, prunes: bool) -> Plan {
        let mut plan = Plan::default();
        let topic = |spec: &TopicSpec, wanted: Option<&TopicSpec>| {
            topic_fields(spec, wanted.unwrap_or(spec))
        };
        let acls =
            |it: &Manifest| Some(it.acls.as_ref()?.iter().map(|acl| (acl.clone(), ())).collect());
        plan.compare(&live.rules, &file.rules, Item::Rule, |rule, _| flat(rule_tree(rule)));
        plan.compare(&live.teams, &file.teams, Item::Team, |team, _| flat(team_tree(team)));
        plan.compare(&live.topics, &file.topics, Item::Topic, topic);
        plan.compare(&acls(live), &acls(file), Item::Acl, |(), _| Fields::new());
        plan.compare(&live.quotas, &file.quotas, Item::Quota, |limits, _| quota_fields(limits));

        // Programs make these for themselves, so no file lists them, and their state is in them.
        let is_a_programs = |item: &Item| matches!(item, Item::Topic(name) if name.starts_with('_') || is_framework_topic(name));
        (plan.spared, plan.unlisted) = plan.unlisted.into_iter().partition(is_a_programs);
        if prunes {
            let deletion = |item| Change { item, verb: Verb::Delete, fields: BTreeMap::new() };
            plan.changes.extend(plan.unlisted.drain(..).map(deletion));
            plan.changes.sort_by(|left, right| left.item.cmp(&right.item));
        }
        plan
    }

    /// `fields` takes a value, and the file's if that is another.
    fn compare<K: Ord + Clone, T>(
        &mut self,
        live: &Option<BTreeMap<K, T>>,
        file: &Option<BTreeMap<K, T>>,
        item: fn(K) -> Item,
        fields: impl Fn(&T, Option<&T>) -> Fields,
    ) {
        let (Some(live), Some(file)) = (live, file) else { return };
        for (key, wanted) in file {
            let present = live.get(key).map(|present| fields(present, Some(wanted)));
            let verb = if present.is_some() { Verb::Change } else { Verb::Create };
            let fields = differences(present.unwrap_or_default(), fields(wanted, None));
            if verb == Verb::Create || !fields.is_empty() {
                self.changes.push(Change { item: item(key.clone()), verb, fields });
            }
        }
        self.unlisted.extend(live.keys().filter(|key| !file.contains_key(key)).cloned().map(item));
    }

    pub(super) fn count(&self, verb: Verb) -> usize {
        self.changes.iter().filter(|change| change.verb == verb).count()
    }

    /// As in "2 to create, 1 to change, 0 to delete".
    pub(super) fn summary(&self) -> String {
        let [create, change, delete] =
            [Verb::Create, Verb::Change, Verb::Delete].map(|it| self.count(it));
        format!("{create} to create, {change} to change, {delete} to delete")
    }

    pub(super) fn text(&self) -> String {
        if self.changes.is_empty() {
            return "No difference.".into();
        }
        let lines = self.changes.iter().flat_map(Change::lines).map(|line| escape(&line) + "\n");
        format!("{}{}.", String::from_iter(lines), self.summary())
    }

    pub(super) fn json(&self) -> Value {
        let named = |item: &Item| json!({ "kind": item.kind(), "name": item.name() });
        let changes = self.changes.iter().map(|Change { item, verb, fields }| {
            let fields =
                fields.iter().map(|(name, (from, to))| (name, json!({ "from": from, "to": to })));
            let mut change = named(item);
            change["action"] = format!("{verb:?}").to_lowercase().into();
            change["fields"] = Value::from_iter(fields);
            change
        });
        let unlisted = self.unlisted.iter().map(named);
        json!({ "changes": Value::from_iter(changes), "unlisted": Value::from_iter(unlisted) })
    }
}

impl Change {
    fn lines(&self) -> Vec<String> {
        let shown = |value: &Value| match value {
            Value::Null => "(unset)".into(),
            Value::String(text) if !text.is_empty() => text.clone(),
            other => other.to_string(),
        };
        let fields = self.fields.iter().map(|(name, (from, to))| match self.verb {
            Verb::Change => format!("    {name}: {} -> {}", shown(from), shown(to)),
            Verb::Create | Verb::Delete => format!("    {name}: {}", shown(to)),
        });
        let sign = match self.verb {
            Verb::Create => '+',
            Verb::Change => '~',
            Verb::Delete => '-',
        };
        [format!("{sign} {}", self.item)].into_iter().chain(fields).collect()
    }

    /// What it takes away that the user should be asked about, whatever the topics hold.
    pub(super) fn losses(&self) -> Vec<String> {
        let has_fewer_replicas = self
            .fields
            .get(Rule::REPLICAS)
            .is_some_and(|(from, to)| from.as_i64().is_none_or(|from| Some(from) > to.as_i64()));
        let is_unset = |name: &&str| self.fields.get(*name).is_some_and(|(_, to)| to.is_null());
        let was_protected =
            self.fields.get(PROTECTION_SETTING).is_some_and(|(from, _)| from == true);
        let mut losses = Vec::new();
        match (self.verb, &self.item) {
            (Verb::Delete, _) => losses.push("is deleted".into()),
            (Verb::Change, Item::Topic(_)) => {
                losses.extend(has_fewer_replicas.then(|| "loses replicas".into()));
                losses.extend(was_protected.then(|| "loses its protection from deletion".into()));
                losses.extend(RETAINING_SETTINGS.into_iter().filter(is_unset).map(|setting| {
                    format!("returns to the default {setting}, which may delete records")
                }));
            }
            _ => {}
        }
        losses.into_iter().map(|loss| escape(&format!("{} {loss}", self.item))).collect()
    }
}

fn differences(mut present: Fields, mut wanted: Fields) -> BTreeMap<String, (Value, Value)> {
    let names = BTreeSet::from_iter(present.keys().chain(wanted.keys()).cloned());
    let pairs = names.into_iter().map(|name| {
        let pair =
            (present.remove(&name).unwrap_or_default(), wanted.remove(&name).unwrap_or_default());
        (name, pair)
    });
    pairs.filter(|(_, (from, to))| from != to).collect()
}

/// Each leaf of `tree` under the keys that lead to it, as in `budget bytes`.
fn flat(tree: Value) -> Fields {
    let Value::Object(branches) = tree else { return [(String::new(), tree)].into() };
    let leaves = branches.into_iter().flat_map(|(key, branch)| {
        flat(branch)
            .into_iter()
            .map(move |(rest, leaf)| (format!("{key} {rest}").trim().into(), leaf))
    });
    leaves.collect()
}

/// A count that `wanted` leaves to the cluster is no difference.
fn topic_fields(topic: &TopicSpec, wanted: &TopicSpec) -> Fields {
    let counts = [
        (Rule::PARTITIONS.into(), json!(wanted.partitions.and(topic.partitions))),
        (Rule::REPLICAS.into(), json!(wanted.replicas.and(topic.replicas))),
    ];
    let settings = topic.settings.iter().map(|(name, value)| (name.clone(), amount(name, value)));
    settings.chain(counts).collect()
}

fn quota_fields(limits: &Limits) -> Fields {
    limits.iter().map(|(name, &limit)| (name.clone(), limit_tree(name, limit))).collect()
}
