//! Each documented rule, with the name that Confluent gives its breach.

use serde_json::{Value, json};

use super::{DRAFT_2020, parse, parse_with, reasons};
use crate::ChangeKind;

/// `loose` reads what `strict` writes, and the reverse fails for the reasons `expected`.
#[track_caller]
fn widens(strict: Value, loose: Value, expected: &str) {
    let (strict, loose) = (parse(&strict), parse(&loose));
    assert_eq!(reasons(&loose, &strict), "");
    assert_eq!(reasons(&strict, &loose), expected);
}

#[track_caller]
fn breaks(old: Value, new: Value, expected: &str) {
    assert_eq!(reasons(&parse(&new), &parse(&old)), expected);
}

fn object(properties: Value, others: Value) -> Value {
    json!({"type": "object", "properties": properties, "additionalProperties": others})
}

fn of(name: &str) -> Value {
    json!({ "type": name })
}

fn event(kind: &str) -> Value {
    json!({"type": "object", "properties": {"kind": {"const": kind}}, "required": ["kind"]})
}

#[test]
fn types_values_and_bounds_may_only_widen() {
    widens(of("integer"), of("number"), "TYPE_NARROWED $");
    widens(of("string"), json!({"type": ["string", "null"]}), "TYPE_NARROWED $");
    breaks(of("string"), of("integer"), "TYPE_CHANGED $");
    widens(json!({"enum": [1, "a"]}), json!({"enum": ["a", 1.0, 2]}), "ENUM_ARRAY_NARROWED $");
    widens(json!({"const": "a"}), of("string"), "ENUM_ARRAY_NARROWED $");
    for (keyword, strict, loose, kind, change) in [
        ("minimum", 2, 1, "MINIMUM", "INCREASED"),
        ("exclusiveMinimum", 2, 1, "EXCLUSIVE_MINIMUM", "INCREASED"),
        ("maximum", 1, 2, "MAXIMUM", "DECREASED"),
        ("exclusiveMaximum", 1, 2, "EXCLUSIVE_MAXIMUM", "DECREASED"),
        ("minLength", 2, 1, "MIN_LENGTH", "INCREASED"),
        ("maxLength", 1, 2, "MAX_LENGTH", "DECREASED"),
        ("minItems", 2, 1, "MIN_ITEMS", "INCREASED"),
        ("maxItems", 1, 2, "MAX_ITEMS", "DECREASED"),
        ("minProperties", 2, 1, "MIN_PROPERTIES", "INCREASED"),
        ("maxProperties", 1, 2, "MAX_PROPERTIES", "DECREASED"),
        ("multipleOf", 4, 2, "MULTIPLE_OF", "EXPANDED"),
    ] {
        widens(json!({keyword: strict}), json!({keyword: loose}), &format!("{kind}_{change} $"));
        widens(json!({keyword: strict}), json!({}), &format!("{kind}_ADDED $"));
    }
    widens(json!({"exclusiveMinimum": 1}), json!({"minimum": 1}), "EXCLUSIVE_MINIMUM_ADDED $");
    breaks(json!({"type": "integer", "exclusiveMinimum": 0}), json!({"minimum": 1}), "");
    breaks(json!({"multipleOf": 0.3}), json!({"multipleOf": 0.1}), "");
    breaks(json!({"multipleOf": 3}), json!({"multipleOf": 2}), "MULTIPLE_OF_CHANGED $");
    widens(json!({"pattern": "a"}), json!({}), "PATTERN_ADDED $");
    breaks(json!({"pattern": "a"}), json!({"pattern": "b"}), "PATTERN_CHANGED $");
}

#[test]
fn an_open_object_may_lose_properties_and_a_closed_one_gain_them() {
    let (one, two) = (json!({"a": of("string")}), json!({"a": of("string"), "b": of("integer")}));
    let open = |properties: &Value| object(properties.clone(), json!(true));
    let closed = |properties: &Value| object(properties.clone(), json!(false));
    widens(open(&two), open(&one), "PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL $.b");
    breaks(open(&one), open(&json!({"a": of("string"), "b": {"title": "any"}})), "");
    widens(closed(&one), closed(&two), "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL $.b");
    breaks(closed(&json!({"b": false})), closed(&json!({})), "");
    widens(closed(&one), open(&one), "ADDITIONAL_PROPERTIES_REMOVED $.*");
    widens(object(one.clone(), of("string")), open(&one), "ADDITIONAL_PROPERTIES_NARROWED $.*");
    widens(object(one.clone(), of("integer")), object(one, of("number")), "TYPE_NARROWED $.*");
}

#[test]
fn a_partly_open_object_may_gain_or_lose_what_its_patterns_cover() {
    let with = |properties| {
        let mut schema = object(properties, json!(false));
        schema["patternProperties"] = json!({"^s_": of("string"), "^i_": of("integer")});
        schema
    };
    widens(with(json!({})), with(json!({"s_name": of("string")})), "");
    let added = "PROPERTY_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL $.s_name";
    breaks(with(json!({})), with(json!({"s_name": of("integer")})), added);
    let removed = "PROPERTY_REMOVED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL $.b";
    breaks(
        object(json!({"b": of("null")}), of("string")),
        object(json!({}), of("string")),
        removed,
    );
    let mut more = with(json!({}));
    more["patternProperties"]["^b_"] = of("boolean");
    widens(with(json!({})), more, "ADDITIONAL_PROPERTIES_REMOVED $.*");
}

#[test]
fn nothing_more_may_be_required_even_with_a_default() {
    widens(json!({"required": ["a"]}), json!({}), "REQUIRED_ATTRIBUTE_ADDED $.a");
    let requiring = |property| json!({"properties": {"a": property}, "required": ["a"], "additionalProperties": false});
    let empty = json!({"additionalProperties": false});
    breaks(empty, requiring(of("string")), "REQUIRED_PROPERTY_ADDED_TO_UNOPEN_CONTENT_MODEL $.a");
    let default = "REQUIRED_ATTRIBUTE_WITH_DEFAULT_ADDED $.a";
    breaks(object(json!({"a": {}}), json!(false)), requiring(json!({"default": 1})), default);

    let needs = |what| json!({"dependencies": {"a": what}});
    widens(needs(json!(["b"])), json!({}), "DEPENDENCY_ARRAY_ADDED $.a");
    widens(needs(json!(["b", "c"])), needs(json!(["b"])), "DEPENDENCY_ARRAY_EXTENDED $.a");
    breaks(needs(json!(["b"])), needs(json!(["c"])), "DEPENDENCY_ARRAY_CHANGED $.a");
    widens(needs(json!({"required": ["b"]})), json!({}), "DEPENDENCY_SCHEMA_ADDED $.a");
}

#[test]
fn tuples_have_content_models_too() {
    let tuple =
        |length, rest| json!({"items": vec![of("string"); length], "additionalItems": rest});
    let (open, closed) = (|n| tuple(n, json!(true)), |n| tuple(n, json!(false)));
    widens(open(2), open(1), "ITEM_ADDED_TO_OPEN_CONTENT_MODEL $[1]");
    widens(closed(1), closed(2), "ITEM_REMOVED_FROM_CLOSED_CONTENT_MODEL $[1]");
    widens(closed(1), open(1), "ADDITIONAL_ITEMS_REMOVED $[]");
    widens(tuple(1, of("string")), tuple(2, of("string")), "");
    let added = "ITEM_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL $[1]";
    breaks(tuple(1, of("null")), tuple(2, of("null")), added);
    let removed = "ITEM_REMOVED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL $[1]";
    breaks(tuple(2, of("null")), tuple(1, of("null")), removed);
    widens(
        closed(1),
        json!({"$schema": DRAFT_2020, "prefixItems": [of("string")], "items": false}),
        "",
    );
    widens(json!({"uniqueItems": true}), json!({}), "UNIQUE_ITEMS_ADDED $");
    widens(
        json!({"contains": of("integer")}),
        json!({"contains": of("number")}),
        "MIN_CONTAINS_INCREASED $",
    );
}

#[test]
fn unions_may_gain_alternatives_and_intersections_lose_parts() {
    for union in ["anyOf", "oneOf"] {
        let (two, three) = ([event("a"), event("b")], [event("c"), event("b"), event("a")]);
        widens(json!({union: two}), json!({union: three}), "SUM_TYPE_NARROWED $");
        widens(of("string"), json!({union: [of("null"), of("string")]}), "TYPE_CHANGED $");
        widens(json!({"type": ["null", "string"]}), json!({union: [of("null"), of("string")]}), "");
    }
    let parts = [json!({"minLength": 1}), json!({"maxLength": 9})];
    widens(json!({"allOf": parts}), json!({"allOf": parts[..1]}), "MAX_LENGTH_ADDED $");
    widens(json!({"not": of("number")}), json!({"not": of("integer")}), "NOT_TYPE_EXTENDED $");
    let when = |needed| json!({"if": event("a"), "then": {"required": needed}});
    widens(when(json!(["x", "y"])), when(json!(["x"])), "REQUIRED_ATTRIBUTE_ADDED $.y");
}

#[test]
fn a_one_of_may_not_gain_an_alternative_that_old_values_fit_too() {
    let with = |name| json!({"type": "object", "required": [name]});
    let (old, new) = ([with("a"), with("b")], [with("a"), with("b"), with("c")]);
    breaks(json!({"oneOf": old}), json!({"oneOf": new}), "COMBINED_TYPE_SUBSCHEMAS_CHANGED $");
    breaks(json!({"oneOf": old}), json!({"anyOf": new}), "");
    breaks(json!({"oneOf": old}), json!({"oneOf": [with("b"), of("null"), with("a")]}), "");
}

#[test]
fn unevaluated_properties_close_an_object_that_is_made_of_parts() {
    let with = |properties| json!({"$schema": DRAFT_2020, "allOf": [{"properties": properties}], "unevaluatedProperties": false});
    let removed = "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL $.b";
    widens(
        with(json!({"a": of("null")})),
        with(json!({"a": of("null"), "b": of("null")})),
        removed,
    );
}

#[test]
fn comparison_follows_recursion_and_imports_and_names_the_field() {
    let order = object(
        json!({"parts": {"items": {"$ref": "#"}}, "items": {"items": {"$ref": "item.json"}}}),
        json!(false),
    );
    let priced = |name| {
        let item = json!({"anyOf": [of("null"), object(json!({"price": of(name)}), json!(false))]});
        parse_with(&order, &[("item.json", item)]).unwrap()
    };
    let (whole, any) = (priced("integer"), priced("number"));
    assert_eq!(reasons(&any, &whole), "");
    assert_eq!(reasons(&whole, &any), "TYPE_NARROWED $.items[].price");
    let reason = &whole.cannot_read(&any)[0];
    assert_eq!(reason.problem, "the writer allows number, but the reader takes integer");
    assert_eq!(reason.remedy, "let the reader take number, or use a new field");
}

#[test]
fn changes_are_listed_by_field_and_ignore_references() {
    let old = object(
        json!({"id": of("integer"), "gone": of("null"), "same": of("string")}),
        json!(false),
    );
    let new = json!({
        "type": "object",
        "properties": {
            "id": {"type": "number", "minimum": 0},
            "same": {"$ref": "text"},
            "note": {"type": "string", "default": ""},
        },
        "required": ["id"],
        "additionalProperties": false,
    });
    let new = parse_with(&new, &[("text", of("string"))]).unwrap();
    let changes = new.changes_since(&parse(&old));
    let changed =
        ChangeKind::Changed { from: "integer".into(), to: "number, required, minimum 0".into() };
    assert_eq!(
        Vec::from_iter(changes.iter().map(|it| (&*it.field, it.kind.clone()))),
        [
            ("$.gone", ChangeKind::Removed("null".into())),
            ("$.note", ChangeKind::Added("string, default \"\"".into())),
            ("$.id", changed),
        ]
    );
    assert_eq!(new.changes_since(&new), []);
}
