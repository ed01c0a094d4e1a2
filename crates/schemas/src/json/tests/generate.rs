//! Random schemas, edits and values, from a vocabulary small enough that they often meet.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::{DRAFT_4, DRAFT_6, DRAFT_7, DRAFT_2019, DRAFT_2020};

const DRAFTS: [&str; 5] = [DRAFT_4, DRAFT_6, DRAFT_7, DRAFT_2019, DRAFT_2020];
const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];
const NAMES: [&str; 5] = ["a", "b", "c", "s_a", "i_b"];
const PATTERNS: [&str; 5] = ["^s_", "^i_", "a", "^[a-c]$", "^s"];
const STRINGS: [&str; 6] = ["", "a", "bb", "s_a", "i_bb", "éé"];
const NUMBERS: [f64; 4] = [-0.5, 0.5, 1.5, 2.25];

/// The keywords that go together: for objects, arrays, strings, numbers, and anything.
const GROUPS: [&[&str]; 5] = [
    &[
        "properties",
        "properties",
        "properties",
        "required",
        "additionalProperties",
        "additionalProperties",
        "patternProperties",
        "propertyNames",
        "dependencies",
        "unevaluatedProperties",
        "minProperties",
        "maxProperties",
    ],
    &["items", "tuple", "contains", "uniqueItems", "unevaluatedItems", "minItems", "maxItems"],
    &["minLength", "maxLength", "pattern"],
    &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
    &["type", "enum", "const", "anyOf", "anyOf", "oneOf", "oneOf", "allOf", "not", "if", "$ref"],
];

pub(super) struct Generator {
    rng: Rng,
    draft: &'static str,
}

impl Generator {
    pub(super) fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), draft: DRAFTS[seed as usize % DRAFTS.len()] }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn some<T>(&mut self, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.rng.usize(1..=3)).map(|_| make(self)).collect()
    }

    fn distinct(&mut self, mut make: impl FnMut(&mut Self) -> Value) -> Value {
        let mut values = self.some(&mut make);
        values.sort_by_key(Value::to_string);
        values.dedup();
        values.into()
    }

    pub(super) fn document(&mut self) -> Value {
        let mut root = self.schema(2);
        root["$schema"] = self.draft.into();
        root["definitions"] = json!({ "shared": self.schema(1) });
        root
    }

    fn schema(&mut self, depth: usize) -> Value {
        let mut schema = json!({});
        let group = if depth == 0 { self.rng.usize(2..5) } else { self.pick(&[0, 0, 1, 4, 4]) };
        if group < 4 && self.rng.u8(..5) > 0 {
            schema["type"] = TYPES[group + usize::from(group == 3 && self.rng.bool())].into();
        }
        for _ in 0..self.rng.usize(1..=1 + depth) {
            let group = if self.rng.u8(..8) == 0 { 4 } else { group };
            let keyword = self.pick(GROUPS[group]);
            self.set(&mut schema, keyword, depth);
        }
        schema
    }

    fn set(&mut self, schema: &mut Value, keyword: &str, depth: usize) {
        let inner = depth.saturating_sub(1);
        let is_modern = [DRAFT_2019, DRAFT_2020].contains(&self.draft);
        let subschemas = |it: &mut Self| Value::from(it.some(|it| it.schema(inner)));
        let rest = |it: &mut Self| if it.rng.bool() { false.into() } else { it.schema(inner) };
        let names = |it: &mut Self| it.distinct(|it| it.pick(&NAMES).into());
        let value = match keyword {
            "type" => self.distinct(|it| it.pick(&TYPES).into()),
            "enum" => self.distinct(|it| it.value(inner)),
            "const" => self.value(inner),
            "anyOf" | "oneOf" | "allOf" | "not" | "if" if depth == 0 => return,
            "anyOf" | "oneOf" | "allOf" => subschemas(self),
            "if" => {
                schema[self.pick(&["then", "else"])] = self.schema(inner);
                schema["then"] = self.schema(inner);
                self.schema(inner)
            }
            "not" | "items" => self.schema(inner),
            "$ref" => self.pick(&["#", "#/definitions/shared"]).into(),
            "properties" => {
                for name in self.some(|it| it.pick(&NAMES)) {
                    schema[keyword][name] = self.schema(inner);
                }
                return;
            }
            "patternProperties" => {
                return schema[keyword][self.pick(&PATTERNS)] = self.schema(inner);
            }
            "dependencies" => {
                let (keyword, value) = match self.rng.bool() {
                    true => (if is_modern { "dependentRequired" } else { keyword }, names(self)),
                    false => {
                        (if is_modern { "dependentSchemas" } else { keyword }, self.schema(inner))
                    }
                };
                return schema[keyword][self.pick(&NAMES)] = value;
            }
            "required" => names(self),
            "additionalProperties" | "unevaluatedProperties" | "unevaluatedItems" => rest(self),
            "propertyNames" => json!({ "maxLength": self.rng.u8(1..4) }),
            "tuple" => {
                let is_2020 = self.draft == DRAFT_2020;
                if self.rng.bool() {
                    schema[if is_2020 { "items" } else { "additionalItems" }] = rest(self);
                }
                return schema[if is_2020 { "prefixItems" } else { "items" }] = subschemas(self);
            }
            "contains" => {
                schema[self.pick(&["minContains", "maxContains"])] = self.rng.u8(..3).into();
                self.schema(inner)
            }
            "uniqueItems" => self.rng.bool().into(),
            "pattern" => self.pick(&PATTERNS).into(),
            "exclusiveMinimum" | "exclusiveMaximum" if self.draft == DRAFT_4 => {
                schema[keyword["exclusive".len()..].to_lowercase()] = self.number();
                self.rng.bool().into()
            }
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => self.number(),
            "multipleOf" => self.pick(&[0.25, 0.5, 1.0, 2.0, 4.0]).into(),
            _ => self.rng.u8(..4).into(),
        };
        schema[keyword] = value;
    }

    /// A next version: one or two keywords somewhere are dropped, added or changed.
    pub(super) fn edit(&mut self, document: &Value) -> Value {
        let mut document = document.clone();
        for _ in 0..self.rng.usize(1..=2) {
            let mut places = Vec::new();
            subschemas(&document, String::new(), &mut places);
            let is_used = document.to_string().contains("#/definitions");
            places.retain(|place| is_used || !place.starts_with("/definitions"));
            let schema = document.pointer_mut(&places[self.rng.usize(..places.len())]).unwrap();
            let present = schema.as_object().unwrap().keys().cloned();
            let present =
                Vec::from_iter(present.filter(|it| it != "$schema" && it != "definitions"));
            let group =
                GROUPS.iter().find(|it| present.iter().any(|key| it[1..].contains(&&**key)));
            match (self.rng.choice(&present), self.rng.u8(..4)) {
                (Some(keyword), 0) => _ = schema.as_object_mut().unwrap().remove(keyword),
                (Some(keyword), 1 | 2) if keyword.ends_with("imum") => flip_bound(schema, keyword),
                (Some(keyword), 1) => self.resize(&mut schema[keyword]),
                (Some(keyword), 2) if GROUPS.concat().contains(&&**keyword) => {
                    self.set(schema, keyword, 1);
                }
                _ => {
                    let keyword = self.pick(group.unwrap_or(&GROUPS[4]));
                    self.set(schema, keyword, 1);
                }
            }
        }
        document
    }

    fn resize(&mut self, value: &mut Value) {
        match value {
            Value::Array(schemas) if schemas.iter().any(Value::is_object) && self.rng.bool() => {
                schemas.push(self.schema(1));
            }
            Value::Array(items) if items.len() > 1 => _ = items.pop(),
            Value::Object(members) => members.retain(|_, _| self.rng.bool()),
            _ => {}
        }
    }

    fn number(&mut self) -> Value {
        if self.rng.bool() { self.rng.i8(-1..5).into() } else { self.pick(&NUMBERS).into() }
    }

    fn value(&mut self, depth: usize) -> Value {
        let name = self.pick(&TYPES[if depth == 0 { 2 } else { 0 }..]);
        self.typed(name, &Value::Null, &Value::Null, depth)
    }

    /// A value that has a fair chance to fit `schema`, which is part of `root`.
    pub(super) fn value_for(&mut self, schema: &Value, root: &Value, depth: usize) -> Value {
        let mut leads = Vec::from_iter(schema.get("then"));
        for keyword in ["anyOf", "oneOf", "allOf"] {
            leads.extend(schema[keyword].as_array().into_iter().flatten());
        }
        leads.extend(schema["$ref"].as_str().and_then(|uri| root.pointer(&uri[1..])));
        let listed = schema["enum"].as_array().and_then(|values| self.rng.choice(values));
        match (self.rng.choice(leads), listed.or(schema.get("const")), schema["type"].as_str()) {
            _ if self.rng.u8(..10) == 0 => self.value(depth),
            (_, Some(listed), _) => listed.clone(),
            (Some(lead), ..) if self.rng.bool() => self.value_for(lead, root, depth),
            (.., Some(name)) if depth > 0 || !TYPES[..2].contains(&name) => {
                self.typed(name, schema, root, depth)
            }
            _ => self.value(depth),
        }
    }

    fn typed(&mut self, name: &str, schema: &Value, root: &Value, depth: usize) -> Value {
        match name {
            "object" => {
                let mut members = Map::new();
                let required = schema["required"].as_array().cloned().unwrap_or_default();
                for name in NAMES.into_iter().chain(["s", "z"]) {
                    let declared = schema["properties"].get(name);
                    let odds = if declared.is_some() { 2 } else { 6 };
                    if required.contains(&name.into()) || self.rng.u8(..odds) == 0 {
                        let schema = declared.unwrap_or(&schema["additionalProperties"]);
                        members.insert(name.to_owned(), self.value_for(schema, root, depth - 1));
                    }
                }
                members.into()
            }
            "array" => Value::from_iter((0..self.rng.usize(..5)).map(|index| {
                let items = &schema["items"];
                let item = schema["prefixItems"].get(index).or(items.get(index)).unwrap_or(items);
                self.value_for(item, root, depth - 1)
            })),
            "string" => self.pick(&STRINGS).into(),
            "number" | "integer" => self.number(),
            "boolean" => self.rng.bool().into(),
            _ => Value::Null,
        }
    }
}

/// Makes an inclusive bound exclusive, or the reverse.
fn flip_bound(schema: &mut Value, keyword: &str) {
    let flipped = match keyword.strip_prefix("exclusiveM") {
        Some(rest) => format!("m{rest}"),
        None => format!("exclusiveM{}", &keyword[1..]),
    };
    schema[flipped] = schema.as_object_mut().unwrap().remove(keyword).unwrap();
}

/// Collects the pointer to each subschema that is an object.
fn subschemas(schema: &Value, pointer: String, found: &mut Vec<String>) {
    let Some(keywords) = schema.as_object() else { return };
    for (keyword, value) in keywords.iter().filter(|(it, _)| *it != "enum" && *it != "const") {
        let names_schemas = ["properties", "patternProperties", "definitions"]
            .contains(&&**keyword)
            || keyword.starts_with("depend");
        match value {
            Value::Object(named) if names_schemas => named.iter().for_each(|(name, schema)| {
                subschemas(schema, format!("{pointer}/{keyword}/{name}"), found);
            }),
            Value::Array(listed) => listed.iter().enumerate().for_each(|(index, schema)| {
                subschemas(schema, format!("{pointer}/{keyword}/{index}"), found);
            }),
            _ => subschemas(value, format!("{pointer}/{keyword}"), found),
        }
    }
    found.push(pointer);
}
