//! The levels of features.

use klamm_controller::{FeatureUpdate, NameCluster, UpdateFeatures};
use klamm_metadata::Feature;
use klamm_wire::ErrorCode as Code;

use crate::Cluster;

impl Cluster {
    fn update(&mut self, levels: &[(&str, i16)], may_downgrade: bool) -> Code {
        let updates = levels.iter();
        let updates =
            updates.map(|&(name, level)| FeatureUpdate { name: name.into(), level, may_downgrade });
        let outcome = self.ask(UpdateFeatures(updates.collect()));
        self.verdict(outcome)
    }

    fn levels(&self) -> [i16; 2] {
        [Feature::Transaction, Feature::Group].map(|feature| self.image.feature(feature))
    }
}

#[test]
fn a_new_cluster_starts_at_the_highest_levels_and_keeps_a_downgrade() {
    let mut cluster = Cluster::new(1, &[]);
    assert_eq!(cluster.levels(), [2, 1]);
    let lower = [("transaction.version", 1), ("group.version", 0)];
    assert_eq!(cluster.update(&lower, false), Code::INVALID_UPDATE_VERSION);
    assert_eq!(cluster.update(&lower, true), Code::NONE);
    cluster.restart(1);
    cluster.ask(NameCluster(None));
    assert_eq!(cluster.levels(), [1, 0]);
    assert_eq!(cluster.update(&[("group.version", 1)], false), Code::NONE);
    assert_eq!(cluster.levels(), [1, 1]);
}

#[test]
fn one_bad_update_refuses_them_all() {
    let mut cluster = Cluster::new(1, &[]);
    for bad in [
        ("transaction.version", 3),
        ("transaction.version", -1),
        ("metadata.version", 30),
        ("kraft.version", 0),
        ("eligible.leader.replicas.version", 0),
        ("share.version", 1),
        ("nope", 0),
    ] {
        let code = cluster.update(&[("group.version", 0), bad], true);
        assert_eq!(code, Code::INVALID_UPDATE_VERSION, "{bad:?}");
    }
}

#[test]
fn asking_for_what_is_so_records_nothing() {
    let mut cluster = Cluster::new(1, &[]);
    let levels = [("group.version", 0), ("group.version", 1), ("streams.version", 0)];
    assert_eq!(cluster.update(&levels, false), Code::NONE);
    assert_eq!(cluster.records, []);
}
