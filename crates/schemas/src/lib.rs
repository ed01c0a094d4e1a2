//! Avro, Protobuf and JSON Schema: parsing, comparing versions, and checking and converting records.
//!
//! Every input is untrusted. Nothing here opens a file or a socket, and the work that a schema or a
//! record can cause is bounded by [`limits`] and its own size.

mod avro;
mod budget;
mod envelope;
mod fault;
mod format;
mod json;
mod level;
pub mod limits;
mod outline;
mod protobuf;
mod report;
mod schema;
mod values;
mod varint;

pub use envelope::{Envelope, Part, SchemaName, Unnamed};
pub use format::{Dialect, Format, Import, Source, UnknownFormat};
pub use level::{Conflict, Direction, Level, UnknownLevel};
pub use report::{Change, ChangeKind, Incompatibility, InvalidRecord, InvalidSchema};
pub use schema::Schema;
