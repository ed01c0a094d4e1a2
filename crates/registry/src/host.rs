//! What the registry needs from the node that it runs in.

use std::pin::Pin;

use bytes::Bytes;
use klamm_metadata::{Action, Resource};
use klamm_wire::messages::klamm_schema_log::{
    AppendSchemaLogResponse, ReadSchemaLogResponse, SchemaLogPosition,
};

/// The outcome of something that the node does.
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// The topic `_schemas`, wherever its leader is.
pub trait Store: Send + Sync + 'static {
    /// Makes sure that the next read goes to no leader that was deposed before this call, and says
    /// whether it could.
    fn confirm_leader(&self) -> Pending<'_, bool>;

    /// Makes the topic as Klamm's own, unless there is one.
    fn create(&self) -> Pending<'_, Result<(), String>>;

    /// The committed records that follow `from`.
    fn read(&self, from: SchemaLogPosition) -> Pending<'_, ReadSchemaLogResponse>;

    /// Appends `batch` if the log still ends `at`. An empty one gives up this node's turn.
    fn append(&self, at: SchemaLogPosition, batch: Bytes) -> Pending<'_, AppendSchemaLogResponse>;
}

/// The sender of one request.
pub trait Caller: Send + Sync + 'static {
    /// Who it is, in Kafka's form.
    fn principal(&self) -> &str;

    /// Whether it may do what it has asked for. A denial is audited.
    fn may(&self, action: Action, resource: Resource<'_>) -> bool;

    /// Whether it would be allowed something that it did not ask for by name, as in a listing.
    fn could(&self, action: Action, resource: Resource<'_>) -> bool;

    /// Commits to the audit trail what it is about to do. After an error that must not be done.
    fn begin<'a>(&'a self, intent: &'a Intent) -> Pending<'a, Result<(), String>>;
}

/// A change, as the audit trail tells of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Intent {
    /// Such as `RegisterSchema`.
    pub action: &'static str,
    /// Such as `Subject:orders-value`.
    pub resource: String,
    /// What is to happen to it.
    pub detail: String,
}
