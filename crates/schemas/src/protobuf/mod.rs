//! Protocol Buffers, proto2 and proto3.
//!
//! `protox` parses and `prost-reflect` links. Both trust their input: options can nest without
//! bound, and several of their steps are quadratic. So [`scan`] bounds a text before it is parsed and
//! [`vet`] bounds a file before it is linked. A descriptor is printed first, so that it passes the
//! same gates and both forms of a schema end alike.
//!
//! Converting to and from JSON is ours, except for the well-known types, because the library's
//! errors quote the data and name no field, and it follows `Any` to any depth.

mod builtin;
mod check;
mod compare;
mod decode;
mod describe;
mod descriptor;
mod encode;
mod link;
mod options;
mod plan;
mod print;
mod scan;
mod scope;
#[cfg(test)]
mod tests;
mod vet;

use std::panic::catch_unwind;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost::Message;
use prost_reflect::DynamicMessage;
use serde_json::Value;

use crate::fault::Fault;
use crate::format::Order;
use crate::varint::Input;
use crate::{Change, Dialect, Incompatibility, InvalidRecord, InvalidSchema, Source, outline};
use plan::Plan;
use vet::CustomOptions;

pub(crate) struct Protobuf {
    /// The schema's `FileDescriptorProto`, encoded.
    descriptor: Vec<u8>,
    plan: Plan,
    flaw: Option<InvalidSchema>,
}

impl Protobuf {
    pub(crate) fn serialized(&self) -> String {
        STANDARD.encode(&self.descriptor)
    }

    fn link(source: Source<'_>, custom_options: CustomOptions) -> Result<Self, InvalidSchema> {
        // The linker panics on some files that redefine the messages of `descriptor.proto`.
        let linked = catch_unwind(|| link::link(source, custom_options));
        let (file, descriptor) = linked.unwrap_or_else(|_| {
            Err(InvalidSchema::Malformed("the schema cannot be compiled: try protoc on it".into()))
        })?;
        Ok(Self { descriptor, plan: Plan::new(file), flaw: None })
    }

    fn print(&self, order: Order) -> String {
        let file = descriptor::decode(self.plan.file.parent_pool(), &self.descriptor);
        print::print(&file.expect("it was decoded when it was linked"), order)
    }

    /// Checks a payload, and returns its message and what follows the indexes.
    fn open<'a>(&self, payload: &'a [u8]) -> Result<(&plan::Message, &'a [u8]), InvalidRecord> {
        let mut input = Input(payload);
        let message = self.plan.select(&mut input).map_err(|it| it.of("the message indexes"))?;
        self.plan.check(message, input.0).map_err(|it| it.of(message.name()))?;
        Ok((message, input.0))
    }
}

impl Dialect for Protobuf {
    fn parse(source: Source<'_>) -> Result<Self, InvalidSchema> {
        // Confluent's registry does not resolve custom options, so it holds some that are wrong.
        Self::link(source, CustomOptions::Keep).or_else(|flaw| {
            Ok(Self { flaw: Some(flaw), ..Self::link(source, CustomOptions::Drop)? })
        })
    }

    fn flaw(&self) -> Option<&InvalidSchema> {
        self.flaw.as_ref()
    }

    fn implied_size(&self) -> usize {
        let files = self.plan.file.parent_pool().file_descriptor_protos();
        files.map(Message::encoded_len).sum()
    }

    fn canonical(&self) -> String {
        self.print(Order::AsWritten)
    }

    fn normalized(&self) -> String {
        self.print(Order::Sorted)
    }

    fn cannot_read(&self, writer: &Self) -> Vec<Incompatibility> {
        compare::cannot_read(&self.plan, &writer.plan)
    }

    fn changes_since(&self, old: &Self) -> Vec<Change> {
        outline::changes(&describe::outline(&old.plan), &describe::outline(&self.plan))
    }

    fn check(&self, payload: &[u8]) -> Result<(), InvalidRecord> {
        self.open(payload).map(drop)
    }

    fn decode(&self, payload: &[u8]) -> Result<Value, InvalidRecord> {
        let (message, body) = self.open(payload)?;
        let decoded = DynamicMessage::decode(message.descriptor.clone(), body).map_err(Fault::new);
        decoded.and_then(|it| decode::to_json(&it, body)).map_err(|it| it.of(message.name()))
    }

    fn encode(
        &self,
        value: &Value,
        message: Option<&str>,
        out: &mut Vec<u8>,
    ) -> Result<(), InvalidRecord> {
        let (message, start) = (self.plan.find(message)?, out.len());
        let built = encode::from_json(&message.descriptor, value, 0);
        let built = built.map_err(|it| it.of(message.name()))?;
        message.put_indexes(out);
        built.encode(out).expect("a vector grows");
        // This finds the required fields that are missing.
        self.check(&out[start..])
    }
}
