use super::*;
use crate::limits::{IMPORTS, SCHEMA_BYTES};
use crate::{Change, ChangeKind};

fn parse_text(text: &str) -> Result<Schema, InvalidSchema> {
    Schema::parse(Format::Avro, Source { text, imports: &[] })
}

#[test]
fn the_stored_form_ignores_layout_and_keeps_meaning() {
    let written = "\u{feff}{\"fields\": [\r\n {\"z\": 1, \"b\": 2, \"default\": null, \
        \"type\": [{\"type\": \"null\"}, \"shop.Order\"], \"name\": \"next\"}],\r\n \
        \"aliases\": [\"shop.Z\", \"old.A\"], \"name\": \"shop.Order\", \"type\": \"record\"} ";
    let form = |properties, aliases| {
        format!(
            r#"{{"type":"record","name":"Order","namespace":"shop","fields":[{{"name":"next","type":["null","Order"],"default":null,{properties}}}],"aliases":{aliases}}}"#
        )
    };
    let schema = parse_text(written).unwrap();
    assert_eq!(schema.canonical(), form(r#""z":1,"b":2"#, r#"["Z","old.A"]"#));
    assert_eq!(schema.normalized(), form(r#""b":2,"z":1"#, r#"["Z","old.A"]"#));
}

#[test]
fn references_stay_names_and_may_each_hold_a_copy_of_one_type() {
    let money = json!({"type": "fixed", "name": "x.Money", "size": 8});
    let imports = [holding("A", money.clone()), holding("B", money)];
    let schema = try_parse(&json!(["A", "B"]), &imports).unwrap();
    assert_eq!(schema.canonical(), r#"["A","B"]"#);

    let other = holding("B", json!({"type": "fixed", "name": "x.Money", "size": 4}));
    let refusal = try_parse(&json!("A"), &[imports[0].clone(), other]).unwrap_err();
    assert!(refusal.to_string().contains("x.Money is defined twice"), "{refusal}");
}

#[test]
fn a_malformed_schema_is_refused_with_the_place_and_the_cause() {
    let twice = json!([{"name": "a", "type": "int"}, {"name": "a", "type": "int"}]);
    for (schema, cause) in [
        (holding("R", json!("Item")), "R: field a: Item is not defined"),
        (holding("R", json!(null)), "null is no type"),
        (holding("R", json!(["int", ["long"]])), "directly inside a union"),
        (json!(["int", {"type": "int", "logicalType": "date"}]), "has int twice"),
        (record("R", twice), "two fields called a"),
        (record("R", json!(null)), "\"fields\" must be an array"),
        (record("int", json!([])), "cannot be called"),
        (json!({"type": "array"}), "\"items\" is missing"),
        (json!({"type": "fixed", "name": "F", "size": -1}), "number of bytes"),
        (json!({"type": "enum", "name": "E", "symbols": ["A", "A"]}), "listed twice"),
        (json!({"type": "enum", "name": "E", "symbols": ["A"], "default": "B"}), "not one of"),
    ] {
        let refusal = try_parse(&schema, &[]).unwrap_err();
        assert!(
            matches!(&refusal, InvalidSchema::Malformed(it) if it.contains(cause)),
            "{refusal}"
        );
    }
}

#[test]
fn a_bad_name_or_default_is_refused_in_a_new_schema_and_borne_in_a_stored_one() {
    let bad_default = record("R", json!([{"name": "a", "type": "string", "default": null}]));
    let endless = record("R", json!([{"name": "a", "type": "R", "default": {}}]));
    for (schema, cause) in [
        (&bad_default, "the default of R.a: expected string"),
        (&endless, "levels deep"),
        (&record("my-db.R", json!([])), "\"my-db\" is no name"),
    ] {
        let source = Source { text: &schema.to_string(), imports: &[] };
        let refusal = Schema::parse(Format::Avro, source).unwrap_err();
        assert!(refusal.to_string().contains(cause), "{refusal}");
        let stored = Schema::parse_stored(Format::Avro, source).unwrap();
        let needs_default = schema["name"] == "R";
        let refusals = stored.cannot_read(&parse(&record("R", json!([]))));
        assert_eq!(refusals.len(), usize::from(needs_default));
    }
}

#[test]
fn a_schema_past_a_limit_is_too_large() {
    let nested = |depth| (0..depth).fold(json!("int"), |inner, _| array(inner));
    assert!(try_parse(&nested(100), &[]).is_ok());
    let mut doubling = ladder(json!("int"), 2, 40);
    for field in doubling.iter_mut().flat_map(|it| it["fields"].as_array_mut().unwrap()) {
        field["default"] = if field["type"] == "int" { json!(0) } else { json!({}) };
    }
    for refusal in [
        try_parse(&nested(101), &[]),
        parse_text(&"[".repeat(SCHEMA_BYTES)),
        parse_text(&" ".repeat(SCHEMA_BYTES + 1)),
        try_parse(&record(&"a.".repeat(300), json!([])), &[]),
        try_parse(&json!("int"), &vec![json!("int"); IMPORTS + 1]),
        try_parse(&doubling.into(), &[]),
    ] {
        assert!(matches!(refusal, Err(InvalidSchema::TooLarge(_))), "{refusal:?}");
    }
}

#[test]
fn changes_are_listed_by_path() {
    let order = |item: Value| parse(&holding("Order", array(record("Item", item))));
    let old = order(json!([{"name": "price", "type": "int"}, {"name": "sku", "type": "string"}]));
    let new = order(json!([
        {"name": "price", "type": "long"},
        {"name": "note", "type": ["null", "string"], "default": null},
    ]));
    let change = |field: &str, kind| Change { field: format!("Order.a[].{field}"), kind };
    assert_eq!(
        new.changes_since(&old),
        [
            change("price", ChangeKind::Changed { from: "int".into(), to: "long".into() }),
            change("note", ChangeKind::Added("null | string, default null".into())),
            change("sku", ChangeKind::Removed("string".into())),
        ]
    );
    assert_eq!(new.changes_since(&new), []);
}
