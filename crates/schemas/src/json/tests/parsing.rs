//! References, drafts, stored forms, and what is malformed.

use serde_json::{Value, json};

use super::{DRAFT_4, DRAFT_2019, DRAFT_2020, complaint, parse, parse_with};
use crate::{Format, Schema, Source};

#[track_caller]
fn assert_takes_only_strings(schema: Value, imports: &[(&str, Value)]) {
    let schema = parse_with(&schema, imports).unwrap();
    assert_eq!(complaint(&schema, &json!("a")), None);
    assert_eq!(complaint(&schema, &json!(1)).unwrap(), "$ must be string, not integer");
}

#[test]
fn references_resolve_by_pointer_anchor_id_and_name() {
    let text = json!({"type": "string"});
    let via =
        |uri: &str, target: Value| json!({"allOf": [{"$ref": uri}], "$defs": {"a/b c": target}});
    assert_takes_only_strings(via("#/$defs/a~1b%20c", text.clone()), &[]);
    assert_takes_only_strings(via("#t", json!({"$id": "#t", "type": "string"})), &[]);
    assert_takes_only_strings(via("#t", json!({"$anchor": "t", "type": "string"})), &[]);
    assert_takes_only_strings(via("urn:t", json!({"$id": "urn:t", "type": "string"})), &[]);
    for name in ["text.json", "com.acme.Text", "my text", "https://example.com/text"] {
        assert_takes_only_strings(json!({"$ref": name}), &[(name, text.clone())]);
    }
    let outer = json!({"$id": "https://example.com/v1/outer", "$ref": "../shared/a#/$defs/x"});
    let inner = json!({"$defs": {"x": {"$ref": "#/$defs/y"}, "y": {"$ref": "b"}}});
    let imports = [("https://example.com/shared/b", text), ("https://example.com/shared/a", inner)];
    assert_takes_only_strings(outer, &imports);
}

#[test]
fn a_dynamic_reference_goes_to_the_outermost_anchor() {
    for (draft, anchor, name, reference, uri) in [
        (DRAFT_2020, "$dynamicAnchor", json!("node"), "$dynamicRef", "#node"),
        (DRAFT_2019, "$recursiveAnchor", json!(true), "$recursiveRef", "#"),
    ] {
        let tree = json!({anchor: name, "properties": {"child": {reference: uri}}});
        let strict = json!({"$schema": draft, anchor: name, "$ref": "tree", "required": ["id"]});
        let strict = parse_with(&strict, &[("tree", tree)]).unwrap();
        let found = complaint(&strict, &json!({"id": 1, "child": {}})).unwrap();
        assert_eq!(found, r#"$.child lacks the required property "id""#);
    }
}

#[test]
fn no_reference_is_read_from_a_file_or_fetched() {
    let manifest = format!("file://{}/Cargo.toml", env!("CARGO_MANIFEST_DIR"));
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/schema", listener.local_addr().unwrap());
    for uri in [&manifest, &url, "Cargo.toml"] {
        let error = parse_with(&json!({"$schema": url, "$ref": uri}), &[]).unwrap_err();
        assert!(error.to_string().contains("not among the schema's references"), "{error}");
    }
    assert!(listener.accept().is_err());
}

#[test]
fn a_malformed_schema_is_refused_with_the_place() {
    for (schema, expected) in [
        (json!([]), "a JSON schema must be an object, true or false"),
        (json!({"properties": {"a": {"type": "text"}}}), "at $.a, type must be object, array,"),
        (json!({"properties": {"a": 1}}), r#"at $, "a" in properties must be an object"#),
        (json!({"items": {"required": true}}), "at $[], required must be a list of names"),
        (json!({"minLength": -1}), "at $, minLength must be a whole number, 0 or more"),
        (json!({"multipleOf": 0}), "at $, multipleOf must be a number above 0"),
        (json!({"exclusiveMinimum": true}), "at $, exclusiveMinimum must be a number"),
        (json!({"$schema": DRAFT_4, "exclusiveMinimum": 1}), "at $, exclusiveMinimum must be true"),
        (json!({"$schema": DRAFT_2020, "items": []}), "at $, items must be a schema"),
        (json!({"$ref": "#/x"}), r##"at $, $ref points to "#/x", which does not exist"##),
        (json!({"$ref": "#/$ref"}), r##"at $, $ref points to "#/$ref", which is not a schema"##),
        (json!({"pattern": "("}), r#"at $, the pattern "(" is not a regular expression"#),
    ] {
        let error = parse_with(&schema, &[]).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn a_pattern_that_needs_backtracking_is_borne_only_in_a_stored_schema() {
    let source = Source { text: r#"{"type": "string", "pattern": "(a*)*\\1b"}"#, imports: &[] };
    let error = Schema::parse(Format::Json, source).unwrap_err().to_string();
    assert!(error.contains("do without backreferences"), "{error}");
    let stored = Schema::parse_stored(Format::Json, source).unwrap();
    assert_eq!(complaint(&stored, &json!("x")), None);
    assert!(complaint(&stored, &json!(1)).is_some());
}

#[test]
fn the_canonical_form_keeps_the_order_and_the_normalized_one_sorts() {
    let text = "\u{feff}{\r\n  \"type\": \"number\",\r\n  \"maximum\": 1.0\r\n}\r\n";
    let schema = Schema::parse(Format::Json, Source { text, imports: &[] }).unwrap();
    assert_eq!(schema.canonical(), r#"{"type":"number","maximum":1.0}"#);
    assert_eq!(schema.normalized(), r#"{"maximum":1,"type":"number"}"#);
    assert_eq!(parse(&json!({"maximum": 1, "type": "number"})).normalized(), schema.normalized());
}
