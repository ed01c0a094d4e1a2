//! Turns schemas into Rust declarations.

use anyhow::{Result, ensure};
use heck::ToSnakeCase;

use super::schema::{FieldSchema, MessageSchema, Versions};

const NOTICE: &str = "// Written by `cargo xtask codegen`. Do not edit.";

const IMPORTS: &str = "\
use bytes::Bytes;
use klamm_wire_derive::Wire;

use crate::codec::empty;
use crate::{ErrorCode, Records, Str, Uuid};";

/// The module that lists the others.
pub(super) fn index<'a>(modules: impl Iterator<Item = &'a String>, apis: &[&str]) -> String {
    let modules: String = modules.map(|module| format!("pub mod {module};\n")).collect();
    let visit =
        |api: &&str| format!("    visitor.visit::<{}::{api}Request>();\n", api.to_snake_case());
    let visits: String = apis.iter().map(visit).collect();
    format!(
        "{NOTICE}\n\n{modules}\n\
         /// The types that the modules above are made of.\n\
         mod prelude {{\n{}\n}}\n\n\
         /// Calls `visitor` once for each request type.\n\
         pub fn visit_requests(visitor: &mut impl crate::RequestVisitor) {{\n{visits}}}\n",
        IMPORTS.replace("use ", "    pub(super) use ")
    )
}

/// A module that declares `messages` and the structs nested in them.
pub(super) fn module(subject: &str, messages: &[MessageSchema]) -> Result<String> {
    let mut structs = Structs::default();
    for message in messages {
        let versions = message.versions();
        let mut settings = Vec::new();
        if let Some(key) = message.api_key.filter(|_| message.kind == "request") {
            settings.push(format!("key = {key}"));
        }
        settings.push(format!("versions = {}..={}", versions.first, versions.last));
        if !message.flexible_versions.is_empty() {
            settings.push(format!("flexible_from = {}", message.flexible_versions.first));
        }
        let attribute = format!("#[wire({})]\n", settings.join(", "));
        structs.declare(&message.name, &attribute, &message.fields, versions)?;
        for common in &message.common_structs {
            structs.declare(&common.name, "", &common.fields, versions)?;
        }
    }
    let structs: String = structs.0.into_iter().map(|(_, text)| text).collect();
    Ok(format!("{NOTICE}\n\n//! {subject}\n\nuse super::prelude::*;\n{structs}"))
}

/// Each struct's name and text, outermost first.
#[derive(Default)]
struct Structs(Vec<(String, String)>);

impl Structs {
    fn declare(
        &mut self,
        name: &str,
        attribute: &str,
        fields: &[FieldSchema],
        versions: Versions,
    ) -> Result<()> {
        let present =
            || fields.iter().filter(|field| !field.versions().within(versions).is_empty());
        let lines: String = present().map(|field| field_line(field, versions)).collect();
        let text = format!(
            "\n#[derive(Clone, Debug, PartialEq, Wire)]\n{attribute}pub struct {name} {{\n{lines}}}\n"
        );
        // Twins can differ further down, so the structs inside both are checked too.
        match self.0.iter().find(|(earlier, _)| earlier == name) {
            Some((_, earlier)) => ensure!(*earlier == text, "two structs are named {name}"),
            None => self.0.push((name.to_owned(), text)),
        }
        for field in present() {
            if let Some(fields) = &field.fields {
                let name = field.kind.trim_start_matches("[]");
                self.declare(name, "", fields, field.versions().within(versions))?;
            }
        }
        Ok(())
    }
}

fn field_line(field: &FieldSchema, outer: Versions) -> String {
    let versions = field.versions().within(outer);
    let nullable = field.nullable_versions.map(|nullable| nullable.within(versions));
    let nullable = nullable.filter(|nullable| !nullable.is_empty());

    let settings = [
        narrowing(versions, outer).map(|range| format!("versions = {range}")),
        nullable.and_then(|n| narrowing(n, versions)).map(|range| format!("nullable = {range}")),
        field.tag.map(|tag| format!("tag = {tag}")),
        default_of(field, nullable.is_some()).map(|default| format!("default = {default}")),
    ];
    let settings = settings.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let attribute = if settings.is_empty() { settings } else { format!("#[wire({settings})] ") };

    let name = if field.name == "Match" { "r#match".into() } else { field.name.to_snake_case() };
    let kind =
        if name.ends_with("error_code") { "ErrorCode".into() } else { rust_type(&field.kind) };
    let kind = if nullable.is_some() { format!("Option<{kind}>") } else { kind };
    format!("    {attribute}pub {name}: {kind},\n")
}

/// `inner` as a Rust pattern, unless it is all of `outer`.
fn narrowing(inner: Versions, outer: Versions) -> Option<String> {
    match (inner.first > outer.first, inner.last < outer.last) {
        (false, false) => None,
        (true, false) => Some(format!("{}..", inner.first)),
        (_, true) => Some(format!("{}..={}", inner.first, inner.last)),
    }
}

/// The default as a Rust expression, unless it is the type's own.
fn default_of(field: &FieldSchema, nullable: bool) -> Option<String> {
    let text = field.default.as_ref().map(|default| default.to_string().replace('"', ""));
    match text.as_deref().unwrap_or_default() {
        "" if nullable => Some("empty()".to_owned()),
        "" | "null" | "0" | "false" => None,
        literal => Some(literal.to_owned()),
    }
}

fn rust_type(kind: &str) -> String {
    if let Some(element) = kind.strip_prefix("[]") {
        return format!("Vec<{}>", rust_type(element));
    }
    match kind {
        "float64" => "f64".into(),
        "int8" | "int16" | "int32" | "int64" => kind.replace("int", "i"),
        "uint16" => "u16".to_owned(),
        "string" => "Str".to_owned(),
        "uuid" => "Uuid".to_owned(),
        "bytes" => "Bytes".to_owned(),
        "records" => "Records".to_owned(),
        same => same.to_owned(),
    }
}
