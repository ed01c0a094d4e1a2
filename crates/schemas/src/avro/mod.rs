//! Apache Avro.
//!
//! The `apache-avro` crate is not used. Its checker matches references by name alone, it does not
//! print the form that registries store, and it decodes only by building a tree of values.

mod attributes;
mod check;
mod compare;
mod decimal;
mod decode;
mod describe;
mod encode;
mod mismatch;
mod parse;
mod print;
#[cfg(test)]
mod tests;
mod types;

use serde_json::Value;

use crate::budget::Budget;
use crate::format::Order;
use crate::{Change, Dialect, Incompatibility, InvalidRecord, InvalidSchema, Source, outline};
use check::Plan;
use encode::{Encoder, Notation};
use types::{Id, Types};

pub(crate) struct Avro {
    types: Types,
    root: Id,
    /// The types before this one come from references.
    first_own: Id,
    plan: Plan,
    flaw: Option<InvalidSchema>,
}

impl Avro {
    /// What the path of a field begins with.
    fn root_name(&self) -> &str {
        self.types[self.root].name.as_ref().map_or("value", |name| name.simple())
    }
}

impl Dialect for Avro {
    fn parse(source: Source<'_>) -> Result<Self, InvalidSchema> {
        parse::parse(source)
    }

    fn flaw(&self) -> Option<&InvalidSchema> {
        self.flaw.as_ref()
    }

    fn canonical(&self) -> String {
        print::print(self, Order::AsWritten)
    }

    fn normalized(&self) -> String {
        print::print(self, Order::Sorted)
    }

    fn cannot_read(&self, writer: &Self) -> Vec<Incompatibility> {
        compare::cannot_read(self, writer)
    }

    fn changes_since(&self, old: &Self) -> Vec<Change> {
        outline::changes(&describe::outline(old), &describe::outline(self))
    }

    fn check(&self, payload: &[u8]) -> Result<(), InvalidRecord> {
        self.plan.check(self.root, payload).map_err(|fault| fault.of(self.root_name()))
    }

    fn decode(&self, payload: &[u8]) -> Result<Value, InvalidRecord> {
        self.check(payload)?;
        decode::decode(&self.types, self.root, payload).map_err(|it| it.of(self.root_name()))
    }

    fn encode(
        &self,
        value: &Value,
        message: Option<&str>,
        out: &mut Vec<u8>,
    ) -> Result<(), InvalidRecord> {
        if message.is_some() {
            return Err(InvalidRecord("only a Protobuf schema has messages to choose from".into()));
        }
        let mut encoder =
            Encoder { types: &self.types, budget: &mut Budget::to_encode(value), out };
        encoder.value(self.root, value, Notation::Record, 0).map_err(|it| it.of(self.root_name()))
    }
}
