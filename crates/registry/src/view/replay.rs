//! How records change a view. Any sequence of them is taken, since another registry may have written
//! it and compaction may have thinned it.

use std::sync::Arc;

use klamm_metadata::DEFAULT_CONTEXT;
use klamm_records::{BatchView, CorruptBatch, batches};
use klamm_schemas::SchemaName;
use klamm_wire::{Offset, Timestamp};

use super::{Handle, Place, Version, View};
use crate::content::json_size;
use crate::limits::OVERHEAD_BYTES;
use crate::record::{Damaged, Record, Registered};
use crate::subject::{context_of, qualify};

impl View {
    /// Applies the records of whole batches. Gives those that were left out, and why.
    pub(crate) fn replay(&mut self, bytes: &[u8]) -> Vec<(Offset, String)> {
        let mut skipped = Vec::new();
        for batch in batches(bytes) {
            let offset = batch.as_ref().map_or(Offset(-1), |batch| batch.header().base_offset);
            if let Err(error) = batch.and_then(|batch| self.replay_batch(batch, &mut skipped)) {
                skipped.push((offset, error.to_string()));
            }
        }
        skipped
    }

    fn replay_batch(
        &mut self,
        batch: BatchView<'_>,
        skipped: &mut Vec<(Offset, String)>,
    ) -> Result<(), CorruptBatch> {
        if batch.header().attributes.is_control() {
            return Ok(());
        }
        let mut records = batch.records();
        while let Some(raw) = records.next_record()? {
            let (record, damage) = match Record::decode(raw.key.unwrap_or_default(), raw.value) {
                Ok(record) => (record, None),
                Err(Damaged { cause, salvaged }) => (salvaged.map(|it| *it), Some(cause)),
            };
            let conflict = record.and_then(|record| self.apply(record, raw.timestamp).err());
            skipped.extend(damage.or(conflict).map(|cause| (raw.offset, cause)));
        }
        Ok(())
    }

    fn apply(&mut self, record: Record, at: Timestamp) -> Result<(), String> {
        match record {
            Record::Version { subject, number, value: Some(value) } => {
                self.register(&subject, number, value, at)?;
            }
            Record::Version { subject, number, value: None } => {
                self.remove(&(subject.into(), number));
            }
            Record::DeleteSubject { subject, last } => {
                let doomed = self.history(&subject).filter(|version| version.number <= last);
                for version in doomed.cloned().collect::<Vec<_>>() {
                    self.insert(Version { is_deleted: true, ..Version::clone(&version) });
                }
            }
            Record::Clear { scope } => {
                let cleared = self.versions_under(&scope).filter(|version| version.is_deleted);
                let places: Vec<_> = cleared.map(|version| version.place()).collect();
                places.iter().for_each(|place| self.remove(place));
            }
            Record::Config { scope, config } => {
                let cost = |config: &_| OVERHEAD_BYTES + scope.len() + json_size(config);
                self.size -= self.configs.remove(&scope).map_or(0, |old| cost(&*old));
                self.size += config.as_ref().map_or(0, cost);
                self.configs.extend(config.map(|config| (scope, Arc::new(config))));
            }
            Record::Mode { scope, mode } => {
                let cost = |_| OVERHEAD_BYTES + scope.len();
                self.size -= self.modes.remove(&scope).map_or(0, cost);
                self.size += mode.map_or(0, cost);
                self.modes.extend(mode.map(|mode| (scope, mode)));
            }
            Record::Context { name, exists: true } => self.add_context(&name),
            Record::Context { name, exists: false } => _ = self.contexts.remove(&name),
            Record::HighestId { context, id } => self.raise_highest_id(&context, id),
        }
        Ok(())
    }

    fn register(
        &mut self,
        subject: &str,
        number: i32,
        value: Registered,
        at: Timestamp,
    ) -> Result<(), String> {
        let (context, id) = (context_of(subject), value.id);
        let mut version = Version::new(subject, number, value, at);
        // A record replaces the one with its key, so only another version can contradict it.
        let other =
            self.holders_in(context, SchemaName::Id(id)).find(|it| it.place() != version.place());
        if let Some(other) = other {
            if other.content() == version.content() {
                version.stored = other.stored.clone();
            } else if other.content().text != version.content().text {
                return Err(format!("id {id} belongs to another schema, in {:?}", other.subject));
            }
        }
        self.raise_highest_id(context, id);
        self.add_context(context);
        self.insert(version);
        Ok(())
    }

    fn insert(&mut self, version: Version) {
        let (place, version) = (version.place(), Arc::new(version));
        self.remove(&place);
        self.size += version.cost();
        self.index.extend(version.handles().map(|it| ((it, place.clone()), version.clone())));
        self.versions.insert(place, version);
    }

    fn remove(&mut self, place: &Place) {
        let Some(version) = self.versions.remove(place) else { return };
        self.size -= version.cost();
        version.handles().for_each(|handle| _ = self.index.remove(&(handle, place.clone())));
    }

    fn add_context(&mut self, name: &str) {
        if name != DEFAULT_CONTEXT {
            self.contexts.insert(name.into());
        }
    }

    fn raise_highest_id(&mut self, context: &str, id: i32) {
        if id > self.highest_id(context) {
            self.highest_ids.insert(context.into(), id);
        }
    }
}

impl Version {
    fn handles(&self) -> impl Iterator<Item = Handle> {
        let targets = self.content().references.iter().map(|reference| {
            Handle::Target((qualify(self.context(), &reference.subject).into(), reference.version))
        });
        [SchemaName::Id(self.id), self.guid().name()].map(Handle::Key).into_iter().chain(targets)
    }

    fn cost(&self) -> usize {
        OVERHEAD_BYTES + self.subject.len() + self.content().size()
    }
}
