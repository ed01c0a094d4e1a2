//! JSON Schema, drafts 4 to 2020-12.
//!
//! A schema is compiled to a [graph](graph::Graph), which validation and comparison both walk.
//! Each task has a [`Budget`], which is why validation is not left to a library.

mod bounds;
mod broken;
mod budget;
mod changes;
mod compare;
mod compile;
mod field;
mod graph;
mod instance;
mod keywords;
mod link;
mod number;
mod pattern;
mod resolve;
#[cfg(test)]
mod tests;
mod text;
mod types;
mod validate;

use serde_json::Value;

use self::budget::Budget;
use self::graph::Graph;
use self::instance::{Instance, Unreadable};
use self::validate::Validator;
use crate::limits::{DEPTH, JSON_VALUES};
use crate::{Change, Dialect, Incompatibility, InvalidRecord, InvalidSchema, Source};

/// Checking a record may take steps in proportion to its size plus the schema's, never to their
/// product. Usual schemas need one or two for each byte.
const STEPS_PER_RECORD: usize = 2000;
const STEPS_PER_RECORD_BYTE: usize = 128;
const STEPS_PER_SCHEMA_WEIGHT: usize = 16;
/// A few seconds' worth, since a compressed record can be far larger than its request.
const STEPS_MAX: usize = 500_000_000;

/// About what a parsed schema takes for each byte of its text.
const MEMORY_PER_TEXT_BYTE: usize = 16;

/// A parsed JSON schema.
#[derive(Debug)]
pub(crate) struct JsonSchema {
    canonical: String,
    normalized: String,
    graph: Graph,
}

impl JsonSchema {
    fn validate(&self, record: &Instance<'_>, bytes: usize) -> Result<(), InvalidRecord> {
        let steps = STEPS_PER_RECORD
            + STEPS_PER_RECORD_BYTE * bytes
            + STEPS_PER_SCHEMA_WEIGHT * self.graph.weight;
        let budget = Budget::new(steps.min(STEPS_MAX));
        let verdict = Validator::new(&budget).check(self.graph.root(), record.root());
        if budget.is_spent() {
            return Err(InvalidRecord(
                "checking the record takes too much work for its size; \
                 simplify the schema's combinators and patterns"
                    .to_owned(),
            ));
        }
        verdict.map_err(|(field, broken)| InvalidRecord(format!("{field} {broken}")))
    }
}

impl Dialect for JsonSchema {
    fn parse(source: Source<'_>) -> Result<Self, InvalidSchema> {
        let root = read_schema(source.text, "the schema")?;
        let mut imports = Vec::new();
        for import in source.imports {
            let subject = format!("the reference {}", text::quoted(import.name));
            imports.push((import.name, read_schema(import.text, &subject)?));
        }
        let graph = compile::compile(&root, &imports)?;
        let normalized = text::identity(Instance::of(&root).root());
        Ok(Self { canonical: root.to_string(), normalized, graph })
    }

    fn flaw(&self) -> Option<&InvalidSchema> {
        self.graph.flaw.as_ref()
    }

    fn implied_size(&self) -> usize {
        self.graph.automaton_bytes / MEMORY_PER_TEXT_BYTE
    }

    fn canonical(&self) -> String {
        self.canonical.clone()
    }

    fn normalized(&self) -> String {
        self.normalized.clone()
    }

    fn cannot_read(&self, writer: &Self) -> Vec<Incompatibility> {
        compare::cannot_read(&self.graph, &writer.graph)
    }

    fn changes_since(&self, old: &Self) -> Vec<Change> {
        changes::between(&old.graph, &self.graph)
    }

    fn check(&self, payload: &[u8]) -> Result<(), InvalidRecord> {
        self.validate(&read_record(payload)?, payload.len())
    }

    /// JSON can be read without its schema, so a value that does not fit is still returned.
    fn decode(&self, payload: &[u8]) -> Result<Value, InvalidRecord> {
        Ok(read_record(payload)?.root().to_value())
    }

    fn encode(
        &self,
        value: &Value,
        _: Option<&str>,
        out: &mut Vec<u8>,
    ) -> Result<(), InvalidRecord> {
        let payload = value.to_string();
        self.check(payload.as_bytes())?;
        out.extend_from_slice(payload.as_bytes());
        Ok(())
    }
}

fn read_schema(text: &str, subject: &str) -> Result<Value, InvalidSchema> {
    let read = Instance::read(text.as_bytes()).map(|instance| instance.root().to_value());
    read.map_err(|unreadable| match unreadable {
        Unreadable::Syntax(error) => {
            InvalidSchema::Malformed(format!("{subject} is not JSON: {error}"))
        }
        Unreadable::TooDeep => InvalidSchema::TooLarge(format!(
            "{subject} nests more than {DEPTH} levels deep; move parts of it to definitions"
        )),
    })
}

fn read_record(payload: &[u8]) -> Result<Instance<'_>, InvalidRecord> {
    if payload.len() > JSON_VALUES && text::count_values(payload) > JSON_VALUES {
        return Err(InvalidRecord(format!("the record has over {JSON_VALUES} values; split it")));
    }
    Instance::read(payload).map_err(|unreadable| match unreadable {
        Unreadable::Syntax(error) => InvalidRecord(format!("the record is not JSON: {error}")),
        Unreadable::TooDeep => {
            InvalidRecord(format!("the record nests more than {DEPTH} levels deep"))
        }
    })
}
