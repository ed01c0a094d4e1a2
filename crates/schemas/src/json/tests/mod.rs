mod generate;
mod hostile;
mod judged;
mod parsing;
mod records;
mod verdicts;

use serde_json::Value;

use crate::{Format, Import, InvalidSchema, Schema, Source};

const DRAFT_4: &str = "http://json-schema.org/draft-04/schema#";
const DRAFT_6: &str = "http://json-schema.org/draft-06/schema#";
const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";
const DRAFT_2019: &str = "https://json-schema.org/draft/2019-09/schema";
const DRAFT_2020: &str = "https://json-schema.org/draft/2020-12/schema";

fn parse_with(schema: &Value, imports: &[(&str, Value)]) -> Result<Schema, InvalidSchema> {
    let texts = Vec::from_iter(imports.iter().map(|(name, schema)| (*name, schema.to_string())));
    let imports = Vec::from_iter(texts.iter().map(|(name, text)| Import { name, text }));
    Schema::parse(Format::Json, Source { text: &schema.to_string(), imports: &imports })
}

fn parse(schema: &Value) -> Schema {
    parse_with(schema, &[]).unwrap_or_else(|error| panic!("{error}: {schema}"))
}

/// Why `value` does not fit.
fn complaint(schema: &Schema, value: &Value) -> Option<String> {
    schema.check(value.to_string().as_bytes()).err().map(|error| error.0)
}

/// The kind and field of each reason.
fn reasons(reader: &Schema, writer: &Schema) -> String {
    let reasons = reader.cannot_read(writer);
    Vec::from_iter(reasons.iter().map(|it| format!("{} {}", it.kind, it.field))).join(", ")
}
