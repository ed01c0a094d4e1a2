//! Apache Avro itself judges verdicts, stored forms and payloads in `cargo xtask suites avro`.

mod compatibility;
mod records;
mod schemas;

use serde_json::{Value, json};

use crate::{Format, Import, InvalidSchema, Schema, Source};

fn try_parse(schema: &Value, imports: &[Value]) -> Result<Schema, InvalidSchema> {
    let texts = Vec::from_iter(imports.iter().map(Value::to_string));
    let imports = Vec::from_iter(texts.iter().map(|text| Import { name: "other", text }));
    Schema::parse(Format::Avro, Source { text: &schema.to_string(), imports: &imports })
}

fn parse(schema: &Value) -> Schema {
    try_parse(schema, &[]).unwrap()
}

fn record(name: &str, fields: Value) -> Value {
    json!({"type": "record", "name": name, "fields": fields})
}

/// A record with one field, `a`.
fn holding(name: &str, of: Value) -> Value {
    record(name, json!([{"name": "a", "type": of}]))
}

fn array(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn decimal(precision: u32, scale: u32) -> Value {
    json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
}

/// Records `R0` to `R{last}`, where each has `width` fields of the one before, and `R0` is `first`.
fn ladder(first: Value, width: usize, last: usize) -> Vec<Value> {
    let rung = |level: usize| {
        let field = |it| json!({"name": format!("f{it}"), "type": format!("R{}", level - 1)});
        record(&format!("R{level}"), (0..width).map(field).collect())
    };
    [holding("R0", first)].into_iter().chain((1..=last).map(rung)).collect()
}
