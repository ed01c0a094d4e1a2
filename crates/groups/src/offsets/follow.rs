//! Offsets follow their topic when it is deleted, restored or purged.
//!
//! They are stored under the topic's name, which another topic may take while this one can still be
//! restored. So for that while they are parked under a name that no topic can have.

use klamm_metadata::Image;
use klamm_wire::TopicId;

use super::Committed;
use crate::record::OffsetRecord;
use crate::{GroupCoordinator, Name, Step};

const PARKING_PREFIX: &str = "deleted:";

pub(super) fn is_parked(name: &str) -> bool {
    name.starts_with(PARKING_PREFIX)
}

/// The topic that `committed`, which is stored under `name`, is about. An offset with an expiry
/// time has no id of its own.
fn owner(image: &Image, name: &str, committed: &Committed) -> Option<TopicId> {
    let by_name = || match name.strip_prefix(PARKING_PREFIX) {
        Some(id) => id.parse().ok().map(TopicId),
        None => image.topic_named(name).map(|topic| topic.id).or_else(|| {
            let namesakes = image.retired_topics().filter(|it| *it.topic.name == *name);
            namesakes.max_by_key(|it| it.retirement.decided_on).map(|it| it.topic.id)
        }),
    };
    committed.topic_id.or_else(by_name)
}

/// The name under which `committed` should be stored, unless its topic is gone for good.
fn home(image: &Image, name: &str, committed: &Committed) -> Option<Name> {
    let id = owner(image, name, committed)?;
    match image.topic(id) {
        Some(topic) => Some(topic.name.clone()),
        None => image.retired_topic(id).map(|_| format!("{PARKING_PREFIX}{id}").into()),
    }
}

impl GroupCoordinator {
    /// Moves every offset to where `image` has its topic, and deletes it if that is nowhere. Each
    /// copy is written before its original is deleted, so a crash in between loses none.
    pub(crate) fn follow_topics(&mut self, step: &mut Step, image: &Image) {
        let mut copies = Vec::new();
        for (group, held) in &self.groups {
            for (name, partitions) in held.offsets.by_topic() {
                for (&partition, committed) in partitions {
                    let Some(topic) = home(image, name, committed).filter(|it| it != name) else {
                        continue;
                    };
                    // One that is there already is no older. Any other is about to be moved itself.
                    let is_at_home = |there| home(image, &topic, there).as_ref() == Some(&topic);
                    if !held.offsets.get(&topic, partition).is_some_and(is_at_home) {
                        let (group, committed) = (group.clone(), Some(committed.clone()));
                        copies.push(OffsetRecord { group, topic, partition, committed });
                    }
                }
            }
        }
        // What is parked first cannot be overwritten by a topic that returns to its name.
        copies.sort_by_key(|copy| !is_parked(&copy.topic));
        step.write_each(copies.iter().map(OffsetRecord::encode));
        copies.into_iter().for_each(|copy| self.apply(copy));

        let is_astray = |name: &str| {
            let name = Name::from(name);
            move |committed: &Committed| home(image, &name, committed).as_ref() != Some(&name)
        };
        let groups = self.groups.iter();
        let tombstones = groups.flat_map(|(id, group)| group.offsets.tombstones(id, is_astray));
        self.delete(step, tombstones.collect());
    }
}
