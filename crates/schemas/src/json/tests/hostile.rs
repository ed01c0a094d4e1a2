//! Schemas and records made to exhaust time or the stack. Unbounded, each would never end, or crash.

use serde_json::{Map, Value, json};

use super::{DRAFT_2020, complaint, parse, parse_with, reasons};
use crate::limits::{DEPTH, JSON_VALUES};
use crate::{Format, InvalidSchema, Schema, Source};

const TOO_MUCH_WORK: &str = "checking the record takes too much work";

/// Half of a worker's stack, since the caller needs some.
fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(1 << 20).spawn(test).unwrap().join().unwrap();
}

/// `length` definitions, each made by `link` from a reference to the next, and then `last`.
fn chain(length: usize, link: impl Fn(Value) -> Value, last: Value) -> Value {
    let to = |index| json!({ "$ref": format!("#/$defs/{index}") });
    let mut definitions = Map::from_iter((0..length).map(|at| (at.to_string(), link(to(at + 1)))));
    definitions.insert(length.to_string(), last);
    json!({"$ref": "#/$defs/0", "$defs": definitions})
}

fn nested(depth: usize) -> Value {
    (0..depth).fold(json!(1), |inner, _| json!([inner]))
}

#[test]
fn a_loop_that_consumes_no_input_is_refused() {
    let back = json!({"$ref": "#"});
    for schema in [
        back.clone(),
        json!({"anyOf": [{"type": "null"}, back]}),
        json!({"not": back}),
        json!({"if": true, "then": back}),
        json!({"dependencies": {"a": back}}),
        chain(3, |next| next, json!({"$ref": "#/$defs/1"})),
    ] {
        let error = parse_with(&schema, &[]).unwrap_err().to_string();
        assert!(error.contains("references form a cycle"), "{error}");
    }
}

#[test]
fn what_is_too_deep_or_too_large_is_refused() {
    on_small_stack(|| {
        let wide =
            Value::from_iter((0..50).map(|n| json!({"pattern": format!("a{{200}}{{20{n}}}")})));
        for text in [
            format!("{}true{}", r#"{"not":"#.repeat(DEPTH + 1), "}".repeat(DEPTH + 1)),
            "[".repeat(100_000),
            chain(5000, |next| next, json!({})).to_string(),
            json!({"pattern": "(".repeat(4000)}).to_string(),
            json!({"pattern": "((a{1000}){1000}){1000}"}).to_string(),
            json!({"pattern": r"\0".repeat(4000)}).to_string(),
            json!({"pattern": format!("(?i){}", r"[^a]".repeat(1000))}).to_string(),
            json!({ "allOf": wide }).to_string(),
        ] {
            let parsed = Schema::parse(Format::Json, Source { text: &text, imports: &[] });
            assert!(matches!(parsed, Err(InvalidSchema::TooLarge(_))), "{:.60}", text);
        }
        parse(&json!({"pattern": format!("{}a{}", "(b|c".repeat(19), ")*".repeat(19))}));
    });
}

#[test]
fn records_nest_to_the_limit_and_no_further() {
    on_small_stack(|| {
        let schema = parse(&json!({"anyOf": [{"type": "integer"}, {"items": {"$ref": "#"}}]}));
        assert_eq!(complaint(&schema, &nested(DEPTH)), None);
        assert!(complaint(&schema, &nested(DEPTH + 1)).unwrap().contains("nests more than"));
        assert!(schema.check(&[b'['; 100_000]).unwrap_err().0.contains("nests more than"));

        let roundabout = chain(
            60,
            |next| json!({"oneOf": [next, {"const": []}]}),
            json!({"items": {"$ref": "#"}}),
        );
        assert!(complaint(&parse(&roundabout), &nested(DEPTH)).unwrap().starts_with(TOO_MUCH_WORK));
    });
}

#[test]
fn shared_references_do_not_multiply_the_work() {
    for keyword in ["allOf", "anyOf", "oneOf"] {
        let doubling = |last| chain(60, |next| json!({keyword: [next, next]}), last);
        let bound = if keyword == "anyOf" { 0 } else { 5 };
        let schema = parse(&doubling(json!({ "maximum": bound })));
        assert!(complaint(&schema, &json!(1)).unwrap().starts_with(TOO_MUCH_WORK), "{keyword}");
        assert_eq!(reasons(&schema, &schema), "");
        let stricter = parse(&doubling(json!({"maximum": -1})));
        assert_ne!(reasons(&stricter, &schema), "", "{keyword}");
        assert_ne!(stricter.changes_since(&schema), []);
    }
    // Running out of steps is not a failure that `not` may turn into a success.
    let mut negated = chain(60, |next| json!({"allOf": [next, next]}), json!({"maximum": 5}));
    negated["not"] = negated.clone();
    negated.as_object_mut().unwrap().remove("$ref");
    assert!(complaint(&parse(&negated), &json!(1)).unwrap().starts_with(TOO_MUCH_WORK));
}

#[test]
fn long_chains_of_definitions_are_compared_without_recursion() {
    on_small_stack(|| {
        let list =
            |name| parse(&chain(3000, |next| json!({"items": next}), json!({ "type": name })));
        let (whole, any) = (list("integer"), list("number"));
        assert_eq!(reasons(&any, &whole), "");
        assert!(reasons(&whole, &any).starts_with("TYPE_NARROWED $..[][]"));
        assert_eq!(any.changes_since(&whole).len(), 2);

        let choice = |next| json!({"anyOf": [{"items": next}, {"maxItems": 1}]});
        let choices = |name| parse(&chain(500, choice, json!({ "type": name })));
        assert_eq!(reasons(&choices("integer"), &choices("number")), "TOO_COMPLEX $");
    });
}

#[test]
fn patterns_and_unique_items_take_time_in_proportion_to_the_record() {
    let text = json!(format!("{}!", "a".repeat(20_000)));
    let found = complaint(&parse(&json!({"pattern": "^(a+)+$"})), &text).unwrap();
    assert!(found.contains("does not match"), "{found}");
    let found = complaint(&parse(&json!({"pattern": "(.*a){1000}b"})), &text).unwrap();
    assert!(found.starts_with(TOO_MUCH_WORK), "{found}");

    let unique =
        parse(&json!({"$schema": DRAFT_2020, "uniqueItems": true, "unevaluatedItems": true}));
    assert_eq!(complaint(&unique, &Value::from_iter((0..30_000).map(|n| json!([n])))), None);
}

#[test]
fn a_record_has_a_bounded_number_of_values_however_long_its_strings_are() {
    let (schema, zeros) = (parse(&json!({})), "0,".repeat(JSON_VALUES));
    let refusal = schema.check(format!(r#"["\\",{zeros}0]"#).as_bytes()).unwrap_err();
    assert!(refusal.0.contains("values"), "{refusal}");
    assert_eq!(schema.check(format!(r#"["\"{zeros}"]"#).as_bytes()), Ok(()));
}

#[test]
fn padding_buys_a_comparison_no_more_steps() {
    // Each definition of one ring meets each of the other's.
    let ring = |length| {
        let mut ring =
            chain(length, |next| json!({"items": next}), json!({"items": {"$ref": "#/$defs/0"}}));
        ring["$defs"]["padding"] = json!({"allOf": vec![true; 100_000]});
        parse(&ring)
    };
    assert_eq!(reasons(&ring(650), &ring(651)), "TOO_COMPLEX $");
}

#[test]
fn a_schemas_size_counts_its_compiled_patterns() {
    assert!(parse(&json!({"pattern": "^a+$"})).size() < 200);
    assert!(parse(&json!({"pattern": "a{200}{200}"})).size() > 50_000);
}
