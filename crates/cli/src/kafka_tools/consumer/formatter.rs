//! What Kafka's `DefaultMessageFormatter` prints of a record.

use std::io::Write;

use anyhow::{Context, Result, anyhow};
use klamm_records::{BatchHeader, Record, TimestampType};

use super::deserializer::Deserializer;
use crate::kafka_tools::console::Dialect;
use crate::kafka_tools::flags::Usage;
use crate::output;

#[derive(Clone, Copy)]
enum Field {
    Timestamp,
    Partition,
    Offset,
    Delivery,
    Epoch,
    Headers,
    Key,
    Value,
}

/// The fields in the order in which they are printed, and the properties that ask for them.
const FIELDS: [(Field, &str); 8] = [
    (Field::Timestamp, "print.timestamp"),
    (Field::Partition, "print.partition"),
    (Field::Offset, "print.offset"),
    (Field::Delivery, "print.delivery"),
    (Field::Epoch, "print.epoch"),
    (Field::Headers, "print.headers"),
    (Field::Key, "print.key"),
    (Field::Value, "print.value"),
];

pub(super) struct Formatter {
    fields: Vec<Field>,
    between_fields: String,
    after_record: String,
    between_headers: String,
    null_literal: String,
    key: Deserializer,
    value: Deserializer,
    header: Deserializer,
    /// Whether to spell out what a terminal would obey.
    escapes: bool,
}

impl Formatter {
    pub(super) fn new(dialect: &Dialect, escapes: bool) -> Result<Formatter, Usage> {
        let is_wanted = |(field, property): &(Field, &str)| match dialect.get(property) {
            None => matches!(field, Field::Value),
            Some(_) => dialect.is_on(property),
        };
        Ok(Formatter {
            fields: FIELDS.into_iter().filter(is_wanted).map(|(field, _)| field).collect(),
            between_fields: dialect.text_or("key.separator", "\t"),
            after_record: dialect.text_or("line.separator", "\n"),
            between_headers: dialect.text_or("headers.separator", ","),
            null_literal: dialect.text_or("null.literal", "null"),
            key: Deserializer::of(dialect.get("key.deserializer"))?,
            value: Deserializer::of(dialect.get("value.deserializer"))?,
            header: Deserializer::of(dialect.get("headers.deserializer"))?,
            escapes,
        })
    }

    /// Adds a record to `out`. If a field cannot be read, those before it stay.
    pub(super) fn write(
        &self,
        out: &mut Vec<u8>,
        partition: i32,
        batch: &BatchHeader,
        record: Record<'_>,
    ) -> Result<()> {
        for (rank, field) in self.fields.iter().enumerate() {
            match field {
                Field::Timestamp => match batch.attributes.timestamp_type() {
                    TimestampType::CreateTime => write!(out, "CreateTime:{}", record.timestamp.0)?,
                    TimestampType::LogAppendTime => {
                        write!(out, "LogAppendTime:{}", record.timestamp.0)?;
                    }
                },
                Field::Partition => write!(out, "Partition:{partition}")?,
                Field::Offset => write!(out, "Offset:{}", record.offset)?,
                // Kafka's console consumer drops both before its formatter sees the record.
                Field::Delivery => out.extend(b"Delivery:NOT_PRESENT"),
                Field::Epoch => out.extend(b"Epoch:NOT_PRESENT"),
                Field::Headers => self.write_headers(out, &record).context("a header")?,
                Field::Key => self.write_data(out, self.key, record.key).context("the key")?,
                Field::Value => {
                    self.write_data(out, self.value, record.value).context("the value")?
                }
            }
            let is_last = rank + 1 == self.fields.len();
            let separator = if is_last { &self.after_record } else { &self.between_fields };
            out.extend_from_slice(separator.as_bytes());
        }
        Ok(())
    }

    fn write_headers(&self, out: &mut Vec<u8>, record: &Record<'_>) -> Result<()> {
        let mut headers = record.headers.clone().peekable();
        if headers.peek().is_none() {
            out.extend(b"NO_HEADERS");
        }
        while let Some(header) = headers.next() {
            self.write_data(out, Deserializer::String, Some(header.key))?;
            out.push(b':');
            self.write_data(out, self.header, header.value)?;
            if headers.peek().is_some() {
                out.extend_from_slice(self.between_headers.as_bytes());
            }
        }
        Ok(())
    }

    /// As in Kafka, the literal for a null goes through the deserializer like any other bytes.
    fn write_data(&self, out: &mut Vec<u8>, kind: Deserializer, data: Option<&[u8]>) -> Result<()> {
        let start = out.len();
        kind.write(out, data.unwrap_or(self.null_literal.as_bytes())).map_err(|it| anyhow!(it))?;
        if self.escapes {
            let text = out.split_off(start);
            output::escape_data(out, &text);
        }
        Ok(())
    }
}
