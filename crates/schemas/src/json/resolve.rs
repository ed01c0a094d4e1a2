//! What a `$ref` points to. A URI is only ever a name, looked up among the documents at hand.

use std::ptr;

use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::budget::Budget;
use super::text::quoted;

/// Keywords whose value is a schema or a list of them.
const HOLD_SCHEMAS: [&str; 15] = [
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];

/// Keywords whose value maps names to schemas.
const NAME_SCHEMAS: [&str; 6] =
    ["$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"];

/// `$recursiveAnchor` is a dynamic anchor with this name.
const RECURSIVE: &str = "";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Draft {
    V4,
    V6,
    V7,
    V2019,
    V2020,
}

impl Draft {
    /// What Confluent assumes for a schema that names no draft that it knows.
    const DEFAULT: Self = Self::V7;

    fn declared_by(schema: &Value) -> Option<Self> {
        let uri = schema.get("$schema")?.as_str()?;
        match uri.split_once("://json-schema.org/")?.1.trim_end_matches('#') {
            "draft-04/schema" => Some(Self::V4),
            "draft-06/schema" => Some(Self::V6),
            "draft-07/schema" => Some(Self::V7),
            "draft/2019-09/schema" => Some(Self::V2019),
            "draft/2020-12/schema" => Some(Self::V2020),
            _ => None,
        }
    }
}

/// A document, or a part of one that has its own `$id`.
struct Resource<'a> {
    root: &'a Value,
    uri: String,
    draft: Draft,
}

/// A schema, and the resource that it is in.
#[derive(Clone, Copy)]
pub(super) struct Located<'a> {
    pub(super) schema: &'a Value,
    resource: usize,
}

/// Everything that has a name. The first resource is the schema being parsed.
#[derive(Default)]
pub(super) struct Resolver<'a> {
    resources: Vec<Resource<'a>>,
    by_uri: HashMap<String, usize>,
    by_import_name: HashMap<&'a str, usize>,
    by_root: HashMap<*const Value, usize>,
    anchors: HashMap<(usize, &'a str), &'a Value>,
    /// The resources that declare each dynamic anchor, in order.
    dynamic_anchors: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Resolver<'a> {
    /// An import that names no draft has the root's.
    pub(super) fn new(root: &'a Value, imports: &'a [(&'a str, Value)], budget: &Budget) -> Self {
        let mut resolver = Self::default();
        resolver.add_resource(root, "json-schema:///", Draft::DEFAULT, budget);
        let (base, draft) = (resolver.resources[0].uri.clone(), resolver.resources[0].draft);
        resolver.index(resolver.root(), budget);
        for (name, schema) in imports {
            let uri = join(&base, name, budget);
            let resource = resolver.add_resource(schema, &uri, draft, budget);
            resolver.by_uri.entry(uri).or_insert(resource);
            resolver.by_import_name.insert(name, resource);
            resolver.index(Located { schema, resource }, budget);
        }
        resolver
    }

    pub(super) fn root(&self) -> Located<'a> {
        Located { schema: self.resources[0].root, resource: 0 }
    }

    pub(super) fn draft(&self, at: Located<'a>) -> Draft {
        self.resources[at.resource].draft
    }

    /// Locates `schema`, which is written inside `parent`.
    pub(super) fn inside(&self, parent: Located<'a>, schema: &'a Value) -> Located<'a> {
        let own = self.by_root.get(&ptr::from_ref(schema));
        Located { schema, resource: own.copied().unwrap_or(parent.resource) }
    }

    /// The target of a `$ref`, or what is wrong with it.
    pub(super) fn follow(
        &self,
        from: Located<'a>,
        reference: &str,
        budget: &Budget,
    ) -> Result<Located<'a>, String> {
        let (document, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let resource =
            if document.is_empty() {
                from.resource
            } else {
                let uri = join(&self.resources[from.resource].uri, document, budget);
                *self.by_uri.get(&uri).or_else(|| self.by_import_name.get(document)).ok_or_else(|| {
                format!(
                    "names {}, which is not among the schema's references, and nothing is ever \
                     fetched; register that schema, and add a reference with this name",
                    quoted(document)
                )
            })?
            };
        let start = Located { schema: self.resources[resource].root, resource };
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let target = match fragment.strip_prefix('/') {
            Some(pointer) => pointer.split('/').try_fold(start, |at, token| {
                let child = match at.schema {
                    Value::Array(items) => items.get(token.parse::<usize>().ok()?),
                    other => other.get(token.replace("~1", "/").replace("~0", "~")),
                };
                Some(self.inside(at, child?))
            }),
            None if fragment.is_empty() => Some(start),
            None => (self.anchors.get(&(resource, &*fragment)).copied())
                .map(|schema| Located { schema, resource }),
        };
        target.ok_or_else(|| format!("points to {}, which does not exist", quoted(reference)))
    }

    /// The target of a `$dynamicRef` or `$recursiveRef`, if that is the same for every record.
    pub(super) fn follow_dynamic(
        &self,
        from: Located<'a>,
        reference: &str,
        budget: &Budget,
    ) -> Result<Located<'a>, String> {
        let target = self.follow(from, reference, budget)?;
        let name = reference.split_once('#').map_or(RECURSIVE, |(_, name)| name);
        match self.dynamic_anchors.get(name).map_or(&[][..], Vec::as_slice) {
            declaring if declaring.binary_search(&target.resource).is_err() => Ok(target),
            // The outermost one wins, and every evaluation starts at the root.
            [0, ..] => Ok(Located { schema: self.anchors[&(0, name)], resource: 0 }),
            [_] => Ok(target),
            _ => Err("has a target that depends on the path to it, which is not supported; \
                      declare its anchor in the root schema too, or use $ref"
                .to_owned()),
        }
    }

    fn add_resource(
        &mut self,
        root: &'a Value,
        base: &str,
        outer: Draft,
        budget: &Budget,
    ) -> usize {
        let draft = Draft::declared_by(root).unwrap_or(outer);
        let uri = join(base, id(root, draft).0, budget);
        let resource = self.resources.len();
        self.by_uri.entry(uri.clone()).or_insert(resource);
        self.by_root.insert(root, resource);
        self.resources.push(Resource { root, uri, draft });
        resource
    }

    /// Records the names at and below `at`. This recurses only as deep as the text nests.
    fn index(&mut self, mut at: Located<'a>, budget: &Budget) {
        let Some(keywords) = at.schema.as_object().filter(|_| budget.spend(1)) else { return };
        let Resource { root, ref uri, draft } = self.resources[at.resource];
        let (document, anchor) = id(at.schema, draft);
        let is_ignored = draft <= Draft::V7 && keywords.contains_key("$ref");
        if !document.is_empty() && !is_ignored && !ptr::eq(root, at.schema) {
            at.resource = self.add_resource(at.schema, &uri.clone(), draft, budget);
        }
        let text = |keyword| keywords.get(keyword).and_then(Value::as_str);
        let is_recursive = keywords.get("$recursiveAnchor") == Some(&Value::Bool(true));
        let dynamic = text("$dynamicAnchor").or(is_recursive.then_some(RECURSIVE));
        let anchor = Some(anchor).filter(|name| !name.is_empty());
        for name in [anchor, text("$anchor"), dynamic].into_iter().flatten() {
            self.anchors.entry((at.resource, name)).or_insert(at.schema);
        }
        if let Some(name) = dynamic {
            let declaring = self.dynamic_anchors.entry(name).or_default();
            if let Err(place) = declaring.binary_search(&at.resource) {
                declaring.insert(place, at.resource);
            }
        }
        for schema in subschemas(keywords) {
            self.index(Located { schema, ..at }, budget);
        }
    }
}

/// The two sides of the `#` in a schema's `$id`.
fn id(schema: &Value, draft: Draft) -> (&str, &str) {
    let id = schema.get(if draft == Draft::V4 { "id" } else { "$id" });
    let id = id.and_then(Value::as_str).unwrap_or_default();
    id.split_once('#').unwrap_or((id, ""))
}

fn subschemas(keywords: &Map<String, Value>) -> Vec<&Value> {
    let mut found = Vec::new();
    for (keyword, value) in keywords {
        match value {
            Value::Object(named) if NAME_SCHEMAS.contains(&&**keyword) => {
                found.extend(named.values());
            }
            _ if !HOLD_SCHEMAS.contains(&&**keyword) => {}
            Value::Array(listed) => found.extend(listed),
            single => found.push(single),
        }
    }
    found
}

/// Resolves `reference` against `base`. What is no URI, such as a name with a space, stays as it is.
fn join(base: &str, reference: &str, budget: &Budget) -> String {
    let joined = || {
        let base = referencing::uri::from_str(base).ok()?;
        referencing::uri::resolve_against(&base.borrow(), reference).ok()
    };
    match reference {
        _ if !budget.spend(base.len() + reference.len()) => String::new(),
        "" => base.to_owned(),
        _ => joined().map_or_else(|| reference.to_owned(), |uri| uri.into_string()),
    }
}
