//! A schema in a file, and the flags that say how to read it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use klamm_schemas::Format;
use klamm_schemas::limits::SCHEMA_BYTES;
use serde_json::Value;

use crate::registry::{Content, Reference, Registry, Which};

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Flags {
    /// avro, protobuf or json [default: by the file's name, or else its content]
    #[arg(short, long, alias = "type")]
    format: Option<Format>,
    /// What an import, a $ref or a type's name in the file stands for; may be repeated
    #[arg(short, long, value_name = "NAME=SUBJECT[@VERSION]", value_parser = reference)]
    reference: Vec<(String, String, Which)>,
}

impl Flags {
    /// `-` is standard input. A reference with no version gets the one that is now the latest.
    pub(super) fn read(&self, path: &Path, registry: &Registry) -> Result<Content> {
        let text = text(path).with_context(|| format!("cannot read {path:?}"))?;
        let format = self.format.or_else(|| guess(path, &text)).with_context(|| {
            format!("cannot tell the format of {path:?}; add --format avro, protobuf or json")
        })?;
        let mut references = Vec::new();
        for (name, subject, which) in self.reference.iter().cloned() {
            let version = match which {
                Which::Number(number) => number,
                Which::Latest => registry.version(&subject, which)?.version,
            };
            references.push(Reference { name, subject, version });
        }
        Ok(Content { format: Some(format.to_string()), references, text })
    }
}

/// The same for a file with a byte-order mark or CRLF as for one without.
fn text(path: &Path) -> Result<String> {
    let input: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    // Room for UTF-16.
    let (mut bytes, bytes_max) = (Vec::new(), 2 * SCHEMA_BYTES + 2);
    input.take(bytes_max as u64 + 1).read_to_end(&mut bytes)?;
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n");
    ensure!(bytes.len() <= bytes_max && text.len() <= SCHEMA_BYTES, "it is over 1 MiB");
    ensure!(!is_damaged && !text.contains('\0'), "it is not text; save it as UTF-8");
    ensure!(!text.trim().is_empty(), "it is empty");
    Ok(text)
}

fn guess(path: &Path, text: &str) -> Option<Format> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let json = serde_json::from_str::<Value>(text);
    match (extension.to_str(), &json) {
        (Some("avsc" | "avro"), _) => Some(Format::Avro),
        (Some("proto"), _) => Some(Format::Protobuf),
        (_, Ok(Value::String(_) | Value::Array(_))) => Some(Format::Avro),
        (_, Ok(json)) => match json["type"].as_str() {
            Some("record" | "error" | "enum" | "fixed" | "map") => Some(Format::Avro),
            // Either format has such types as "string" and "array".
            Some(name) if name != "object" && json.get("$schema").is_none() => None,
            _ => Some(Format::Json),
        },
        // The registry then says where the JSON breaks.
        _ if text.trim_start().starts_with(['{', '[']) => {
            Some(if text.contains("\"fields\"") { Format::Avro } else { Format::Json })
        }
        _ => Some(Format::Protobuf),
    }
}

fn reference(text: &str) -> Result<(String, String, Which), String> {
    let pair = text.rsplit_once('=').filter(|(name, rest)| !name.is_empty() && !rest.is_empty());
    let (name, rest) = pair.ok_or("expected NAME=SUBJECT, as in money.proto=money@2")?;
    let numbered = rest.rsplit_once('@').and_then(|(it, which)| Some((it, which.parse().ok()?)));
    let (subject, which) = numbered.unwrap_or((rest, Which::Latest));
    Ok((name.into(), subject.into(), which))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_is_guessed_only_where_it_is_plain() {
        for (name, text, expected) in [
            ("a.AVSC", r#"{"type": "string"}"#, Some(Format::Avro)),
            ("a.json", r#"{"type": "record"}"#, Some(Format::Avro)),
            ("a.json", r#"{"type": "object"}"#, Some(Format::Json)),
            ("a.json", r#"{"$schema": "", "type": "array"}"#, Some(Format::Json)),
            ("a.json", r#"{"type": "string"}"#, None),
            ("-", r#"["null", "int"]"#, Some(Format::Avro)),
            ("-", "message A {}", Some(Format::Protobuf)),
        ] {
            assert_eq!(guess(Path::new(name), text), expected, "{name}: {text}");
        }
    }
}
