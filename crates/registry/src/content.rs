//! What one id stands for, and the GUID that follows from it.

use std::fmt;
use std::str::FromStr;

use klamm_schemas::{Format, SchemaName};
use md5::{Digest, Md5};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::annotations::{Metadata, RuleSet, or_default};
use crate::error::{Error, Result, error};

/// A schema with all that was registered along with it, in the JSON of both records and replies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Content {
    #[serde(rename = "schemaType", default = "avro")]
    #[serde(serialize_with = "write_format", deserialize_with = "read_format")]
    pub(crate) format: Format,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub(crate) references: Vec<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) metadata: Option<Metadata>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rule_set: Option<RuleSet>,
    #[serde(rename = "schema")]
    pub(crate) text: String,
}

/// A version that a schema uses under `name`. Its subject is in the context of the one that refers to
/// it, unless it names another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Reference {
    pub(crate) name: String,
    pub(crate) subject: String,
    pub(crate) version: i32,
}

/// Names a schema in every registry that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Guid([u8; 16]);

impl Content {
    /// The digest that Confluent's registry takes, so that records keep their meaning when they move
    /// between the two.
    pub(crate) fn guid(&self) -> Guid {
        let mut md5 = Md5::new_with_prefix(&self.text);
        for Reference { name, subject, version } in &self.references {
            [name.as_bytes(), subject.as_bytes(), &version.to_be_bytes()]
                .iter()
                .for_each(|part| md5.update(part));
        }
        if let Some(metadata) = &self.metadata {
            md5.update([1]);
            metadata.digest(&mut md5);
        }
        if let Some(rule_set) = &self.rule_set {
            md5.update([1]);
            rule_set.digest(&mut md5);
        }
        Guid(md5.finalize().into())
    }

    /// About what it takes in memory, in bytes.
    pub(crate) fn size(&self) -> usize {
        self.text.len() + json_size(&(&self.references, &self.metadata, &self.rule_set))
    }

    pub(crate) fn property(&self, name: &str) -> Option<&str> {
        self.metadata.as_ref()?.property(name)
    }
}

pub(crate) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every map has text for keys")
}

pub(crate) fn json_size(value: &impl Serialize) -> usize {
    to_json(value).len()
}

/// The format that a `schemaType` names. None is Avro.
pub(crate) fn format_named(name: &str) -> Result<Format> {
    match name {
        "" => Ok(Format::Avro),
        _ => name.to_ascii_uppercase().parse().map_err(|_| {
            error!(InvalidSchema, "Invalid schema type {name:?}: use AVRO, PROTOBUF or JSON")
        }),
    }
}

fn avro() -> Format {
    Format::Avro
}

fn write_format<S: Serializer>(format: &Format, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(format)
}

fn read_format<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Format, D::Error> {
    format_named(&or_default::<_, String>(deserializer)?).map_err(D::Error::custom)
}

impl Guid {
    pub(crate) fn name(self) -> SchemaName {
        SchemaName::Guid(self.0)
    }
}

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}

impl FromStr for Guid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Guid> {
        let number = u128::from_str_radix(&text.replace('-', ""), 16).ok();
        let guid = number.map(|number| Guid(number.to_be_bytes()));
        guid.filter(|guid| guid.to_string().eq_ignore_ascii_case(text))
            .ok_or_else(|| error!(NoSchema, "Schema not found: {text:?} is not a GUID"))
    }
}
