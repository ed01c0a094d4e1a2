//! Reading rules and teams.

use std::collections::BTreeSet;

use klamm_metadata::{Bound, NamePattern, Rule, Team};
use klamm_security::{Invalid, check_rule, check_team};

use super::Parts;
use super::node::{Read, optional, repeated};
use super::topic::{named_settings, setting_value};
use crate::manifest::Problem;
use crate::manifest::yaml::Node;
use crate::units;
use crate::words::{is_spelling, principal};

pub(super) fn rule(name: &str, node: &Node, parts: &mut Parts) -> Read<Rule> {
    let keys = [
        "description",
        "mode",
        "topics",
        "except",
        "except-frameworks",
        "names",
        "settings",
        Rule::PARTITIONS,
        Rule::REPLICAS,
    ];
    let fields = node.fields(keys)?;
    let [description, mode, topics, except, frameworks, names, settings, partitions, replicas] =
        fields;
    let mut rule = Rule {
        name: name.into(),
        description: optional(description, Node::string)?.unwrap_or_default(),
        only_warns: optional(mode, |it| it.choice(&[("enforce", false), ("warn", true)]))?
            == Some(true),
        topics: optional(topics, Node::string)?,
        except: optional(except, Node::string)?,
        except_frameworks: optional(frameworks, Node::boolean)? == Some(true),
        names: optional(names, |names| name_pattern(names, parts))?,
        ..Rule::default()
    };
    let counts = [(Rule::PARTITIONS, partitions), (Rule::REPLICAS, replicas)].into_iter();
    let counts = counts.filter_map(|(name, node)| Some((name.to_owned(), node?)));
    for (name, node) in counts.chain(named_settings(settings)?) {
        if let Some(first) = parts.insert(name.clone(), node.line) {
            return Err(repeated(node, name, first));
        }
        rule.bounds.insert(name.clone(), bound(&name, node)?);
    }
    note_lines(parts, keys, fields);
    check_rule(&rule).map_err(|invalid| placed(invalid, node, parts))
}

fn name_pattern(node: &Node, parts: &mut Parts) -> Read<NamePattern> {
    let expected = || node.problem("names is either `dotted` or has a `pattern` and an `example`");
    if !node.is_map() {
        return is_spelling(node.text()?, "dotted")
            .then_some(NamePattern::Dotted)
            .ok_or_else(expected);
    }
    let [Some(pattern), Some(example)] = node.fields(["pattern", "example"])? else {
        return Err(expected());
    };
    parts.extend([("names".into(), pattern.line), ("example".into(), example.line)]);
    Ok(NamePattern::Custom { pattern: pattern.string()?, example: example.string()? })
}

/// A bare value is the only one allowed, and a bare list is `one-of`.
fn bound(name: &str, node: &Node) -> Read<Bound> {
    let value = |node| setting_value(name, node);
    let values = |node: &Node| node.list().iter().map(|it| setting_value(name, it)).collect();
    if !node.is_map() {
        return Ok(Bound { one_of: values(node)?, ..Bound::default() });
    }
    let [min, max, one_of, required] = node.fields(["min", "max", "one-of", "required"])?;
    Ok(Bound {
        min: optional(min, value)?,
        max: optional(max, value)?,
        one_of: optional(one_of, values)?.unwrap_or_default(),
        required: optional(required, Node::boolean)? == Some(true),
    })
}

pub(super) fn team(name: &str, node: &Node, parts: &mut Parts) -> Read<Team> {
    let keys = ["description", "prefixes", "members", "budget"];
    let fields @ [description, prefixes, members, budget] = node.fields(keys)?;
    let [partitions, bytes] =
        optional(budget, |budget| budget.fields(["partitions", "bytes"]))?.unwrap_or_default();
    let size = |node: &Node| units::bytes(node.text()?).map_err(|problem| node.problem(problem));
    let team = Team {
        name: name.into(),
        description: optional(description, Node::string)?.unwrap_or_default(),
        prefixes: each(prefixes, Node::string)?,
        members: each(members, |member| member.text().map(principal))?,
        partitions_max: optional(partitions, |count| count.whole(0, i64::MAX as u64))?,
        bytes_max: optional(bytes, size)?,
    };
    note_lines(parts, keys, fields);
    check_team(&team).map_err(|invalid| placed(invalid, node, parts))?;
    Ok(team)
}

fn each(list: Option<&Node>, read: fn(&Node) -> Read<String>) -> Read<BTreeSet<String>> {
    list.map(Node::list).unwrap_or_default().iter().map(read).collect()
}

fn note_lines<const N: usize>(parts: &mut Parts, keys: [&str; N], fields: [Option<&Node>; N]) {
    for (key, node) in keys.into_iter().zip(fields).filter_map(|(key, it)| Some((key, it?))) {
        parts.entry(key.into()).or_insert(node.line);
    }
}

fn placed(Invalid { part, message }: Invalid, node: &Node, parts: &Parts) -> Problem {
    Problem::at(parts.get(&part).copied().unwrap_or(node.line), message)
}
