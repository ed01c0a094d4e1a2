//! The replicas that one consumer may read.

use klamm_metadata::Action;
use klamm_replication::{
    Clearance, DiskAccess, FetchStep, PendingFetch, Replica, ReplicaLookup, TopicKey,
};
use klamm_wire::{ErrorCode, Monotonic};

use crate::api::Caller;
use crate::replicas::{Replicas, TopicRef};

/// A session keeps the replicas that it has found, so a fetch pays for a decision only when a
/// partition is new to it or the metadata has changed.
pub(super) struct Readable<'a> {
    pub(super) replicas: &'a Replicas,
    /// `None` if every replica may be read.
    pub(super) reader: Option<&'a Caller>,
}

impl Readable<'_> {
    /// Takes from the session of `fetch` what its reader has lost the right to, and reads the rest.
    pub(super) fn advance(
        &self,
        fetch: &mut PendingFetch,
        disk: DiskAccess,
        now: Monotonic,
    ) -> FetchStep {
        if let Some(reader) = self.reader {
            let (principal, host) = (reader.principal.clone(), reader.address.ip());
            let clearance = Clearance { principal, host, image: reader.gate.image_version() };
            fetch.review(clearance, |topic| reader.could_on_topic(Action::Read, topic_of(topic)));
        }
        fetch.advance(self, disk, now)
    }
}

impl ReplicaLookup for Readable<'_> {
    fn find(&self, topic: &TopicKey, partition: i32) -> Result<Replica, ErrorCode> {
        if let Some(reader) = self.reader {
            reader.check_topic(Action::Read, topic_of(topic))?;
        }
        ReplicaLookup::find(self.replicas, topic, partition)
    }
}

fn topic_of(key: &TopicKey) -> TopicRef<'_> {
    match key {
        TopicKey::Name(name) => TopicRef::Name(name),
        TopicKey::Id(id) => TopicRef::Id(*id),
    }
}
