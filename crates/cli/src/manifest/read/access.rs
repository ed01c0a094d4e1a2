//! Reading ACLs and quotas.

use std::collections::{BTreeMap, BTreeSet};

use klamm_client::QuotaEntity;
use klamm_metadata::{
    Acl, Action, CLUSTER_RESOURCE, Grant, PatternType, Permission, ResourcePattern, ResourceType,
    WILDCARD,
};

use super::node::{Read, optional, repeated, unknown_key};
use super::{Parts, Reader};
use crate::manifest::yaml::{Entry, Node};
use crate::manifest::{Item, Limits, RESOURCE_KEYS};
use crate::units;
use crate::words::{is_spelling, principal, word};

const GRANT_KEYS: [&str; 5] = ["principal", "allow", "deny", "prefixed", "host"];
const ENTITY_KEYS: [&str; 3] = ["user", "client-id", "ip"];

impl Reader {
    /// Two entries may well overlap, so an ACL may be given twice.
    pub(super) fn acls(&mut self, section: &Node) -> BTreeSet<Acl> {
        let actions = Vec::from_iter(Action::ALL.iter().map(|&action| (word(action), action)));
        let mut all = BTreeSet::new();
        for node in items(section) {
            for acl in self.keep(acls(node, &actions)).into_iter().flatten() {
                if all.insert(acl.clone()) {
                    self.place(Item::Acl(acl), node, Parts::new());
                }
            }
        }
        all
    }

    pub(super) fn quotas(&mut self, section: &Node) -> BTreeMap<QuotaEntity, Limits> {
        let mut all = BTreeMap::new();
        for node in items(section) {
            let mut parts = Parts::new();
            if let Some((entity, limits)) = self.keep(quota(node, &mut parts)) {
                self.place(Item::Quota(entity.clone()), node, parts);
                all.insert(entity, limits);
            }
        }
        all
    }
}

/// `{}` is as empty as `[]`.
fn items(section: &Node) -> &[Node] {
    if section.entries().is_ok_and(<[_]>::is_empty) { &[] } else { section.list() }
}

fn acls(node: &Node, actions: &[(String, Action)]) -> Read<Vec<Acl>> {
    let ([who, allow, deny, prefixed, host], rest) = node.fields_and_rest(GRANT_KEYS)?;
    let resources = resources(node, &rest, optional(prefixed, Node::boolean)? == Some(true))?;
    let who = who.ok_or_else(|| node.problem("an ACL needs a principal, such as User:alice"))?;
    let principal = match who.text()? {
        exact if who.is_quoted() && exact.contains(':') => exact.into(),
        typed => principal(typed),
    };
    let host = optional(host, Node::text)?.unwrap_or(WILDCARD);
    let mut acls = Vec::new();
    for (permission, list) in [(Permission::Allow, allow), (Permission::Deny, deny)] {
        for action in list.map(Node::list).unwrap_or_default() {
            let (principal, action) = (principal.as_str().into(), action.choice(actions)?);
            let grant = Grant { principal, host: host.into(), action, permission };
            let acl = Acl { resources: resources.clone(), grant };
            acl.check().map_err(|invalid| node.problem(invalid))?;
            acls.push(acl);
        }
    }
    if acls.is_empty() {
        return Err(node.problem("an ACL needs actions under allow or deny, such as [read, write]"));
    }
    Ok(acls)
}

fn resources(acl: &Node, entries: &[&Entry], is_prefixed: bool) -> Read<ResourcePattern> {
    let keys = RESOURCE_KEYS.map(|(key, _)| key);
    let kinds = entries.iter().map(|entry| {
        let known = RESOURCE_KEYS.iter().find(|(key, _)| is_spelling(&entry.key, key));
        let unknown = || unknown_key(entry, &[&GRANT_KEYS[..], &keys].concat());
        known.map(|&(_, kind)| (kind, &entry.node)).ok_or_else(unknown)
    });
    let [(kind, node)] = kinds.collect::<Read<Vec<_>>>()?[..] else {
        return Err(acl.problem(format_args!("an ACL has exactly one of: {}", keys.join(", "))));
    };
    let name = match node.text()? {
        _ if kind == ResourceType::Cluster && node.boolean() == Ok(true) => CLUSTER_RESOURCE,
        name if name.ends_with('*') && !node.is_quoted() => {
            return Err(node
                .problem("a * at the end is no wildcard; take it off, and add `prefixed: true`"));
        }
        name => name,
    };
    let pattern = if is_prefixed { PatternType::Prefixed } else { PatternType::Literal };
    Ok(ResourcePattern { kind, pattern, name: name.into() })
}

fn quota(node: &Node, parts: &mut Parts) -> Read<(QuotaEntity, Limits)> {
    let [user, client, ip] = ENTITY_KEYS;
    let ([defaults, names @ ..], rest) = node.fields_and_rest(["default", user, client, ip])?;
    let mut entity = QuotaEntity::default();
    for (kind, name) in
        ENTITY_KEYS.into_iter().zip(names).filter_map(|(kind, it)| Some((kind, it?)))
    {
        if matches!(name.text()?, "<default>" | "default") && !name.is_quoted() {
            let message =
                format!("write `default: {kind}` for the default, or put a real name in quotes");
            return Err(name.problem(message));
        }
        entity.0.insert(kind.into(), Some(name.string()?));
    }
    for default in defaults.map(Node::list).unwrap_or_default() {
        let kind = default.choice(&ENTITY_KEYS.map(|kind| (kind, kind)))?;
        if entity.0.insert(kind.into(), None).is_some() {
            return Err(default.problem(format_args!("the quota already names its {kind}")));
        }
    }
    let mut limits = Limits::new();
    for Entry { key, node } in rest {
        let name = key.trim().to_lowercase().replace(['-', '.'], "_");
        if let Some(first) = parts.insert(name.clone(), node.line) {
            return Err(repeated(node, name, first));
        }
        limits.insert(name.clone(), limit(&name, node)?);
    }
    if entity.0.is_empty() || limits.is_empty() {
        return Err(node.problem(
            "a quota needs a user, client-id, ip or default, and a limit such as producer_byte_rate",
        ));
    }
    Ok((entity, limits))
}

fn limit(name: &str, node: &Node) -> Read<f64> {
    let text = node.text()?.trim();
    match text.parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(number),
        _ if name.ends_with("byte_rate") => {
            let bytes = units::bytes(text.trim_end_matches("/s"));
            bytes.map(|bytes| bytes as f64).map_err(|problem| node.problem(problem))
        }
        _ => Err(node.problem(format_args!("expected a number for {name}, not {text:?}"))),
    }
}
