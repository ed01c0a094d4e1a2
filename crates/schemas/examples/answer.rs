//! Answers questions about schemas, a line of JSON for each, so that other programs can judge them.
//!
//! A question has `format` and `schema`, and may have `writer` (another schema), `payloads` (in
//! base64) to decode and `values` to encode.

use std::error::Error;
use std::io::stdin;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use klamm_schemas::{Schema, Source};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    for line in stdin().lines() {
        let answer = answer(&serde_json::from_str(&line?)?);
        println!("{}", answer.unwrap_or_else(|error| json!({"error": error.to_string()})));
    }
    Ok(())
}

fn answer(question: &Value) -> Result<Value> {
    let format = question["format"].as_str().unwrap_or_default().parse()?;
    let parse = |text| Schema::parse(format, Source { text, imports: &[] });
    let schema = parse(question["schema"].as_str().unwrap_or_default())?;
    let writer = question["writer"].as_str().map(parse).transpose()?;
    let refusals = writer.iter().flat_map(|writer| schema.cannot_read(writer));

    let (mut values, mut payloads) = (Vec::new(), Vec::new());
    for payload in question["payloads"].as_array().into_iter().flatten() {
        values.push(schema.decode(&STANDARD.decode(payload.as_str().unwrap_or_default())?)?);
    }
    for value in question["values"].as_array().into_iter().flatten() {
        let mut payload = Vec::new();
        schema.encode(value, None, &mut payload)?;
        payloads.push(STANDARD.encode(payload));
    }
    Ok(json!({
        "canonical": schema.canonical(),
        "normalized": schema.normalized(),
        "serialized": schema.serialized(),
        "refusals": Vec::from_iter(refusals.map(|it| format!("{}: {}", it.field, it.problem))),
        "values": values,
        "payloads": payloads,
    }))
}
