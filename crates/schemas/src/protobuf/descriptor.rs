//! A `FileDescriptorProto` read by reflection, since the generated structs drop custom options.

use std::borrow::Cow;

use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{DescriptorPool, DynamicMessage, ReflectMessage, Value};

use crate::InvalidSchema;

/// Decodes a descriptor with the custom options that `pool` declares.
pub(super) fn decode(pool: &DescriptorPool, bytes: &[u8]) -> Result<DynamicMessage, InvalidSchema> {
    let standard = FileDescriptorProto::default().descriptor();
    let extended = pool.get_message_by_name(standard.full_name());
    let extended = extended.filter(|it| it.parent_file().name() == standard.parent_file().name());
    DynamicMessage::decode(extended.unwrap_or(standard), bytes).map_err(|_| {
        InvalidSchema::Malformed("this is neither .proto text nor a descriptor in base64".into())
    })
}

/// A message of `descriptor.proto`. A field that is not set reads as empty or zero.
#[derive(Clone, Copy)]
pub(super) struct Node<'a>(pub(super) &'a DynamicMessage);

impl<'a> Node<'a> {
    pub(super) fn get(self, field: &str) -> Option<&'a Value> {
        match self.0.get_field_by_name(field)? {
            Cow::Borrowed(value) => Some(value),
            Cow::Owned(_) => None,
        }
    }

    pub(super) fn name(self) -> &'a str {
        self.text("name")
    }

    pub(super) fn text(self, field: &str) -> &'a str {
        self.get(field).and_then(Value::as_str).unwrap_or_default()
    }

    pub(super) fn number(self, field: &str) -> i32 {
        self.get(field).and_then(|it| it.as_i32().or(it.as_enum_number())).unwrap_or_default()
    }

    pub(super) fn flag(self, field: &str) -> bool {
        self.get(field).and_then(Value::as_bool).unwrap_or_default()
    }

    pub(super) fn values(self, field: &str) -> &'a [Value] {
        self.get(field).and_then(Value::as_list).unwrap_or_default()
    }

    pub(super) fn list(self, field: &str) -> Vec<Self> {
        self.values(field).iter().filter_map(Value::as_message).map(Node).collect()
    }

    pub(super) fn options(self) -> Option<Self> {
        self.get("options").and_then(Value::as_message).map(Node)
    }
}
