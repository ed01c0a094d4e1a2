//! Kafka's message schemas, as its jars hold them.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

const JAR_PREFIXES: [&str; 3] =
    ["kafka-clients-", "kafka-group-coordinator-", "kafka-transaction-coordinator-"];
const RECORDS_TYPE: &str = r#""type": "records""#;

/// A request and its response share a module, so these structs of a response take another name.
const RENAMED: [(&str, &str, &str); 3] = [
    ("AlterClientQuotasResponse", "[]EntryData", "[]EntryResult"),
    ("DescribeQuorumResponse", "[]TopicData", "[]TopicQuorum"),
    ("DescribeQuorumResponse", "[]PartitionData", "[]PartitionQuorum"),
];

/// Offsets that only Klamm's nodes tell each other: the message, the array whose items carry one,
/// and its name. Other programs pass over a tag that they do not know. A message's tags follow the
/// order here.
const PRIVATE_OFFSETS: [(&str, &str, &str); 3] = [
    ("FetchRequest", "[]FetchPartition", "CleanedTo"),
    ("FetchResponse", "[]PartitionData", "AllCleanedTo"),
    ("FetchResponse", "[]PartitionData", "WantedCleanedTo"),
];
/// Far above Kafka's tags, which count up from 0.
const PRIVATE_TAG: u32 = 10_000;

/// The text of each schema, by message name.
pub(super) struct Schemas(HashMap<String, String>);

impl Schemas {
    pub(super) fn read(libs: &Path) -> Result<Schemas> {
        let mut schemas = HashMap::new();
        for entry in fs::read_dir(libs).with_context(|| format!("cannot list {libs:?}"))? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if !JAR_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
                continue;
            }
            let mut jar = zip::ZipArchive::new(File::open(entry.path())?)?;
            for index in 0..jar.len() {
                let file = jar.by_index(index)?;
                let path = file.name()?.to_string();
                let message = path.strip_prefix("common/message/");
                if let Some(message) = message.and_then(|name| name.strip_suffix(".json")) {
                    schemas.insert(message.to_owned(), io::read_to_string(file)?);
                }
            }
        }
        Ok(Schemas(schemas))
    }

    pub(super) fn get(&self, name: &str) -> Result<MessageSchema> {
        let text = self.0.get(name).with_context(|| format!("Kafka has no message {name}"))?;
        // Only a response can send records from a file; those of a request are plain bytes.
        let records = if name.ends_with("Request") { r#""type": "bytes""# } else { RECORDS_TYPE };
        let renamed = RENAMED.iter().filter(|(message, ..)| *message == name);
        let text = renamed.fold(text.replace(RECORDS_TYPE, records), |text, (_, old, new)| {
            text.replace(old, new)
        });
        let mut schema: MessageSchema = serde_json_lenient::from_str(&text)
            .with_context(|| format!("cannot read {name}'s schema"))?;
        let private = PRIVATE_OFFSETS.iter().filter(|(message, ..)| *message == name);
        for ((_, array, field), tag) in private.zip(PRIVATE_TAG..) {
            let offset = FieldSchema::private_offset(field, tag, schema.flexible_versions);
            let items = fields_of(&mut schema.fields, array);
            items.with_context(|| format!("{name} has no {array}"))?.push(offset);
        }
        Ok(schema)
    }
}

/// The fields of the struct or array of type `kind`, at any depth.
fn fields_of<'a>(fields: &'a mut [FieldSchema], kind: &str) -> Option<&'a mut Vec<FieldSchema>> {
    fields.iter_mut().find_map(|field| {
        let inner = field.fields.as_mut()?;
        if field.kind == kind { Some(inner) } else { fields_of(inner, kind) }
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct MessageSchema {
    pub(super) name: String,
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) api_key: Option<i16>,
    valid_versions: Versions,
    #[serde(default)]
    pub(super) latest_version_unstable: bool,
    pub(super) flexible_versions: Versions,
    pub(super) fields: Vec<FieldSchema>,
    #[serde(default)]
    pub(super) common_structs: Vec<CommonStruct>,
}

/// A struct that is declared beside a message's fields, not inside one.
#[derive(Deserialize)]
pub(super) struct CommonStruct {
    pub(super) name: String,
    pub(super) fields: Vec<FieldSchema>,
}

impl MessageSchema {
    /// The versions that a released Kafka serves.
    pub(super) fn versions(&self) -> Versions {
        let last = self.valid_versions.last - i16::from(self.latest_version_unstable);
        Versions { last, ..self.valid_versions }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FieldSchema {
    pub(super) name: String,
    #[serde(rename = "type")]
    pub(super) kind: String,
    versions: Option<Versions>,
    tagged_versions: Option<Versions>,
    pub(super) nullable_versions: Option<Versions>,
    pub(super) tag: Option<u32>,
    pub(super) default: Option<serde_json_lenient::Value>,
    pub(super) fields: Option<Vec<FieldSchema>>,
}

impl FieldSchema {
    fn private_offset(name: &str, tag: u32, versions: Versions) -> FieldSchema {
        FieldSchema {
            name: name.to_owned(),
            kind: "int64".to_owned(),
            versions: Some(versions),
            tagged_versions: Some(versions),
            nullable_versions: None,
            tag: Some(tag),
            default: Some((-1).into()),
            fields: None,
        }
    }

    /// The versions that have the field. A tagged field need not repeat them.
    pub(super) fn versions(&self) -> Versions {
        self.versions.or(self.tagged_versions).expect("Kafka's generator demands one of the two")
    }
}

/// An inclusive range of versions, empty if `first` is past `last`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Versions {
    pub(super) first: i16,
    pub(super) last: i16,
}

impl Versions {
    pub(super) fn is_empty(self) -> bool {
        self.first > self.last
    }

    pub(super) fn within(self, outer: Versions) -> Versions {
        Versions { first: self.first.max(outer.first), last: self.last.min(outer.last) }
    }
}

impl TryFrom<String> for Versions {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Versions, Self::Error> {
        if text == "none" {
            return Ok(Versions { first: 0, last: -1 });
        }
        if let Some(first) = text.strip_suffix('+') {
            return Ok(Versions { first: first.parse()?, last: i16::MAX });
        }
        let (first, last) = text.split_once('-').unwrap_or((&text, &text));
        Ok(Versions { first: first.parse()?, last: last.parse()? })
    }
}
