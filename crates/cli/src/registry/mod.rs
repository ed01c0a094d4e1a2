//! A client of Confluent's Schema Registry API, which Klamm serves too.
//!
//! Its calls block. They are few, since a command asks for each schema once.

mod http;
mod settings;

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};
use klamm_schemas::limits::{IMPORTS, SCHEMA_BYTES_WITH_IMPORTS};
use klamm_schemas::{Format, Import, Schema, SchemaName, Source};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

pub(crate) use self::http::{Refusal, Registry};
pub(crate) use self::settings::{Flag, Settings, URL_PROPERTY, urls, written};
use crate::errors::did_you_mean;

/// Confluent's `error_code`s.
pub(crate) mod code {
    pub(crate) const NO_SUBJECT: u32 = 40401;
    pub(crate) const NO_VERSION: u32 = 40402;
    pub(crate) const NO_SCHEMA: u32 = 40403;
    pub(crate) const SUBJECT_DELETED: u32 = 40404;
    pub(crate) const VERSION_DELETED: u32 = 40406;
    pub(crate) const INVALID_SCHEMA: u32 = 42201;
}

/// A schema as the API carries it.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Content {
    /// Avro if absent.
    #[serde(rename = "schemaType")]
    pub(crate) format: Option<String>,
    #[serde(default)]
    pub(crate) references: Vec<Reference>,
    #[serde(rename = "schema")]
    pub(crate) text: String,
}

impl Content {
    pub(crate) fn format(&self) -> &str {
        self.format.as_deref().unwrap_or(Format::Avro.name())
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Reference {
    pub(crate) name: String,
    pub(crate) subject: String,
    pub(crate) version: i32,
}

/// A version of a subject.
#[derive(Deserialize)]
pub(crate) struct Version {
    pub(crate) subject: String,
    pub(crate) version: i32,
    pub(crate) id: i32,
    pub(crate) guid: Option<String>,
    #[serde(default)]
    pub(crate) deleted: bool,
    #[serde(flatten)]
    pub(crate) content: Content,
}

/// A version as people name it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Which {
    #[default]
    Latest,
    Number(i32),
}

impl FromStr for Which {
    type Err = String;

    fn from_str(text: &str) -> Result<Which, String> {
        let text = text.trim().to_lowercase();
        match text.trim_start_matches('v').parse() {
            _ if text == "latest" => Ok(Which::Latest),
            Ok(number @ 1..) => Ok(Which::Number(number)),
            _ => Err("expected a version's number, from 1, or latest".into()),
        }
    }
}

impl fmt::Display for Which {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Which::Latest => f.write_str("latest"),
            Which::Number(number) => write!(f, "{number}"),
        }
    }
}

/// `text` as one part of a path or a query.
pub(crate) fn encoded(text: &str) -> impl fmt::Display {
    const RESERVED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(text, RESERVED)
}

impl Registry {
    pub(crate) fn version(&self, subject: &str, which: Which) -> Result<Version> {
        self.version_among(subject, which, false)
    }

    /// With `deleted`, soft-deleted versions count.
    pub(crate) fn version_among(
        &self,
        subject: &str,
        which: Which,
        deleted: bool,
    ) -> Result<Version> {
        let path = format!("/subjects/{}/versions/{which}?deleted={deleted}", encoded(subject));
        self.get(&path).map_err(|error| match Refusal::code_of(&error) {
            Some(code::NO_VERSION) => anyhow!(
                "subject {subject:?} has no version {which}; see `klamm schema list --versions`"
            ),
            _ => self.explain(subject, error),
        })
    }

    /// The numbers of a subject's versions, in order.
    pub(crate) fn numbers(&self, subject: &str, deleted: bool) -> Result<Vec<i32>> {
        let path = format!("/subjects/{}/versions?deleted={deleted}", encoded(subject));
        self.get(&path).map_err(|error| self.explain(subject, error))
    }

    /// Offers the nearest name if `error` is that `subject` does not exist.
    fn explain(&self, subject: &str, error: anyhow::Error) -> anyhow::Error {
        if Refusal::code_of(&error) != Some(code::NO_SUBJECT) {
            return error;
        }
        let hint = self.nearest(subject);
        let hint =
            hint.as_deref().unwrap_or("; see `klamm schema list`, or `klamm schema register`");
        anyhow!("there is no subject {subject:?}{hint}")
    }

    /// The end of a message that offers a subject with a like name.
    pub(crate) fn nearest(&self, subject: &str) -> Option<String> {
        did_you_mean(subject, self.get::<Vec<String>>("/subjects").ok()?)
    }

    /// None if the registry has no such schema.
    pub(crate) fn named(&self, name: SchemaName) -> Result<Option<Content>> {
        let kind = if matches!(name, SchemaName::Id(_)) { "ids" } else { "guids" };
        match self.get(&format!("/schemas/{kind}/{name}")) {
            Err(error) if Refusal::code_of(&error) == Some(code::NO_SCHEMA) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Parses `content`, with all that it refers to.
    pub(crate) fn parse(&self, content: &Content) -> Result<Schema> {
        let mut found = Imports::default();
        self.gather(&content.references, &mut found)?;
        let imports = Vec::from_iter(found.texts.iter().map(|(name, text)| Import { name, text }));
        let source = Source { text: &content.text, imports: &imports };
        Ok(Schema::parse_stored(content.format().parse()?, source)?)
    }

    fn gather(&self, references: &[Reference], found: &mut Imports) -> Result<()> {
        for Reference { name, subject, version } in references {
            if !found.names.insert(name.clone()) {
                continue;
            }
            let which = if *version < 0 { Which::Latest } else { Which::Number(*version) };
            let Version { content, .. } = (self.version_among(subject, which, *version > 0))
                .with_context(|| format!("cannot get the reference {name:?}"))?;
            found.bytes += content.text.len();
            ensure!(
                found.names.len() <= IMPORTS && found.bytes <= SCHEMA_BYTES_WITH_IMPORTS,
                "the schema's references are too many, or too large"
            );
            self.gather(&content.references, found)?;
            found.texts.push((name.clone(), content.text));
        }
        Ok(())
    }
}

#[derive(Default)]
struct Imports {
    names: HashSet<String>,
    bytes: usize,
    /// Each comes after those that it refers to.
    texts: Vec<(String, String)>,
}
