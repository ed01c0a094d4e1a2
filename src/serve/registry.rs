//! Lets the schema registry keep its state in the broker. Neither crate knows the other.

use bytes::Bytes;
use klamm_broker::SchemaLog;
use klamm_registry::{Pending, Registry, Store};
use klamm_wire::messages::klamm_schema_log::{
    AppendSchemaLogResponse, ReadSchemaLogResponse, SchemaLogPosition,
};

/// The registry of the node that is started with `log`.
pub(super) fn on(log: SchemaLog) -> Registry {
    Registry::new(InBroker(log))
}

struct InBroker(SchemaLog);

impl Store for InBroker {
    fn confirm_leader(&self) -> Pending<'_, bool> {
        Box::pin(self.0.confirm_leader())
    }

    fn create(&self) -> Pending<'_, Result<(), String>> {
        Box::pin(self.0.create())
    }

    fn read(&self, from: SchemaLogPosition) -> Pending<'_, ReadSchemaLogResponse> {
        Box::pin(self.0.read(from))
    }

    fn append(&self, at: SchemaLogPosition, batch: Bytes) -> Pending<'_, AppendSchemaLogResponse> {
        Box::pin(self.0.append(at, batch))
    }
}
