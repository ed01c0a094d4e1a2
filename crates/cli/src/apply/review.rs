//! What can be seen to be wrong with a plan without asking the cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_metadata::settings::{BrokerSettings, Defaults};
use klamm_metadata::{Image, Rule};
use klamm_security::{Rulebook, Shape, Situation, Violation, check_teams};

use super::plan::{Plan, Verb};
use crate::manifest::{Item, Live, Problem, Source, TopicSpec};

pub(super) fn problems(source: &Source, live: &Live, plan: &Plan) -> Vec<Problem> {
    let Source { manifest: file, lines, .. } = source;
    let mut problems = unreadable(source, live);
    for change in &plan.changes {
        if let (Item::Topic(_), Some((from, to))) =
            (&change.item, change.fields.get(Rule::PARTITIONS))
            && from.as_i64() > to.as_i64()
        {
            let message = format!("it has {from} partitions, and partitions cannot be removed");
            problems.push(lines.of_part(&change.item, Rule::PARTITIONS, message));
        }
    }
    let teams = outcome(&live.manifest.teams, &file.teams, plan, Item::Team);
    if let Err((team, invalid)) = check_teams(teams) {
        problems.push(lines.of_part(&Item::Team(team.name.clone()), &invalid.part, &invalid));
    }
    let broken = violations(source, live, plan).into_iter().filter(|(_, it)| !it.rule.only_warns);
    problems.extend(broken.map(|(item, violation)| {
        let part = violation.bound.as_deref().unwrap_or_default();
        lines.of_part(item, part, format_args!("it would break {violation}"))
    }));
    problems
}

/// A section cannot be made to match unless it can be read.
fn unreadable(Source { manifest: file, lines, .. }: &Source, live: &Live) -> Vec<Problem> {
    let sizes = [
        ("rules", file.rules.as_ref().map(BTreeMap::len)),
        ("teams", file.teams.as_ref().map(BTreeMap::len)),
        ("acls", file.acls.as_ref().map(|acls| acls.len())),
        ("quotas", file.quotas.as_ref().map(BTreeMap::len)),
    ];
    let sections = sizes.into_iter().filter_map(|(section, size)| {
        let message = match (size?, live.lacking.get(section)) {
            (1.., Some(why)) => format!("the cluster cannot have {section}, because {why}"),
            _ if live.hidden.contains(section) => {
                format!("you may not read the cluster's {section}")
            }
            _ => return None,
        };
        Some(lines.of_section(section, message))
    });
    let topics = live
        .hidden_topics
        .iter()
        .map(|name| lines.of_part(&Item::Topic(name.clone()), "", "you may not read its settings"));
    sections.chain(topics).collect()
}

/// What a section will hold once the plan is carried out.
fn outcome<'a, T>(
    live: &'a Option<BTreeMap<String, T>>,
    file: &'a Option<BTreeMap<String, T>>,
    plan: &Plan,
    item: fn(String) -> Item,
) -> Vec<&'a T> {
    let mut all = BTreeMap::from_iter(live.iter().flatten().chain(file.iter().flatten()));
    let is_deleted = |name: &String| {
        let found = plan.changes.binary_search_by(|change| change.item.cmp(&item(name.clone())));
        found.is_ok_and(|index| plan.changes[index].verb == Verb::Delete)
    };
    all.retain(|name, _| !is_deleted(name));
    all.into_values().collect()
}

/// How the plan's topics would break the rules that are in force after it, which the cluster cannot
/// say beforehand. What depends on the cluster's defaults is left for it to judge.
pub(super) fn violations<'a>(
    source: &Source,
    live: &Live,
    plan: &'a Plan,
) -> Vec<(&'a Item, Violation)> {
    let rules = outcome(&live.manifest.rules, &source.manifest.rules, plan, Item::Rule);
    let rules = Vec::from_iter(rules.into_iter().cloned().map(Arc::new));
    let (rulebook, image, node) =
        (Rulebook::new(&rules), Image::default(), BrokerSettings::default());
    let defaults = Defaults::of(&image, &node);
    let mut violations = Vec::new();
    for change in &plan.changes {
        let Item::Topic(name) = &change.item else { continue };
        let Some(wanted) = source.manifest.topic(name) else { continue };
        let present = live.manifest.topic(name);
        let before = present.map(|it| Situation { shape: shape(name, it, None), defaults });
        let after = Situation { shape: shape(name, wanted, present), defaults };
        let is_certain = |violation: &Violation| match violation.bound.as_deref() {
            None => true,
            Some(Rule::PARTITIONS) => wanted.partitions.is_some(),
            Some(Rule::REPLICAS) => wanted.replicas.is_some(),
            Some(it) => wanted.settings.contains_key(it) || violation.rule.bounds[it].required,
        };
        let found = rulebook.violations(before, after).into_iter().filter(is_certain);
        violations.extend(found.map(|violation| (&change.item, violation)));
    }
    violations
}

/// A count that is not known is taken to be large, so that it caps no `min.insync.replicas`.
fn shape<'a>(name: &'a str, topic: &'a TopicSpec, present: Option<&TopicSpec>) -> Shape<'a> {
    let partitions = topic.partitions.or(present.and_then(|it| it.partitions)).unwrap_or(i32::MAX);
    let replicas = topic.replicas.or(present.and_then(|it| it.replicas)).unwrap_or(i16::MAX);
    let (partitions, replicas) = (partitions as usize, [replicas as usize; 2]);
    Shape { name, partitions, replicas, overrides: &topic.settings }
}
