//! The controller, and one request's work in progress.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use klamm_metadata::settings::{BrokerSettings, Defaults, TopicSettings};
use klamm_metadata::{Image, Overrides, Record};
use klamm_wire::NodeId;

/// What decisions depend on besides the image. It holds nothing that a new leader would need.
pub struct Controller {
    pub(crate) settings: Arc<BrokerSettings>,
    /// `min.insync.replicas` as this node was started with it.
    pub(crate) startup_min_in_sync: Option<usize>,
    pub(crate) founding_brokers: BTreeSet<NodeId>,
    pub(crate) random: Rng,
}

impl Controller {
    /// `founding_brokers` count towards the default replication factor before they have registered,
    /// so that a topic made while the cluster is still starting does not get too few replicas.
    pub fn new(
        settings: Arc<BrokerSettings>,
        founding_brokers: BTreeSet<NodeId>,
        seed: u64,
    ) -> Controller {
        let startup =
            TopicSettings::resolve(&Overrides::new(), Defaults::of(&Image::default(), &settings));
        let startup_min_in_sync = startup.min_insync_replicas.map(|count| count as usize);
        Controller { settings, startup_min_in_sync, founding_brokers, random: Rng::with_seed(seed) }
    }

    /// Starts deciding one request.
    pub fn draft(&mut self, image: &Image) -> Draft<'_> {
        Draft { controller: self, image: image.clone(), records: Vec::new(), new_partitions: 0 }
    }
}

/// One request's records so far, and the image that they lead to. To validate a request without
/// carrying it out, drop the draft.
pub struct Draft<'a> {
    pub(crate) controller: &'a mut Controller,
    pub(crate) image: Image,
    records: Vec<Record>,
    pub(crate) new_partitions: usize,
}

impl Draft<'_> {
    /// The records to commit, and the image on which to decide the next request.
    pub fn finish(self) -> (Vec<Record>, Image) {
        (self.records, self.image)
    }

    pub(crate) fn record(&mut self, record: Record) {
        // Committing such a record would stop every node at every start, so stop this one instead.
        if let Err(error) = self.image.apply(&record) {
            panic!("the controller made a record that does not replay: {error}");
        }
        self.records.push(record);
    }
}

/// The keys that occur more than once.
pub(crate) fn repeated<K: Ord + Copy>(keys: impl IntoIterator<Item = K>) -> BTreeSet<K> {
    let mut seen = BTreeSet::new();
    keys.into_iter().filter(|&key| !seen.insert(key)).collect()
}
