//! Reading topics.

use klamm_metadata::{PUBLIC_SETTING, Rule, check_topic_name, is_internal_topic};

use super::Parts;
use super::node::{Read, optional, repeated};
use crate::manifest::yaml::Node;
use crate::manifest::{LABELS, TopicSpec, canonical};
use crate::units;

pub(super) fn topic(name: &str, node: &Node, parts: &mut Parts) -> Read<TopicSpec> {
    check_topic_name(name).map_err(|error| node.problem(error))?;
    if is_internal_topic(name) {
        return Err(node.problem("the cluster looks after this topic itself"));
    }
    let [(owner, _), (description, _), (public, _)] = LABELS;
    let [partitions, replicas, settings, labels @ ..] =
        node.fields([Rule::PARTITIONS, Rule::REPLICAS, "settings", owner, description, public])?;
    let mut topic = TopicSpec {
        partitions: optional(partitions, |count| count.whole(1, i32::MAX))?,
        replicas: optional(replicas, |count| count.whole(1, i16::MAX))?,
        ..TopicSpec::default()
    };
    let labels = LABELS.iter().zip(labels).filter_map(|(&(_, name), it)| Some((name.into(), it?)));
    for (name, node) in labels.chain(named_settings(settings)?) {
        if let Some(first) = parts.insert(name.clone(), node.line) {
            return Err(repeated(node, name, first));
        }
        let value = match &*name {
            PUBLIC_SETTING => node.boolean()?.to_string(),
            _ => setting_value(&name, node)?,
        };
        topic.settings.insert(name.clone(), canonical(&name, value));
    }
    for (name, count) in [(Rule::PARTITIONS, partitions), (Rule::REPLICAS, replicas)] {
        parts.extend(count.map(|count| (name.into(), count.line)));
    }
    Ok(topic)
}

/// What is under `settings`, by each setting's name.
pub(super) fn named_settings(settings: Option<&Node>) -> Read<Vec<(String, &Node)>> {
    let entries = optional(settings, Node::entries)?.unwrap_or_default();
    let named = entries.iter().map(|entry| match entry.key.trim().to_lowercase() {
        name if name == Rule::PARTITIONS || name == Rule::REPLICAS => {
            Err(entry.node.problem(format_args!("{name} belongs beside settings, not under it")))
        }
        name => Ok((name, &entry.node)),
    });
    named.collect()
}

/// A value in the setting's own unit. A list is one with commas.
pub(super) fn setting_value(name: &str, node: &Node) -> Read<String> {
    let text = match node.text() {
        Err(_) if !node.is_null() && !node.is_map() => {
            node.list().iter().map(Node::text).collect::<Read<Vec<_>>>()?.join(",")
        }
        text => text?.into(),
    };
    units::setting(name, text.trim()).map_err(|problem| node.problem(problem))
}
