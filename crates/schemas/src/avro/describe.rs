//! Types in a few words, for refusals and for lists of changes.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::Avro;
use super::types::{Field, Id, Kind, Notes, Type, Types};
use crate::limits::NAME_BYTES;
use crate::outline::Declaration;

/// A type as a field uses it, such as `null | array<Item>`.
pub(super) fn usage(types: &Types, id: Id) -> String {
    let it = &types[id];
    match &it.kind {
        _ if it.name.is_some() => it.simple_name().to_owned(),
        Kind::Array(items) => format!("array<{}>", usage(types, *items)),
        Kind::Map(values) => format!("map<{}>", usage(types, *values)),
        Kind::Union(branches) if branches.list.is_empty() => "an empty union".to_owned(),
        Kind::Union(branches) => {
            Vec::from_iter(branches.list.iter().map(|&branch| usage(types, branch))).join(" | ")
        }
        primitive => format!("{}{}", primitive.keyword(), logical(it)),
    }
}

fn logical(it: &Type) -> String {
    let declared = it.notes.properties.as_ref().and_then(|all| all.get("logicalType")?.as_str());
    match (it.decimal, declared) {
        (Some(decimal), _) => format!(" ({decimal})"),
        (None, Some(name)) => format!(" ({name})"),
        (None, None) => String::new(),
    }
}

fn aliases(notes: &Notes) -> String {
    String::from_iter(notes.aliases.iter().map(|alias| format!(", alias {alias}")))
}

fn field(types: &Types, field: &Field) -> String {
    let default = field.default.as_ref().map(|it| format!(", default {it}")).unwrap_or_default();
    format!("{}{default}{}", usage(types, field.id), aliases(&field.notes))
}

/// A named type, without a record's fields.
fn definition(it: &Type) -> String {
    let details = match &it.kind {
        Kind::Enum { symbols, default } => {
            let default = default.as_ref().map(|it| format!(", default {it}")).unwrap_or_default();
            format!(" {{{}}}{default}", symbols.list.join(", "))
        }
        Kind::Fixed(size) => format!(" of {size} bytes{}", logical(it)),
        _ => String::new(),
    };
    format!("{} {}{details}{}", it.kind.keyword(), it.label(), aliases(&it.notes))
}

/// Every named type and field that a value can hold, each by the shortest path to it.
pub(super) fn outline(schema: &Avro) -> Vec<Declaration> {
    let Avro { types, root, .. } = schema;
    let mut all = Vec::new();
    let mut declare = |key, field, description| all.push(Declaration { key, field, description });
    if types[*root].name.is_none() {
        declare(String::new(), schema.root_name().to_owned(), usage(types, *root));
    }
    let (mut seen, mut simple_names) = (HashSet::default(), HashSet::default());
    let mut pending = VecDeque::from([(*root, schema.root_name().to_owned())]);
    while let Some((id, mut path)) = pending.pop_front() {
        let it = &types[id];
        if !seen.insert(id) {
            continue;
        }
        // A type is the same one in another namespace, unless that is all that sets two apart.
        let simple = it.simple_name();
        let key = if simple_names.insert(simple) { simple.into() } else { it.label() };
        if it.name.is_some() {
            declare(key.to_string(), simple.to_owned(), definition(it));
            if path.len() > NAME_BYTES {
                path = simple.to_owned();
            }
        }
        match &it.kind {
            Kind::Array(items) => pending.push_back((*items, path + "[]")),
            Kind::Map(values) => pending.push_back((*values, path + "{}")),
            Kind::Union(branches) => {
                pending.extend(branches.list.iter().map(|&branch| {
                    (branch, format!("{path}{}", branch_step(types, &branches.list, branch)))
                }));
            }
            Kind::Record { fields, .. } => {
                for it in &fields.list {
                    let path = format!("{path}.{}", it.name);
                    declare(format!("{key} {}", it.name), path.clone(), field(types, it));
                    pending.push_back((it.id, path));
                }
            }
            _ => {}
        }
    }
    all
}

/// What a path says of a union's branch: its name, unless the only other branch is null.
pub(super) fn branch_step(types: &Types, branches: &[Id], branch: Id) -> String {
    let is_only = branches.iter().all(|&it| it == branch || matches!(types[it].kind, Kind::Null));
    match &types[branch].name {
        Some(name) if !is_only => format!("<{}>", name.simple()),
        _ => String::new(),
    }
}
