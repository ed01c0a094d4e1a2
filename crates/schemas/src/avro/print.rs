//! The text that registries store: the attributes and order of Java's `Schema.toString()`.
//!
//! The specification's Parsing Canonical Form drops defaults and aliases, so it is no identity.

use serde_json::Value;

use super::Avro;
use super::attributes::Object;
use super::types::{Field, Id, Kind, Name, Notes, Types};
use crate::format::Order;

/// `order` is that of aliases, and of the members of properties and defaults.
pub(super) fn print(schema: &Avro, order: Order) -> String {
    let is_defined = (0..schema.types.len()).map(|id| id < schema.first_own).collect();
    Printer { types: &schema.types, order, is_defined }.any(schema.root, "").to_string()
}

struct Printer<'a> {
    types: &'a Types,
    order: Order,
    /// For each named type, whether a reader of the text has met its definition.
    is_defined: Vec<bool>,
}

impl Printer<'_> {
    fn any(&mut self, id: Id, space: &str) -> Value {
        let it = &self.types[id];
        let mut object = Object::new();
        let mut put = |key: &str, value: Value| drop(object.insert(key.to_owned(), value));
        let is_error = matches!(it.kind, Kind::Record { is_error: true, .. });
        put("type", if is_error { "error" } else { it.kind.keyword() }.into());
        if let Some(name) = &it.name {
            if std::mem::replace(&mut self.is_defined[id], true) {
                return reference(name, space).into();
            }
            put("name", name.simple().into());
            if name.space() != space {
                put("namespace", name.space().into());
            }
            if let Some(doc) = &it.notes.doc {
                put("doc", doc.as_str().into());
            }
        }
        match &it.kind {
            Kind::Union(branches) => {
                return branches.list.iter().map(|&branch| self.any(branch, space)).collect();
            }
            Kind::Array(items) => put("items", self.any(*items, space)),
            Kind::Map(values) => put("values", self.any(*values, space)),
            Kind::Record { fields, .. } => {
                let space = it.name.as_ref().map_or("", Name::space);
                put("fields", fields.list.iter().map(|field| self.field(field, space)).collect());
            }
            Kind::Enum { symbols, default } => {
                put("symbols", symbols.list.iter().map(|symbol| &**symbol).collect());
                if let Some(default) = default {
                    put("default", (**default).into());
                }
            }
            Kind::Fixed(size) => put("size", (*size).into()),
            primitive if it.notes.properties.is_none() => return primitive.keyword().into(),
            _ => {}
        }
        object.extend(self.properties(&it.notes));
        object.extend(self.aliases(&it.notes));
        object.into()
    }

    fn field(&mut self, field: &Field, space: &str) -> Value {
        let attributes = [
            ("name", Some((*field.name).into())),
            ("type", Some(self.any(field.id, space))),
            ("doc", field.notes.doc.as_deref().map(Value::from)),
            ("default", field.default.clone().map(|default| self.ordered(default))),
            ("order", field.order.map(Value::from)),
        ];
        let present = attributes.into_iter().filter_map(|(key, it)| Some((key.to_owned(), it?)));
        present.chain(self.aliases(&field.notes)).chain(self.properties(&field.notes)).collect()
    }

    fn properties(&self, notes: &Notes) -> Object {
        let mut properties = notes.properties.as_deref().cloned().unwrap_or_default();
        if self.order == Order::Sorted {
            properties.sort_keys();
            properties.values_mut().for_each(Value::sort_all_objects);
        }
        properties
    }

    fn aliases(&self, notes: &Notes) -> Option<(String, Value)> {
        let mut aliases = notes.aliases.clone();
        if self.order == Order::Sorted {
            aliases.sort();
        }
        (!aliases.is_empty()).then(|| ("aliases".to_owned(), aliases.into()))
    }

    fn ordered(&self, mut value: Value) -> Value {
        if self.order == Order::Sorted {
            value.sort_all_objects();
        }
        value
    }
}

/// How a type that is already defined is written inside the namespace `space`.
fn reference<'a>(name: &'a Name, space: &str) -> &'a str {
    let simple = name.simple();
    let is_keyword = Kind::primitive(simple).is_some()
        || ["record", "enum", "array", "map", "union", "fixed"].contains(&simple);
    if name.space() == space && !is_keyword { simple } else { &name.0 }
}
