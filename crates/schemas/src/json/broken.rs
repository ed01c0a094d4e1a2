//! The rules that a value can break.

use std::fmt;

use super::bounds::Bound;
use super::number::Number;
use super::text::quoted;
use super::types::Types;

/// What is wrong with a value. Of the value itself, this holds only its type, or the name of a
/// property that a closed object does not declare.
pub(super) enum Broken<'a> {
    Type {
        expected: Types,
        found: Types,
    },
    Values,
    Bound(&'a Bound),
    MultipleOf(Number),
    Pattern(&'a str),
    Missing(&'a str),
    Dependency {
        present: &'a str,
        missing: &'a str,
    },
    Undeclared(String),
    Duplicates,
    TooFewContained(usize),
    TooManyContained(usize),
    NoAlternative,
    SeveralAlternatives,
    Not,
    /// The budget is spent, so nothing is known.
    Unchecked,
}

impl Broken<'_> {
    /// Confluent's name for the change of schema that makes a value break this rule.
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Type { .. } | Self::Unchecked => "TYPE_CHANGED",
            Self::Values => "ENUM_ARRAY_NARROWED",
            Self::Bound(bound) => bound.keyword.added,
            Self::MultipleOf(_) => "MULTIPLE_OF_ADDED",
            Self::Pattern(_) => "PATTERN_ADDED",
            Self::Missing(_) => "REQUIRED_ATTRIBUTE_ADDED",
            Self::Dependency { .. } => "DEPENDENCY_ARRAY_ADDED",
            Self::Undeclared(_) => "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL",
            Self::Duplicates => "UNIQUE_ITEMS_ADDED",
            Self::TooFewContained(_) => "MIN_CONTAINS_ADDED",
            Self::TooManyContained(_) => "MAX_CONTAINS_ADDED",
            Self::NoAlternative => "SUM_TYPE_NARROWED",
            Self::SeveralAlternatives => "COMBINED_TYPE_SUBSCHEMAS_CHANGED",
            Self::Not => "NOT_TYPE_EXTENDED",
        }
    }
}

/// What follows the name of the field in a sentence.
impl fmt::Display for Broken<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Type { expected: Types::NONE, .. } => write!(out, "is not allowed"),
            Self::Type { expected, found } => write!(out, "must be {expected}, not {found}"),
            Self::Values => write!(out, "is not among the values of its enum or const"),
            Self::Bound(bound) => write!(out, "does not meet {bound}"),
            Self::MultipleOf(divisor) => write!(out, "is not a multiple of {divisor}"),
            Self::Pattern(pattern) => write!(out, "does not match the pattern {}", quoted(pattern)),
            Self::Missing(name) => write!(out, "lacks the required property {}", quoted(name)),
            Self::Dependency { present, missing } => {
                write!(out, "has {}, and so must have {}", quoted(present), quoted(missing))
            }
            Self::Undeclared(name) => {
                write!(out, "has the property {}, which the schema does not allow", quoted(name))
            }
            Self::Duplicates => write!(out, "has equal items, but must have uniqueItems"),
            Self::TooFewContained(min) => {
                write!(out, "needs {min} or more items that fit contains")
            }
            Self::TooManyContained(max) => write!(out, "does not meet maxContains {max}"),
            Self::NoAlternative => write!(out, "fits none of its alternatives"),
            Self::SeveralAlternatives => write!(out, "fits more than one alternative of its oneOf"),
            Self::Not => write!(out, "fits the schema that its not forbids"),
            Self::Unchecked => write!(out, "could not be checked"),
        }
    }
}
