//! The topic settings that the controller acts on.

use klamm_metadata::settings::{BrokerSettings, Defaults, TopicSettings};
use klamm_metadata::{ConfigScope, Image, Overrides, Partition, Topic};

pub(crate) const MIN_IN_SYNC: &str = "min.insync.replicas";
pub(crate) const UNCLEAN_ELECTION: &str = "unclean.leader.election.enable";

/// What is in force for one topic. Neither setting can be set for a single broker.
#[derive(Clone, Copy)]
pub(crate) struct Policy {
    min_in_sync: Option<usize>,
    pub(crate) allows_unclean: bool,
}

impl Policy {
    /// What this node was started with.
    pub(crate) fn at_startup(settings: &BrokerSettings) -> Policy {
        let topic =
            TopicSettings::resolve(&Overrides::new(), Defaults::of(&Image::default(), settings));
        Policy {
            min_in_sync: topic.min_insync_replicas.map(|count| count as usize),
            allows_unclean: topic.unclean_leader_election,
        }
    }

    /// This policy under the overrides of the cluster and of `topic`.
    pub(crate) fn for_topic(self, image: &Image, topic: &Topic) -> Policy {
        let cluster = image.overrides(ConfigScope::Cluster);
        let live = |name| topic.overrides.get(name).or(cluster.get(name));
        let min_in_sync =
            live(MIN_IN_SYNC).map(|count| count.parse().expect("overrides are validated"));
        Policy {
            min_in_sync: min_in_sync.or(self.min_in_sync),
            allows_unclean: live(UNCLEAN_ELECTION).map_or(self.allows_unclean, |it| it == "true"),
        }
    }

    /// The minimum for so many replicas. Unless it is set, an acknowledged record has two copies
    /// wherever that still lets one broker stop. As in Kafka, it never exceeds their number.
    pub(crate) fn min_in_sync(self, replicas: usize) -> usize {
        self.min_in_sync.unwrap_or(if replicas >= 3 { 2 } else { 1 }).min(replicas)
    }

    /// Replicas that are being added do not count, or starting a move could stop writes.
    pub(crate) fn min_in_sync_of(self, state: &Partition) -> usize {
        let settled = state.reassignment.as_ref().map_or(&state.replicas, |it| &it.original);
        self.min_in_sync(settled.len())
    }
}
