//! What the three formats have in common.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;
use thiserror::Error;

use crate::{Change, Incompatibility, InvalidRecord, InvalidSchema};

/// A language of schemas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Format {
    /// Apache Avro.
    Avro,
    /// Protocol Buffers.
    Protobuf,
    /// JSON Schema.
    Json,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 3] = [Self::Avro, Self::Protobuf, Self::Json];

    /// Confluent's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Avro => "AVRO",
            Self::Protobuf => "PROTOBUF",
            Self::Json => "JSON",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// A text that names no [`Format`].
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("the type of a schema is AVRO, PROTOBUF or JSON")]
pub struct UnknownFormat;

impl FromStr for Format {
    type Err = UnknownFormat;

    fn from_str(text: &str) -> Result<Self, UnknownFormat> {
        let is_named = |format: &Self| format.name().eq_ignore_ascii_case(text);
        Self::ALL.into_iter().find(is_named).ok_or(UnknownFormat)
    }
}

/// A schema as it was submitted.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// Its text.
    pub text: &'a str,
    /// Everything that it refers to, directly or not. Each comes after those that it refers to.
    pub imports: &'a [Import<'a>],
}

/// A schema that another refers to.
#[derive(Clone, Copy, Debug)]
pub struct Import<'a> {
    /// What it is called there: a full Avro name, the path of an `import`, or the URI of a `$ref`.
    pub name: &'a str,
    /// Its text.
    pub text: &'a str,
}

/// How a printed schema lists the things whose order has no meaning.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    AsWritten,
    Sorted,
}

/// A parsed schema of one format.
///
/// A payload is what follows the schema id in a record. For Protobuf it begins with the indexes
/// that select a message.
pub trait Dialect: Sized + Send + Sync {
    /// Parses a schema whose size is within the limits.
    fn parse(source: Source<'_>) -> Result<Self, InvalidSchema>;

    /// A breach of the format's rules that other registries admit and that [`Self::parse`] bore
    /// with. A stored schema may have one, and a new one may not.
    fn flaw(&self) -> Option<&InvalidSchema> {
        None
    }

    /// What it holds that its text does not show, as the bytes of text that would take as much memory.
    fn implied_size(&self) -> usize {
        0
    }

    /// The text to store and serve. Sources that differ only in layout give the same one.
    fn canonical(&self) -> String;

    /// As [`Self::canonical`], but also the same for sources that differ in an order or a spelling
    /// that has no meaning.
    fn normalized(&self) -> String;

    /// Why a reader with this schema could not read all that `writer` allows. Empty if it can.
    fn cannot_read(&self, writer: &Self) -> Vec<Incompatibility>;

    /// What was added, removed or changed since `old`, whether or not that is compatible.
    fn changes_since(&self, old: &Self) -> Vec<Change>;

    /// Whether `payload` is one whole, valid value. This runs for each produced record.
    fn check(&self, payload: &[u8]) -> Result<(), InvalidRecord>;

    /// The value in `payload`, as JSON that [`Self::encode`] takes.
    fn decode(&self, payload: &[u8]) -> Result<Value, InvalidRecord>;

    /// Appends the payload for `value`. `message` names a Protobuf message other than the first.
    fn encode(
        &self,
        value: &Value,
        message: Option<&str>,
        out: &mut Vec<u8>,
    ) -> Result<(), InvalidRecord>;
}
