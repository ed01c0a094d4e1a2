//! Which deleted topics to give up when a disk runs short.

use std::collections::BTreeSet;

use klamm_wire::TopicId;

use super::{Directory, Host};

impl Host {
    /// The retired topics to purge so that every directory has room again, or as much as they can
    /// give. The longest deleted go first. It blocks.
    pub fn topics_in_the_way(&self) -> BTreeSet<TopicId> {
        let image = self.image();
        let mut retired: Vec<_> = image.retired_topics().collect();
        retired.sort_by_key(|it| it.retirement.decided_on);
        let mut topics = BTreeSet::new();
        for directory in self.directories().iter().filter(|it| it.is_online()) {
            let mut wanted_bytes = directory.data.shortfall_bytes().unwrap_or(0);
            for id in retired.iter().map(|it| it.topic.id) {
                if wanted_bytes == 0 {
                    break;
                }
                let bytes = self.spare_bytes(id, directory);
                topics.extend((bytes > 0).then_some(id));
                wanted_bytes = wanted_bytes.saturating_sub(bytes);
            }
        }
        topics
    }

    fn spare_bytes(&self, topic: TopicId, directory: &Directory) -> u64 {
        let state = self.0.state.lock();
        let spares = state.slots_of(topic).flat_map(|id| &state.slots[&id].spares);
        spares.filter(|it| it.directory.id == directory.id).map(|it| it.log.size_bytes()).sum()
    }
}
