//! What is wrong with a schema or a record, and how two schemas differ.

use thiserror::Error;

use crate::limits::COMPARISON_STEPS;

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

impl InvalidSchema {
    /// Says in which part of the schema the problem is.
    pub(crate) fn inside(mut self, part: &str) -> Self {
        let (Self::Malformed(message) | Self::TooLarge(message)) = &mut self;
        *message = format!("{part}: {message}");
        self
    }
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

impl Incompatibility {
    /// The verdict of a comparison that ran out of steps.
    pub(crate) fn too_complex(field: String) -> Self {
        Self {
            kind: "TOO_COMPLEX",
            field,
            problem: format!("comparing the schemas takes more than {COMPARISON_STEPS} steps"),
            remedy: "give fewer types the same name, or split the schema".to_owned(),
        }
    }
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

/// As much of a text from a schema as a message has room for.
pub(crate) fn brief(text: &str) -> String {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
