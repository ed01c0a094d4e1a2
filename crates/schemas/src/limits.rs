//! What a schema or a record may not exceed.

/// The text of one schema, in bytes.
pub const SCHEMA_BYTES: usize = 1 << 20;

/// The texts of a schema and of everything that it refers to, in bytes.
pub const SCHEMA_BYTES_WITH_IMPORTS: usize = 8 << 20;

/// The schemas that one schema refers to, directly or through others.
pub const IMPORTS: usize = 1000;

/// The nesting of a schema's text, and of a record.
pub const DEPTH: usize = 100;
