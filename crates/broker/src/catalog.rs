//! What a node needs from its schema registry, to validate what is produced.

use std::pin::Pin;
use std::sync::Arc;

use klamm_schemas::{Schema, SchemaName};

use crate::SchemaLog;

/// The two ends by which a node is joined to its registry.
#[derive(Clone)]
pub struct Schemas {
    /// What the registry stores in. The node keeps it open for as long as it serves clients.
    pub log: SchemaLog,
    /// What the node validates by.
    pub catalog: Arc<dyn Catalog>,
}

/// The registry, as this node knows it. Only [`Catalog::parse`] may take long.
pub trait Catalog: Send + Sync + 'static {
    /// Whether one of `subjects` has this schema in a version that is not deleted.
    fn has(&self, subjects: Subjects<'_>, name: SchemaName) -> bool;

    /// What [`Catalog::parse`] gives, if that takes no work.
    fn parsed(&self, subjects: Subjects<'_>, name: SchemaName) -> Option<Parsed>;

    /// The schema, if the catalog [has](Catalog::has) it.
    fn parse(&self, subjects: Subjects<'_>, name: SchemaName) -> Option<Parsed>;

    /// Learns all that any node had acknowledged before this call, or says why it cannot.
    fn catch_up(&self) -> CatchingUp<'_>;
}

/// A registered schema, or why it cannot be used.
pub type Parsed = Result<Arc<Schema>, String>;

/// The outcome of [`Catalog::catch_up`].
pub type CatchingUp<'a> = Pin<Box<dyn Future<Output = Result<(), String>> + Send + 'a>>;

/// Where a schema is looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subjects<'a> {
    /// In this subject.
    Named(&'a str),
    /// In all whose names begin so.
    Prefixed(&'a str),
}
