//! The members of the JSON objects that declare types and fields.

use foldhash::HashSet;
use serde_json::{Map, Value};

use super::types::Notes;
use crate::InvalidSchema::{self, Malformed};
use crate::limits::NAME_BYTES;
use crate::schema::within;

pub(super) type Object = Map<String, Value>;
type Result<T> = std::result::Result<T, InvalidSchema>;

pub(super) fn attribute<'a>(object: &'a Object, key: &str) -> Result<&'a Value> {
    object.get(key).ok_or_else(|| Malformed(format!("{key:?} is missing")))
}

pub(super) fn text<'a>(object: &'a Object, key: &str) -> Result<&'a str> {
    attribute(object, key)?.as_str().ok_or_else(|| Malformed(format!("{key:?} must be a string")))
}

pub(super) fn list<'a>(object: &'a Object, key: &str) -> Result<&'a Vec<Value>> {
    attribute(object, key)?.as_array().ok_or_else(|| Malformed(format!("{key:?} must be an array")))
}

pub(super) fn properties(
    object: &Object,
    is_defined: impl Fn(&str) -> bool,
) -> Option<Box<Object>> {
    let others = object.iter().filter(|(key, _)| !is_defined(key));
    let others = Object::from_iter(others.map(|(key, value)| (key.clone(), value.clone())));
    (!others.is_empty()).then(|| Box::new(others))
}

pub(super) fn notes<'a>(
    object: &'a Object,
    is_defined: impl Fn(&str) -> bool,
    shortened: impl Fn(&'a str) -> &'a str,
) -> Result<Notes> {
    let (mut aliases, mut seen) = (Vec::new(), HashSet::default());
    if object.contains_key("aliases") {
        for alias in list(object, "aliases")? {
            let alias = alias.as_str().ok_or(Malformed("each alias must be a string".into()))?;
            within(alias.len(), NAME_BYTES, "bytes in an alias")?;
            if seen.insert(shortened(alias)) {
                aliases.push(shortened(alias).to_owned());
            }
        }
    }
    let doc = object.get("doc").and_then(Value::as_str).map(str::to_owned);
    Ok(Notes { doc, aliases, properties: properties(object, is_defined) })
}
