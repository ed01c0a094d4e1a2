//! Avro, Protobuf and JSON Schema: parsing, comparing versions, and checking and converting records.
//!
//! Every input is untrusted. Nothing here opens a file or a socket, and the work that a schema or a
//! record can cause is bounded by [`limits`] and its own size.

mod envelope;
mod format;
pub mod limits;
mod report;

pub use envelope::{Envelope, Part, SchemaName, Unnamed};
pub use format::{Dialect, Format, Import, Source};
pub use report::{Change, ChangeKind, Incompatibility, InvalidRecord, InvalidSchema};
