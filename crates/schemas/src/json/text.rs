//! JSON as text.

use std::fmt::Write;

use serde_json::Value;

use super::instance::{Part, Shape};
use super::number::Number;
use crate::report::brief;

/// The values in a text, without building them. An empty array or object counts twice.
pub(super) fn count_values(bytes: &[u8]) -> usize {
    let (mut count, mut in_string, mut is_escaped) = (1, false, false);
    for byte in bytes {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

/// A text that is the same for exactly those values that JSON Schema calls equal.
pub(super) fn identity(value: Part<'_>) -> String {
    let mut text = String::new();
    write_identity(value, &mut text);
    text
}

fn write_identity(value: Part<'_>, text: &mut String) {
    match value.shape() {
        Shape::Array(items) => {
            text.push('[');
            for (index, item) in items.iter().enumerate() {
                text.push_str(if index > 0 { "," } else { "" });
                write_identity(item, text);
            }
            text.push(']');
        }
        Shape::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_unstable_by_key(|member| member.name);
            text.push('{');
            for (index, member) in members.into_iter().enumerate() {
                text.push_str(if index > 0 { "," } else { "" });
                write_identity(member.key, text);
                text.push(':');
                write_identity(member.value, text);
            }
            text.push('}');
        }
        Shape::Number(number) => _ = write!(text, "{}", Number::of(number)),
        Shape::String(string) => _ = write!(text, "{}", Value::from(string)),
        Shape::Bool(truth) => _ = write!(text, "{truth}"),
        Shape::Null => text.push_str("null"),
    }
}

/// The start of `text` as a JSON string, for a message.
pub(super) fn quoted(text: &str) -> String {
    Value::from(brief(text)).to_string()
}
