//! Places in a value or a schema, written as `$.items[].price`.

use std::fmt;

use super::text::quoted;
use crate::limits;
use crate::report::brief;

/// The way from a schema to one of its subschemas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Edge<'a> {
    Property(&'a str),
    Pattern(&'a str),
    OtherProperties,
    UnevaluatedProperties,
    Names,
    Item(usize),
    OtherItems,
    UnevaluatedItems,
    Contains,
    AllOf,
    AnyOf(usize),
    OneOf(usize),
    Not,
    If,
    Then,
    Else,
    /// To the schema that applies if an object has this property.
    With(&'a str),
    Definition(&'a str),
}

impl fmt::Display for Edge<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |name: &str| {
            !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "_-$@".contains(it))
        };
        match *self {
            Self::Property(name) if is_plain(&brief(name)) => write!(out, ".{name}"),
            Self::Property(name) => write!(out, "[{}]", quoted(name)),
            Self::Pattern(pattern) => write!(out, ".*({})", quoted(pattern)),
            Self::OtherProperties => out.write_str(".*"),
            Self::UnevaluatedProperties => out.write_str(".*(unevaluated)"),
            Self::Names => out.write_str("(propertyNames)"),
            Self::Item(index) => write!(out, "[{index}]"),
            Self::OtherItems => out.write_str("[]"),
            Self::UnevaluatedItems => out.write_str("[](unevaluated)"),
            Self::Contains => out.write_str("(contains)"),
            Self::AllOf => Ok(()),
            Self::AnyOf(index) => write!(out, "(anyOf {index})"),
            Self::OneOf(index) => write!(out, "(oneOf {index})"),
            Self::Not => out.write_str("(not)"),
            Self::If => out.write_str("(if)"),
            Self::Then => out.write_str("(then)"),
            Self::Else => out.write_str("(else)"),
            Self::With(name) => write!(out, "(with {})", quoted(name)),
            Self::Definition(name) => write!(out, "(definition {})", quoted(name)),
        }
    }
}

/// A place among some [`Fields`].
#[derive(Clone, Copy)]
pub(super) struct Field(Option<usize>);

impl Field {
    pub(super) const ROOT: Self = Self(None);
}

/// The places that a walk has reached. Each is stored as a step from another.
#[derive(Default)]
pub(super) struct Fields<'a>(Vec<(Field, Edge<'a>)>);

impl<'a> Fields<'a> {
    pub(super) fn child(&mut self, parent: Field, edge: Edge<'a>) -> Field {
        self.0.push((parent, edge));
        Field(Some(self.0.len() - 1))
    }

    /// References can lead deeper than any record may nest. Then the start is left out.
    pub(super) fn name(&self, mut field: Field) -> String {
        let mut steps = Vec::new();
        while let Field(Some(index)) = field
            && steps.len() < limits::DEPTH
        {
            steps.push(self.0[index].1.to_string());
            field = self.0[index].0;
        }
        steps.push(if field.0.is_some() { "$.." } else { "$" }.to_owned());
        steps.into_iter().rev().collect()
    }
}
