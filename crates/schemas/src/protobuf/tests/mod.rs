mod compatibility;
mod evolution;
mod records;
mod schemas;

use crate::{Format, Import, InvalidSchema, Schema, Source};

fn try_parse(text: &str, imports: &[(&str, &str)]) -> Result<Schema, InvalidSchema> {
    let imports = Vec::from_iter(imports.iter().map(|&(name, text)| Import { name, text }));
    Schema::parse(Format::Protobuf, Source { text, imports: &imports })
}

/// A text with no `syntax` is proto2.
fn parse(text: &str) -> Schema {
    try_parse(text, &[]).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn proto3(body: &str) -> String {
    format!("syntax = \"proto3\";\n{body}")
}
