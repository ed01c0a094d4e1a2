//! What a schema or a record may not exceed.

/// The text of one schema, in bytes.
pub const SCHEMA_BYTES: usize = 1 << 20;

/// The texts of a schema and of everything that it refers to, in bytes.
pub const SCHEMA_BYTES_WITH_IMPORTS: usize = 8 << 20;

/// The schemas that one schema refers to, directly or through others.
pub const IMPORTS: usize = 1000;

/// The nesting of a schema's text, and of a record.
pub const DEPTH: usize = 100;

/// An Avro or Protobuf name with its namespace or package, in bytes.
pub const NAME_BYTES: usize = 512;

/// The types, fields and symbols that one comparison of Avro or Protobuf schemas looks at.
pub const COMPARISON_STEPS: usize = 1_000_000;

/// The incompatibilities that are reported at once.
pub const INCOMPATIBILITIES: usize = 100;

/// The array items in one Avro record that take no bytes, such as nulls.
pub const EMPTY_ITEMS: u64 = 1 << 16;
