//! From JSON to [`Types`].
//!
//! A name must be defined before it is used, as the specification says. So only a record that is
//! still being defined can be part of a cycle, and a schema prints no deeper than it was written.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value;

use super::Avro;
use super::attributes::{Object, attribute, list, notes, properties, text};
use super::check::Plan;
use super::encode::{Encoder, Notation};
use super::types::{Field, Id, Kind, Members, Name, Notes, Type, Types};
use crate::InvalidSchema::{self, Malformed, TooLarge};
use crate::Source;
use crate::budget::Budget;
use crate::limits::{DEPTH, NAME_BYTES};
use crate::report::brief;
use crate::schema::within;

type Result<T> = std::result::Result<T, InvalidSchema>;

const TYPE_ATTRIBUTES: &[&str] = &[
    "type",
    "name",
    "namespace",
    "doc",
    "aliases",
    "fields",
    "symbols",
    "items",
    "values",
    "size",
];
const FIELD_ATTRIBUTES: &[&str] = &["name", "type", "doc", "default", "order", "aliases"];

/// For checking all of a schema's defaults, which can be defined by one another.
const DEFAULT_STEPS: usize = 4_000_000;

pub(super) fn parse(source: Source<'_>) -> Result<Avro> {
    let mut parser = Parser::default();
    for import in source.imports {
        let parsed = parser.document(import.text);
        parsed.map_err(|it| it.inside(&format!("the reference {}", brief(import.name))))?;
    }
    // Those of the references were judged when they were registered.
    parser.flaw = None;
    let first_own = parser.types.len();
    let root = parser.document(source.text)?;
    parser.check_defaults(first_own)?;
    let Parser { types, flaw, .. } = parser;
    Ok(Avro { plan: Plan::new(&types), types, root, first_own, flaw })
}

#[derive(Default)]
struct Parser {
    types: Types,
    named: HashMap<Arc<str>, Id>,
    /// Unnamed types that have no properties, by keyword and parts. Each is kept once.
    plain: HashMap<(&'static str, Vec<Id>), Id>,
    flaw: Option<InvalidSchema>,
}

impl Parser {
    fn document(&mut self, text: &str) -> Result<Id> {
        let too_deep = || TooLarge(format!("the schema is nested more than {DEPTH} levels deep"));
        match serde_json::from_str(text) {
            Ok(json) if depth(&json) <= DEPTH => self.any(&json, ""),
            Ok(_) => Err(too_deep()),
            Err(error) if error.to_string().starts_with("recursion limit") => Err(too_deep()),
            Err(error) => {
                Err(Malformed(format!("an Avro schema is JSON, and this is not: {error}")))
            }
        }
    }

    /// Parses a type that stands in the namespace `space`.
    fn any(&mut self, json: &Value, space: &str) -> Result<Id> {
        let object = match json {
            Value::String(name) => return self.reference(name, space),
            Value::Array(branches) => return self.union(branches, space),
            Value::Object(object) => object,
            _ => {
                return Err(Malformed(format!(
                    "{json} is no type: write a name, such as \"null\""
                )));
            }
        };
        let kind = match text(object, "type")? {
            "record" | "error" | "enum" | "fixed" => return self.definition(object, space),
            "array" => Kind::Array(self.any(attribute(object, "items")?, space)?),
            "map" => Kind::Map(self.any(attribute(object, "values")?, space)?),
            name => match Kind::primitive(name) {
                Some(kind) => kind,
                None => return self.reference(name, space),
            },
        };
        Ok(self.unnamed(kind, properties(object, |key| TYPE_ATTRIBUTES.contains(&key))))
    }

    fn reference(&mut self, name: &str, space: &str) -> Result<Id> {
        if let Some(kind) = Kind::primitive(name) {
            return Ok(self.unnamed(kind, None));
        }
        let full = Name::new(name, space).0;
        self.named.get(&full).or_else(|| self.named.get(name)).copied().ok_or_else(|| {
            let name = brief(&full);
            Malformed(format!("{name} is not defined: define it first, or add it as a reference"))
        })
    }

    fn union(&mut self, listed: &[Value], space: &str) -> Result<Id> {
        let mut branches = Members::new();
        for branch in listed {
            let id = self.any(branch, space)?;
            if matches!(self.types[id].kind, Kind::Union(_)) {
                return Err(Malformed("a union is directly inside a union: merge them".into()));
            }
            let label = self.types[id].label();
            if !branches.push(label.clone(), id) {
                return Err(Malformed(format!("a union has {label} twice")));
            }
        }
        Ok(self.unnamed(Kind::Union(branches), None))
    }

    fn unnamed(&mut self, kind: Kind, properties: Option<Box<Object>>) -> Id {
        let next = self.types.len();
        if properties.is_none() {
            let parts = match &kind {
                Kind::Array(part) | Kind::Map(part) => vec![*part],
                Kind::Union(branches) => branches.list.clone(),
                _ => Vec::new(),
            };
            let id = *self.plain.entry((kind.keyword(), parts)).or_insert(next);
            if id != next {
                return id;
            }
        }
        let notes = Notes { properties, ..Notes::default() };
        self.types.push(Type::new(kind, None, notes, &self.types));
        next
    }

    fn definition(&mut self, object: &Object, space: &str) -> Result<Id> {
        let space = object.get("namespace").and_then(Value::as_str).unwrap_or(space);
        let name = Name::new(text(object, "name")?, space);
        name.0.split('.').try_for_each(|part| self.check_name(part))?;
        within(name.0.len(), NAME_BYTES, "bytes in a full name")?;
        if Kind::primitive(&name.0).is_some() || name.simple().is_empty() {
            return Err(Malformed(format!("a type cannot be called {:?}", name.0)));
        }

        // The name comes first, so that a record's fields can use it. Its stand-in takes bytes:
        // a record that holds itself has no finite value, and must be walked until that shows.
        let next = self.types.len();
        let id = *self.named.entry(name.0.clone()).or_insert(next);
        if id == next {
            let stand_in =
                Type::new(Kind::Bytes, Some(name.clone()), Notes::default(), &self.types);
            self.types.push(stand_in);
        }
        let defined = self.body(object, &name).map_err(|it| it.inside(name.simple()))?;
        if id == next {
            self.types[id] = defined;
        } else if !self.is_same(&self.types[id], &defined) {
            return Err(Malformed(format!("{} is defined twice, in different ways", name.0)));
        }
        Ok(id)
    }

    fn body(&mut self, object: &Object, name: &Name) -> Result<Type> {
        let keyword = text(object, "type")?;
        let kind = match keyword {
            "enum" => self.symbols(object)?,
            "fixed" => {
                let size = attribute(object, "size")?.as_u64().filter(|&it| it <= i32::MAX as u64);
                Kind::Fixed(
                    size.ok_or(Malformed("\"size\" must be a number of bytes".into()))? as u32
                )
            }
            _ => Kind::Record { fields: self.fields(object, name)?, is_error: keyword == "error" },
        };
        let is_defined =
            |key: &str| TYPE_ATTRIBUTES.contains(&key) || (keyword, key) == ("enum", "default");
        let notes = notes(object, is_defined, |alias| match alias.rsplit_once('.') {
            Some((space, simple)) if space == name.space() => simple,
            _ => alias,
        })?;
        Ok(Type::new(kind, Some(name.clone()), notes, &self.types))
    }

    fn fields(&mut self, record: &Object, name: &Name) -> Result<Members<Field>> {
        let mut fields = Members::new();
        for field in list(record, "fields")? {
            let object = field.as_object();
            let object = object.ok_or(Malformed("each field must be an object".into()))?;
            let field_name = text(object, "name")?;
            self.check_name(field_name)?;
            let field = self.field(object, field_name, name.space());
            let field = field.map_err(|it| it.inside(&format!("field {field_name}")))?;
            if !fields.push(field.name.clone(), field) {
                return Err(Malformed(format!("there are two fields called {field_name}")));
            }
        }
        Ok(fields)
    }

    fn field(&mut self, object: &Object, name: &str, space: &str) -> Result<Field> {
        let order = object.get("order").map(|it| it.as_str().map(str::to_ascii_lowercase));
        let order = match order.as_ref().map(Option::as_deref) {
            None | Some(Some("ascending")) => None,
            Some(Some("descending")) => Some("descending"),
            Some(Some("ignore")) => Some("ignore"),
            _ => return Err(Malformed("\"order\" is ascending, descending or ignore".into())),
        };
        Ok(Field {
            name: name.into(),
            id: self.any(attribute(object, "type")?, space)?,
            default: object.get("default").cloned(),
            has_sound_default: object.contains_key("default"),
            order,
            notes: notes(object, |key| FIELD_ATTRIBUTES.contains(&key), |alias| alias)?,
        })
    }

    fn symbols(&mut self, object: &Object) -> Result<Kind> {
        let mut symbols = Members::<Arc<str>>::new();
        for symbol in list(object, "symbols")? {
            let symbol = symbol.as_str().ok_or(Malformed("each symbol must be a string".into()))?;
            self.check_name(symbol)?;
            let shared = Arc::<str>::from(symbol);
            if !symbols.push(shared.clone(), shared) {
                return Err(Malformed(format!("the symbol {symbol} is listed twice")));
            }
        }
        let default = object.get("default").and_then(Value::as_str).map(|default| {
            let unlisted = || Malformed("the default is not one of the symbols".into());
            symbols.get(default).cloned().ok_or_else(unlisted)
        });
        Ok(Kind::Enum { default: default.transpose()?, symbols })
    }

    fn check_name(&mut self, name: &str) -> Result<()> {
        within(name.len(), NAME_BYTES, "bytes in a name")?;
        let is_sound = name.starts_with(|it: char| it.is_alphabetic() || it == '_')
            && name.chars().all(|it| it.is_alphanumeric() || it == '_');
        if !is_sound {
            let rule = "a name has letters, digits and underscores, and no digit first";
            self.flaw.get_or_insert_with(|| Malformed(format!("{name:?} is no name: {rule}")));
        }
        Ok(())
    }

    /// Whether a second definition may stand for the first, as when two references hold a copy of
    /// one type. The named types inside them have been through this already.
    fn is_same(&self, a: &Type, b: &Type) -> bool {
        let same = |&a: &Id, &b: &Id| {
            a == b || (self.types[a].name.is_none() && self.is_same(&self.types[a], &self.types[b]))
        };
        let same_field = |a: &Field, b: &Field| {
            (&a.name, &a.default, &a.notes.aliases) == (&b.name, &b.default, &b.notes.aliases)
                && same(&a.id, &b.id)
        };
        (&a.name, &a.notes.aliases, &a.notes.properties)
            == (&b.name, &b.notes.aliases, &b.notes.properties)
            && match (&a.kind, &b.kind) {
                (Kind::Array(a), Kind::Array(b)) | (Kind::Map(a), Kind::Map(b)) => same(a, b),
                (Kind::Union(a), Kind::Union(b)) => pairwise(&a.list, &b.list, same),
                (Kind::Record { fields: a, .. }, Kind::Record { fields: b, .. }) => {
                    pairwise(&a.list, &b.list, same_field)
                }
                (a, b) => a == b,
            }
    }

    /// This comes last, since a default may be of a record that was still being defined.
    fn check_defaults(&mut self, first_own: Id) -> Result<()> {
        let (mut budget, mut out) = (Budget::new(DEFAULT_STEPS), Vec::new());
        let mut unsound = Vec::new();
        for (id, record) in self.types.iter().enumerate() {
            let Kind::Record { fields, .. } = &record.kind else { continue };
            for (position, field) in fields.list.iter().enumerate() {
                let Some(default) = &field.default else { continue };
                out.clear();
                let mut encoder =
                    Encoder { types: &self.types, budget: &mut budget, out: &mut out };
                let Err(fault) = encoder.value(field.id, default, Notation::Default, 0) else {
                    continue;
                };
                let fault =
                    fault.of(&format!("the default of {}.{}", record.simple_name(), field.name));
                if budget.is_overdrawn() {
                    return Err(TooLarge("the defaults expand to values far too large".into()));
                }
                if id >= first_own {
                    self.flaw.get_or_insert(Malformed(fault.0));
                }
                unsound.push((id, position));
            }
        }
        for (id, position) in unsound {
            if let Kind::Record { fields, .. } = &mut self.types[id].kind {
                fields.list[position].has_sound_default = false;
            }
        }
        Ok(())
    }
}

fn pairwise<T>(a: &[T], b: &[T], same: impl Fn(&T, &T) -> bool) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
}

fn depth(json: &Value) -> usize {
    match json {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
