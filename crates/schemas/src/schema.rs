//! A schema of any format.

use std::fmt;

use serde_json::Value;

use crate::avro::Avro;
use crate::json::JsonSchema;
use crate::limits::{IMPORTS, SCHEMA_BYTES, SCHEMA_BYTES_WITH_IMPORTS};
use crate::protobuf::Protobuf;
use crate::{
    Change, ChangeKind, Dialect, Format, Import, Incompatibility, InvalidRecord, InvalidSchema,
    Source,
};

/// A parsed schema, with everything that it refers to.
pub struct Schema {
    format: Format,
    size: usize,
    parsed: Parsed,
}

enum Parsed {
    Avro(Avro),
    Json(JsonSchema),
    Protobuf(Protobuf),
}

/// Evaluates `$body` with `$it` bound to the schema's [`Dialect`].
macro_rules! dispatch {
    ($schema:expr, $it:ident => $body:expr) => {
        match &$schema.parsed {
            Parsed::Avro($it) => $body,
            Parsed::Json($it) => $body,
            Parsed::Protobuf($it) => $body,
        }
    };
}

impl Schema {
    /// Parses a schema that is about to be registered.
    pub fn parse(format: Format, source: Source<'_>) -> Result<Self, InvalidSchema> {
        let schema = Self::parse_stored(format, source)?;
        if let Some(flaw) = dispatch!(schema, it => it.flaw()) {
            return Err(flaw.clone());
        }
        // What is stored has to parse again.
        let text = &schema.canonical();
        let stored = text.len().max(schema.normalized().len());
        within(stored, SCHEMA_BYTES, "bytes in the schema as it would be stored")?;
        if text != source.text {
            Self::parse_stored(format, Source { text, ..source })
                .map_err(|it| it.inside("the schema as it would be stored"))?;
        }
        Ok(schema)
    }

    /// Parses a schema that some registry has admitted, [flaws](Dialect::flaw) and all.
    pub fn parse_stored(format: Format, source: Source<'_>) -> Result<Self, InvalidSchema> {
        let sizes = source.imports.iter().map(|it| it.text.len()).chain([source.text.len()]);
        within(sizes.clone().max().unwrap_or_default(), SCHEMA_BYTES, "bytes in one schema")?;
        let size = sizes.sum();
        within(size, SCHEMA_BYTES_WITH_IMPORTS, "bytes in the schema and its references")?;
        within(source.imports.len(), IMPORTS, "references, direct and indirect")?;

        let imports = source.imports.iter().map(|it| Import { text: unmarked(it.text), ..*it });
        let source = Source { text: unmarked(source.text), imports: &Vec::from_iter(imports) };
        let parsed = match format {
            Format::Avro => Parsed::Avro(Avro::parse(source)?),
            Format::Json => Parsed::Json(JsonSchema::parse(source)?),
            Format::Protobuf => Parsed::Protobuf(Protobuf::parse(source)?),
        };
        let mut schema = Self { format, size, parsed };
        schema.size += dispatch!(schema, it => it.implied_size());
        Ok(schema)
    }

    /// The language that it is written in.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The bytes in its text and those of its references, plus [`Dialect::implied_size`]. The memory
    /// that it takes is in proportion to this.
    pub fn size(&self) -> usize {
        self.size
    }

    /// See [`Dialect::canonical`].
    pub fn canonical(&self) -> String {
        dispatch!(self, it => it.canonical())
    }

    /// See [`Dialect::normalized`].
    pub fn normalized(&self) -> String {
        dispatch!(self, it => it.normalized())
    }

    /// A Protobuf schema's `FileDescriptorProto`, in base64. Other formats have no such form.
    pub fn serialized(&self) -> Option<String> {
        let Parsed::Protobuf(it) = &self.parsed else { return None };
        Some(it.serialized())
    }

    /// See [`Dialect::cannot_read`]. No format reads another.
    pub fn cannot_read(&self, writer: &Self) -> Vec<Incompatibility> {
        match (&self.parsed, &writer.parsed) {
            (Parsed::Avro(reader), Parsed::Avro(writer)) => reader.cannot_read(writer),
            (Parsed::Json(reader), Parsed::Json(writer)) => reader.cannot_read(writer),
            (Parsed::Protobuf(reader), Parsed::Protobuf(writer)) => reader.cannot_read(writer),
            _ => vec![Incompatibility {
                kind: "SCHEMA_TYPE_CHANGED",
                field: WHOLE.to_owned(),
                problem: format!("the writer is {} and the reader {}", writer.format, self.format),
                remedy: "keep the format, or use another subject".to_owned(),
            }],
        }
    }

    /// See [`Dialect::changes_since`].
    pub fn changes_since(&self, old: &Self) -> Vec<Change> {
        match (&self.parsed, &old.parsed) {
            (Parsed::Avro(new), Parsed::Avro(old)) => new.changes_since(old),
            (Parsed::Json(new), Parsed::Json(old)) => new.changes_since(old),
            (Parsed::Protobuf(new), Parsed::Protobuf(old)) => new.changes_since(old),
            _ => {
                let (from, to) = (old.format.to_string(), self.format.to_string());
                vec![Change { field: WHOLE.to_owned(), kind: ChangeKind::Changed { from, to } }]
            }
        }
    }

    /// See [`Dialect::check`].
    pub fn check(&self, payload: &[u8]) -> Result<(), InvalidRecord> {
        dispatch!(self, it => it.check(payload))
    }

    /// See [`Dialect::decode`].
    pub fn decode(&self, payload: &[u8]) -> Result<Value, InvalidRecord> {
        dispatch!(self, it => it.decode(payload))
    }

    /// See [`Dialect::encode`]. A failure leaves `out` as it was.
    pub fn encode(
        &self,
        value: &Value,
        message: Option<&str>,
        out: &mut Vec<u8>,
    ) -> Result<(), InvalidRecord> {
        let start = out.len();
        dispatch!(self, it => it.encode(value, message, out)).inspect_err(|_| out.truncate(start))
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.format, self.canonical())
    }
}

/// Stands for the field where a report is about no one field.
const WHOLE: &str = "(schema)";

fn unmarked(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// Refuses a schema that has more than `limit` of `what`.
pub(crate) fn within(count: usize, limit: usize, what: &str) -> Result<(), InvalidSchema> {
    if count > limit {
        return Err(InvalidSchema::TooLarge(format!("{count} {what}: the limit is {limit}")));
    }
    Ok(())
}
