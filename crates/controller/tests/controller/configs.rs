//! Changing settings.

use klamm_controller::ConfigChange::{Edit as Edits, Replace};
use klamm_controller::{CONFIGURED_GROUPS_MAX, ConfigChange, ConfigResource, Controller, Duty};
use klamm_metadata::settings::{Edit, Operation};
use klamm_metadata::{ConfigScope, Overrides};
use klamm_wire::{ErrorCode as Code, NodeId};

use crate::{Cluster, broker_settings, named, sized};

fn topic(name: &str) -> ConfigResource {
    ConfigResource::Topic(name.into())
}

fn pairs(pairs: &[(&str, &str)]) -> Overrides {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

fn edit(name: &str, operation: Operation) -> ConfigChange {
    Edits(vec![Edit { name: name.into(), operation }])
}

impl Cluster {
    fn alter(&mut self, resource: ConfigResource, change: ConfigChange) {
        self.run(|draft| draft.alter_configs(&[(resource, change)])).remove(0).unwrap();
    }
}

#[test]
fn an_edit_keeps_other_overrides_and_a_replacement_drops_them() {
    let mut cluster = Cluster::new(1, &[]);
    let scope = ConfigScope::Topic(cluster.create(named("t")).id);
    cluster.alter(topic("t"), edit("retention.ms", Operation::Set("5".into())));
    cluster.alter(topic("t"), edit("cleanup.policy", Operation::Append("compact".into())));
    cluster.alter(topic("t"), edit("cleanup.policy", Operation::Subtract("delete".into())));
    assert_eq!(
        *cluster.image.overrides(scope),
        pairs(&[("cleanup.policy", "compact"), ("retention.ms", "5")])
    );
    cluster.alter(topic("t"), Replace(pairs(&[("segment.ms", "9")])));
    assert_eq!(*cluster.image.overrides(scope), pairs(&[("segment.ms", "9")]));
}

#[test]
fn a_bad_change_changes_nothing() {
    let mut cluster = Cluster::new(1, &[]);
    cluster.create(named("t"));
    let half_bad = Replace(pairs(&[("retention.ms", "5"), ("segment.ms", "soon")]));
    let good = || Replace(pairs(&[("retention.ms", "5")]));
    let cases = [
        (vec![(topic("t"), half_bad)], Code::INVALID_CONFIG),
        (vec![(topic("absent"), good())], Code::UNKNOWN_TOPIC_OR_PARTITION),
        (vec![(topic("t"), good()), (topic("t"), good())], Code::INVALID_REQUEST),
        (
            vec![(ConfigResource::Broker(NodeId(9)), Replace(pairs(&[])))],
            Code::BROKER_ID_NOT_REGISTERED,
        ),
    ];
    for (changes, code) in cases {
        assert_eq!(cluster.refused(|draft| draft.alter_configs(&changes).remove(0)), code);
    }
}

#[test]
fn each_partition_stores_the_minimum_in_force() {
    let mut cluster = Cluster::new(3, &[]);
    cluster.create(sized("three", 1, 3));
    cluster.create(sized("two", 1, 2));
    let minimums =
        |cluster: &Cluster| ["three", "two"].map(|t| cluster.first_partition(t).min_in_sync);
    let set = |count: &str| edit("min.insync.replicas", Operation::Set(count.into()));
    assert_eq!(minimums(&cluster), [2, 1]);
    cluster.alter(ConfigResource::Cluster, set("3"));
    assert_eq!(minimums(&cluster), [3, 2]);
    cluster.alter(topic("three"), set("1"));
    assert_eq!(minimums(&cluster), [1, 2]);
    cluster.alter(ConfigResource::Cluster, Replace(pairs(&[])));
    assert_eq!(minimums(&cluster), [1, 1]);

    let restarted_with = broker_settings(&[("min.insync.replicas", "2")]);
    cluster.controller = Controller::new(restarted_with, [].into(), 8);
    cluster.run(|draft| draft.perform(&Duty::ApplySettings));
    assert_eq!(minimums(&cluster), [1, 2]);
}

#[test]
fn only_so_many_groups_have_settings() {
    let mut cluster = Cluster::new(1, &[]);
    let group = |id: usize| ConfigResource::Group(id.to_string());
    let set = |value: &str| edit("consumer.assignment.interval.ms", Operation::Set(value.into()));
    let long = [(ConfigResource::Group("g".repeat(1025)), set("1"))];
    let code = cluster.refused(|draft| draft.alter_configs(&long).remove(0));
    assert_eq!(code, Code::POLICY_VIOLATION);

    let changes: Vec<_> = (0..=CONFIGURED_GROUPS_MAX).map(|id| (group(id), set("1"))).collect();
    let mut results = cluster.run(|draft| draft.alter_configs(&changes));
    assert_eq!(results.pop().unwrap().unwrap_err().code, Code::POLICY_VIOLATION);
    assert!(results.iter().all(Result::is_ok));

    cluster.alter(group(0), set("2"));
    cluster.alter(group(1), Replace(pairs(&[])));
    cluster.alter(group(CONFIGURED_GROUPS_MAX), set("3"));
    assert_eq!(cluster.image.group_overrides("0")["consumer.assignment.interval.ms"], "2");
    assert_eq!(cluster.image.configured_groups().len(), CONFIGURED_GROUPS_MAX);
}
