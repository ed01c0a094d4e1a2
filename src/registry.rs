//! Joins the schema registry and the broker, neither of which knows the other.

use std::sync::Arc;

use bytes::Bytes;
use klamm_broker::{Catalog, CatchingUp, Parsed, SchemaLog, Schemas, Subjects};
use klamm_metadata::split_subject;
use klamm_registry::{Pending, Registry, Store, Version, View};
use klamm_schemas::SchemaName;
use klamm_wire::messages::klamm_schema_log::{
    AppendSchemaLogResponse, ReadSchemaLogResponse, SchemaLogPosition,
};

/// A new registry, and what to start its node with.
pub fn joined_registry() -> (Registry, Schemas) {
    let log = SchemaLog::default();
    let registry = Registry::new(InBroker(log.clone()));
    (registry.clone(), Schemas { log, catalog: Arc::new(InRegistry(registry)) })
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

struct InRegistry(Registry);

impl Catalog for InRegistry {
    fn has(&self, subjects: Subjects<'_>, name: SchemaName) -> bool {
        find(&self.0.view(), subjects, name).is_some()
    }

    fn parsed(&self, subjects: Subjects<'_>, name: SchemaName) -> Option<Parsed> {
        let parsed = find(&self.0.view(), subjects, name)?.parsed()?;
        Some(parsed.map_err(|error| error.to_string()))
    }

    fn parse(&self, subjects: Subjects<'_>, name: SchemaName) -> Option<Parsed> {
        let view = self.0.view();
        Some(view.parse(find(&view, subjects, name)?).map_err(|error| error.to_string()))
    }

    fn catch_up(&self) -> CatchingUp<'_> {
        Box::pin(async { self.0.catch_up().await.map(drop).map_err(|error| error.to_string()) })
    }
}

fn find<'a>(view: &'a View, subjects: Subjects<'_>, name: SchemaName) -> Option<&'a Arc<Version>> {
    match subjects {
        Subjects::Named(subject) => view.live(subject, name),
        Subjects::Prefixed(prefix) => {
            // Each context has its own ids, so a prefix is about one.
            let (context, start) = split_subject(prefix);
            view.live_anywhere(name).find(|version| {
                let (own, subject) = split_subject(&version.subject);
                own == context && subject.starts_with(start)
            })
        }
    }
}
