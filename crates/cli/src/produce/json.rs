//! Reads a record from the line of JSON that `klamm consume -o json` makes of it.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use klamm_wire::Timestamp;
use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::error::Category;

use super::lines::UTF8_MARK;
use crate::output::escape;
use crate::when;

/// How much of a parser's complaint is kept, since it may quote the line.
const PROBLEM_CHARS_MAX: usize = 200;
/// As seconds, these are the years 2001 to 2286. As milliseconds, they are early in 1970.
const LIKELY_SECONDS: Range<i64> = 1_000_000_000..10_000_000_000;

/// Unknown fields are refused and `value` must be there, or any other JSON object would be taken
/// for a tombstone.
#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields, expecting = "an object with a value")]
pub(super) struct Json<'a> {
    #[serde(borrow, default)]
    pub(super) key: Data<'a>,
    #[serde(borrow, deserialize_with = "Data::deserialize")]
    pub(super) value: Data<'a>,
    #[serde(borrow, default)]
    pub(super) headers: Option<Vec<JsonHeader<'a>>>,
    #[serde(default, deserialize_with = "partition")]
    pub(super) partition: Option<i32>,
    pub(super) timestamp: Option<Time>,
    #[serde(rename = "topic")]
    _topic: Option<IgnoredAny>,
    offset: Option<IgnoredAny>,
    #[serde(rename = "decoded")]
    _decoded: Option<IgnoredAny>,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields, expecting = "a header with a key and a value")]
pub(super) struct JsonHeader<'a> {
    #[serde(borrow, deserialize_with = "header_name")]
    pub(super) key: Cow<'a, [u8]>,
    #[serde(borrow, default)]
    pub(super) value: Data<'a>,
}

/// Null, a string, or any bytes as `{"base64": "..."}`.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Data<'a>(pub(super) Option<Cow<'a, [u8]>>);

/// Milliseconds since 1970, or a date as text.
#[derive(Debug, PartialEq)]
pub(super) struct Time(pub(super) Timestamp);

/// The error says what is wrong with the line, to follow "line 3".
pub(super) fn object<'a, T: Deserialize<'a>>(line: &'a [u8]) -> Result<T, String> {
    const ONE_A_LINE: &str = "each line must hold one whole object, as `jq -c` writes them";
    // Files that were joined with `cat` have a byte-order mark in the middle.
    let line = line.strip_prefix(UTF8_MARK).unwrap_or(line);
    let line = str::from_utf8(line).map_err(|error| {
        format!("is not UTF-8 at column {}; save it as UTF-8", error.valid_up_to() + 1)
    })?;
    // Spaces that were pasted from a page need not be JSON's own.
    let object = line.trim();
    if !object.starts_with('{') {
        return Err(format!("is not a JSON object; {ONE_A_LINE}"));
    }
    serde_json::from_str(object).map_err(|error| {
        let column = error.column() + (line.len() - line.trim_start().len());
        let whole = error.to_string();
        let problem = whole.rsplit_once(" at line ").map_or(&*whole, |(problem, _)| problem);
        let problem = escape(&String::from_iter(problem.chars().take(PROBLEM_CHARS_MAX)));
        match error.classify() {
            Category::Data => format!("is not a record: {problem} at column {column}"),
            _ => format!("is not JSON: {problem} at column {column}; {ONE_A_LINE}"),
        }
    })
}

impl<'a> Json<'a> {
    /// The error is as that of [`object`].
    pub(super) fn parse(line: &'a [u8]) -> Result<Json<'a>, String> {
        let json: Json<'a> = object(line)?;
        // A line with an offset is a record that a topic had, and must come back as it was.
        match json.timestamp {
            Some(Time(Timestamp(time)))
                if json.offset.is_none() && LIKELY_SECONDS.contains(&time) =>
            {
                Err(format!(
                    "has timestamp {time}, which looks like seconds; write {time}000, or a date"
                ))
            }
            _ => Ok(json),
        }
    }
}

fn partition<'de, D: Deserializer<'de>>(input: D) -> Result<Option<i32>, D::Error> {
    Option::deserialize(input).map_err(|_| Error::custom("the partition must be a whole number"))
}

fn header_name<'de, D: Deserializer<'de>>(input: D) -> Result<Cow<'de, [u8]>, D::Error> {
    Data::deserialize(input)?.0.ok_or_else(|| Error::custom("a header's key cannot be null"))
}

impl<'de: 'a, 'a> Deserialize<'de> for Data<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Data<'a>, D::Error> {
        input.deserialize_any(DataVisitor)
    }
}

struct DataVisitor;

impl<'de> Visitor<'de> for DataVisitor {
    type Value = Data<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a string, null or {"base64": "..."}"#)
    }

    fn visit_unit<E>(self) -> Result<Data<'de>, E> {
        Ok(Data(None))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Data<'de>, E> {
        Ok(Data(Some(text.as_bytes().into())))
    }

    fn visit_str<E>(self, text: &str) -> Result<Data<'de>, E> {
        Ok(Data(Some(text.as_bytes().to_vec().into())))
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Data<'de>, M::Error> {
        let other = || {
            Error::custom(
                "to send JSON, put it in a string (`jq -c '.value |= tojson'`), or add --schema",
            )
        };
        if map.next_key::<Cow<'_, str>>()?.as_deref() != Some("base64") {
            return Err(other());
        }
        let encoded: String = map.next_value()?;
        if map.next_key::<IgnoredAny>()?.is_some() {
            return Err(other());
        }
        match STANDARD.decode(encoded) {
            Ok(bytes) => Ok(Data(Some(bytes.into()))),
            Err(_) => Err(Error::custom("that is not standard, padded base64")),
        }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Time, D::Error> {
        input.deserialize_any(TimeVisitor).map(Time)
    }
}

struct TimeVisitor;

impl Visitor<'_> for TimeVisitor {
    type Value = Timestamp;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("whole milliseconds since 1970, or a date in a string")
    }

    fn visit_i64<E>(self, millis: i64) -> Result<Timestamp, E> {
        Ok(Timestamp(millis))
    }

    fn visit_u64<E: Error>(self, millis: u64) -> Result<Timestamp, E> {
        millis.try_into().map(Timestamp).map_err(|_| E::custom("the timestamp is too large"))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Timestamp, E> {
        when::instant(text).map_err(E::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn null_empty_text_and_binary_are_told_apart() {
        let line = br#"{"key":"","value":null,"timestamp":"1970-01-02T00:00:00Z","headers":[
            {"key":{"base64":"/w=="},"value":"\u001b"},{"key":"b"}]}"#;
        let json = Json::parse(line).unwrap();
        assert_eq!((json.key.0.as_deref(), json.value.0), (Some(&b""[..]), None));
        assert_eq!(json.timestamp, Some(Time(Timestamp(86_400_000))));
        let headers = json.headers.unwrap();
        let headers = Vec::from_iter(headers.iter().map(|it| (&*it.key, it.value.0.as_deref())));
        assert_eq!(headers, [(&b"\xff"[..], Some(&b"\x1b"[..])), (b"b", None)]);
    }

    #[test]
    fn an_exported_record_may_have_any_timestamp() {
        let json = Json::parse(br#"{"offset":0,"timestamp":1772366400,"value":null}"#).unwrap();
        assert_eq!(json.timestamp, Some(Time(Timestamp(1_772_366_400))));
    }

    #[test]
    fn marks_and_spaces_around_an_object_change_nothing() {
        let untidy = "\u{feff} \t{ \"value\" : \" a \" }\u{a0} ";
        assert_eq!(Json::parse(untidy.as_bytes()), Ok(Json::parse(br#"{"value":" a "}"#).unwrap()));
    }

    #[test]
    fn what_is_no_record_is_refused_with_the_cause() {
        let deep = format!(r#"{{"topic":{}"#, "[".repeat(100_000));
        for (line, problem) in [
            (&br#"{"key":"k"}"#[..], "missing field `value`"),
            (br#"{"Value":"v"}"#, "unknown field `Value`"),
            (br#"{"\u001b":1}"#, r"unknown field `\u{1b}`"),
            (br#"{"value":"a","value":"b"}"#, "duplicate field `value`"),
            (br#"{"value":1}"#, "expected a string, null or"),
            (br#"{"value":{"id":1}}"#, "put it in a string"),
            (br#"{"value":{"base64":"!"}}"#, "padded base64"),
            (br#"{"value":"","headers":[{"key":null}]}"#, "cannot be null"),
            (br#"{"value":"","timestamp":1.5}"#, "whole milliseconds"),
            (br#"  {"value":"a"},"#, "trailing characters at column 16"),
            (br#"{"value":"","timestamp":1772366400}"#, "write 1772366400000"),
            (br#"{"value":"","partition":"0"}"#, "partition must be a whole number"),
            (br#"["k","v"]"#, "is not a JSON object"),
            (b"{", "`jq -c`"),
            (b"{\"value\":\"\xe9\"}", "is not UTF-8 at column 11"),
            (deep.as_bytes(), "is not JSON"),
        ] {
            let found = Json::parse(line).unwrap_err();
            assert!(found.contains(problem), "{found}");
        }
    }
}
