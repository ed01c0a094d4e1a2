//! What the three formats have in common.

use serde_json::Value;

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

/// A parsed schema of one format.
///
/// A payload is what follows the schema id in a record. For Protobuf it begins with the indexes
/// that select a message.
pub trait Dialect: Sized + Send + Sync {
    /// Parses a schema whose size is within the limits.
    fn parse(source: Source<'_>) -> Result<Self, InvalidSchema>;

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
