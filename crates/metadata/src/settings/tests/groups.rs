//! The settings of a group, and the broker's bounds on them.

use std::time::Duration;

use klamm_wire::ErrorCode;

use super::overrides;
use crate::Image;
use crate::settings::*;

const SESSION: &str = "consumer.session.timeout.ms";
const HEARTBEAT: &str = "consumer.heartbeat.interval.ms";
const ASSIGNMENT: &str = "consumer.assignment.interval.ms";

fn set(node: &BrokerSettings, pairs: &[(&str, &str)]) -> Result<(), InvalidSetting> {
    let checked = validate(Level::Group, &overrides(pairs))?;
    Defaults::of(&Image::default(), node).admit(Level::Group, &checked)
}

#[test]
fn a_value_comes_from_the_group_then_the_broker_and_stays_within_its_bounds() {
    let node =
        BrokerSettings::from_pairs([("group.consumer.session.timeout.ms", "50000")]).unwrap();
    let (none, cluster) =
        (overrides(&[]), overrides(&[("group.consumer.assignment.interval.ms", "7")]));
    let resolve = |pairs| {
        let defaults = Defaults { broker: &none, cluster: &cluster, node: &node };
        let it = GroupSettings::resolve(&overrides(pairs), defaults);
        [it.session_timeout, it.heartbeat_interval, it.assignment_interval]
    };
    let millis = |times: [u64; 3]| times.map(Duration::from_millis);
    assert_eq!(resolve(&[]), millis([50_000, 5000, 7]));
    assert_eq!(
        resolve(&[(SESSION, "55000"), (HEARTBEAT, "6000"), (ASSIGNMENT, "0")]),
        millis([55_000, 6000, 0])
    );
    assert_eq!(
        resolve(&[(SESSION, "1"), (HEARTBEAT, "99000"), (ASSIGNMENT, "99000")]),
        millis([45_000, 15_000, 15_000])
    );
}

#[test]
fn a_groups_mistakes_are_invalid_config() {
    let node =
        BrokerSettings::from_pairs([("group.consumer.min.session.timeout.ms", "9")]).unwrap();
    assert_eq!(set(&node, &[(SESSION, "5001"), (ASSIGNMENT, "15000")]), Ok(()));
    for (name, value, cause) in [
        (SESSION, "60001", "group.consumer.max.session.timeout.ms (60000)"),
        (SESSION, "5000", "must be below consumer.session.timeout.ms (5000)"),
        (SESSION, "soon", "a whole number"),
        (HEARTBEAT, "4999", "group.consumer.min.heartbeat.interval.ms (5000)"),
        (ASSIGNMENT, "15001", "group.consumer.max.assignment.interval.ms (15000)"),
        ("session.timeout.ms", "50000", "did you mean consumer.session.timeout.ms?"),
        ("share.session.timeout.ms", "50000", "no share groups"),
        ("streams.num.standby.replicas", "1", "Streams groups"),
    ] {
        let refusal = set(&node, &[(name, value)]).unwrap_err();
        assert_eq!(refusal.code, ErrorCode::INVALID_CONFIG, "{name}");
        assert!(refusal.message.contains(cause), "{refusal}");
    }
}

#[test]
fn a_node_does_not_start_with_defaults_that_no_group_could_have() {
    for pairs in [
        &[("group.consumer.session.timeout.ms", "44999")][..],
        &[("group.consumer.max.session.timeout.ms", "44999")],
        &[("group.consumer.min.heartbeat.interval.ms", "20000")],
        &[("group.consumer.assignment.interval.ms", "15001")],
        &[
            ("group.consumer.session.timeout.ms", "5000"),
            ("group.consumer.min.session.timeout.ms", "5000"),
        ],
        &[("group.consumer.assignors", "")],
        &[("group.consumer.assignors", "com.example.MyAssignor")],
    ] {
        let error = BrokerSettings::from_pairs(pairs.iter().copied()).unwrap_err().to_string();
        assert!(error.contains(pairs[0].0), "{error}");
    }
}

#[test]
fn kafkas_other_spellings_are_understood() {
    let assignors = "org.apache.kafka.coordinator.group.assignor.RangeAssignor, uniform, range";
    let node = BrokerSettings::from_pairs([
        ("group.consumer.assignors", assignors),
        ("group.consumer.migration.policy", "UPGRADE"),
    ])
    .unwrap();
    assert_eq!(node.group_consumer_assignors, ["range", "uniform"]);
    assert_eq!(node.group_consumer_migration_policy, "upgrade");
}
