//! What can be wrong between a reader's type and a writer's, and how to put it right.

use super::compare::promotes;
use super::decimal::Decimal;
use super::describe::usage;
use super::types::{Field, Id, Kind, Types};
use crate::Incompatibility;
use crate::report::brief;

pub(super) enum Mismatch<'a> {
    Type,
    Name,
    Size {
        read: u32,
        written: u32,
    },
    Decimal {
        read: Decimal,
        written: Decimal,
    },
    /// The writer's symbols that the reader lacks.
    Symbols(Vec<&'a str>),
    /// The reader's field that the writer lacks.
    NoDefault(&'a Field),
    /// The reader's field, and two of the writer's that it matches.
    TwoSources(&'a Field, [&'a Field; 2]),
    NoBranch,
}

impl Mismatch<'_> {
    pub(super) fn explain(
        &self,
        mut path: String,
        (reader_types, reader): (&Types, Id),
        (writer_types, writer): (&Types, Id),
    ) -> Incompatibility {
        let (read, written) =
            (brief(&usage(reader_types, reader)), brief(&usage(writer_types, writer)));
        let (reader, writer) = (&reader_types[reader], &writer_types[writer]);
        if let Self::NoDefault(field) | Self::TwoSources(field, _) = self {
            path = format!("{path}.{}", field.name);
        }
        let (kind, problem, remedy) = match self {
            Self::Type => {
                let [read, written] =
                    [(read, reader), (written, writer)].map(|(text, it)| match it.name {
                        Some(_) => format!("{} {text}", it.kind.keyword()),
                        None => text,
                    });
                let wider = [Kind::Long, Kind::Float, Kind::Double, Kind::Bytes, Kind::String];
                let wider =
                    wider.iter().filter(|&it| *it != writer.kind && promotes(&writer.kind, it));
                let wider = String::from_iter(wider.map(|it| format!(", {}", it.keyword())));
                (
                    "TYPE_MISMATCH",
                    format!("the writer has {written}, which the reader cannot read as {read}"),
                    format!(
                        "keep the type, and add a field with a default for the new one; \
                         {written} can be read as {written}{wider} or a union that has it"
                    ),
                )
            }
            Self::Name => (
                "NAME_MISMATCH",
                format!("the writer calls it {} and the reader {}", writer.label(), reader.label()),
                format!("keep the name, or give the reader's type the alias {}", writer.label()),
            ),
            Self::Size { read, written } => (
                "FIXED_SIZE_MISMATCH",
                format!("the writer has {written} bytes and the reader {read}"),
                "keep the size, and add a field with a default for the new one".to_owned(),
            ),
            Self::Decimal { read, written } => (
                "TYPE_MISMATCH",
                format!("the writer has a {written}, which is misread as a {read}"),
                "keep the scale, and give the reader at least the writer's precision".to_owned(),
            ),
            Self::Symbols(symbols) => (
                "MISSING_ENUM_SYMBOLS",
                format!("the reader's enum {read} lacks {}", brief(&symbols.join(", "))),
                "give the reader's enum all of the writer's symbols, or a default".to_owned(),
            ),
            Self::NoDefault(field) => (
                "READER_FIELD_MISSING_DEFAULT_VALUE",
                format!(
                    "the writer lacks this field, and the reader has no {}default for it",
                    if field.default.is_some() { "valid " } else { "" }
                ),
                "give the reader's field a default, or the writer's name for it as an alias, \
                 or have it in both"
                    .to_owned(),
            ),
            Self::TwoSources(_, [first, second]) => (
                "AMBIGUOUS_FIELD_ALIAS",
                format!("it matches both {} and {} of the writer", first.name, second.name),
                "remove an alias, or one of the writer's fields".to_owned(),
            ),
            Self::NoBranch => (
                "MISSING_UNION_BRANCH",
                format!("the writer may write {written}, and the reader takes only {read}"),
                format!("have {written} in the reader's union, or leave it out of the writer's"),
            ),
        };
        Incompatibility { kind, field: path, problem, remedy }
    }
}
