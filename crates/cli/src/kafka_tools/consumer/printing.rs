//! The formatters that are built in, and what happens when one cannot read a record.

use std::io::{self, IsTerminal};

use anyhow::Result;
use klamm_client::TopicPartition;
use klamm_records::{BatchHeader, Record};

use super::formatter::Formatter;
use super::{FORMATTER_PAIRS, commits};
use crate::consume::Layout;
use crate::kafka_tools::console::{Dialect, needs_java};
use crate::kafka_tools::flags::Flags;
use crate::kafka_tools::java;
use crate::output::note;

const CLASSES: [&str; 4] = [
    "DefaultMessageFormatter",
    "LoggingMessageFormatter",
    "NoOpMessageFormatter",
    "OffsetsMessageFormatter",
];

/// Marks a formatter's failure, which unlike the consumer's gives Kafka's tool status 1.
#[derive(Debug, thiserror::Error)]
#[error("cannot print offset {offset} of {partition}")]
pub(super) struct Unprintable {
    partition: TopicPartition,
    offset: i64,
}

enum Class {
    Default(Formatter),
    NoOp,
    Offsets,
}

pub(super) struct Printing {
    class: Class,
    skips_failures: bool,
}

impl Printing {
    pub(super) fn new(flags: &Flags) -> Result<Printing> {
        let mut dialect = Dialect::default();
        for (flag, property) in
            [("key-deserializer", "key.deserializer"), ("value-deserializer", "value.deserializer")]
        {
            flags.one(flag)?.inspect(|class| dialect.set(property, class));
        }
        dialect.load(flags, "formatter-config", FORMATTER_PAIRS)?;
        let name = flags.one("formatter")?.unwrap_or(CLASSES[0]);
        let class = match java::simple_name(name) {
            "DefaultMessageFormatter" | "LoggingMessageFormatter" => {
                Class::Default(Formatter::new(&dialect, io::stdout().is_terminal())?)
            }
            "NoOpMessageFormatter" => Class::NoOp,
            "OffsetsMessageFormatter" => Class::Offsets,
            _ => return Err(needs_java(name, &CLASSES).into()),
        };
        Ok(Printing { class, skips_failures: flags.has("skip-message-on-error") })
    }
}

impl Layout for Printing {
    fn write(
        &mut self,
        out: &mut Vec<u8>,
        partition: &TopicPartition,
        batch: &BatchHeader,
        record: Record<'_>,
    ) -> Result<bool> {
        let offset = record.offset.0;
        let written = match &self.class {
            Class::Default(formatter) => formatter.write(out, partition.index, batch, record),
            Class::NoOp => Ok(()),
            Class::Offsets => commits::write(out, record),
        };
        if let Err(error) = written {
            let error = error.context(Unprintable { partition: partition.clone(), offset });
            if !self.skips_failures {
                return Err(error);
            }
            note!("Skipping a record: {error:#}");
        }
        Ok(true)
    }
}
