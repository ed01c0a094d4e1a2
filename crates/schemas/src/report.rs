//! What is wrong with a schema or a record, and how two schemas differ.

use thiserror::Error;

/// Why a text is not a schema.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum InvalidSchema {
    /// It breaks the rules of its format.
    #[error("{0}")]
    Malformed(String),
    /// It is past one of the [limits](crate::limits).
    #[error("{0}")]
    TooLarge(String),
}

/// Why a record does not fit a schema. It names the field, and never quotes the record's data.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error("{0}")]
pub struct InvalidRecord(pub String);

/// One reason that a reader could fail on what a writer wrote.
///
/// The texts speak of "the reader" and "the writer", since either may be the new version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Incompatibility {
    /// Confluent's name for the kind, such as `READER_FIELD_MISSING_DEFAULT_VALUE`.
    pub kind: &'static str,
    /// The field, as its author would write it: `Order.items[].price`.
    pub field: String,
    /// What goes wrong.
    pub problem: String,
    /// What would be compatible.
    pub remedy: String,
}

/// One difference between two versions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The field, written as in an [`Incompatibility`].
    pub field: String,
    /// What became of it.
    pub kind: ChangeKind,
}

/// What became of a field. The texts describe its type, default and constraints in brief.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// Only the new version has it.
    Added(String),
    /// Only the old version has it.
    Removed(String),
    /// Both have it, and differ.
    Changed {
        /// As it was.
        from: String,
        /// As it is.
        to: String,
    },
}
