//! Which value is in force, and how it is reported.

use super::overrides;
use crate::Overrides;
use crate::settings::*;

static NONE: Overrides = Overrides::new();

fn only(node: &BrokerSettings) -> Defaults<'_> {
    Defaults { broker: &NONE, cluster: &NONE, node }
}

fn find<'a>(mut all: impl Iterator<Item = Described<'a>>, name: &str) -> Described<'a> {
    all.find(|setting| setting.name == name).unwrap()
}

fn synonyms<'a>(setting: &Described<'a>) -> Vec<(&'a str, &'a str, Source)> {
    setting.synonyms.iter().map(|synonym| (synonym.name, synonym.value, synonym.source)).collect()
}

#[test]
fn each_layer_beats_the_next() {
    let node = BrokerSettings::from_pairs([("log.retention.hours", "1")]).unwrap();
    let topic = overrides(&[("retention.ms", "1")]);
    let broker = overrides(&[("log.retention.ms", "2")]);
    let cluster = overrides(&[("log.retention.ms", "3")]);
    for (topic, broker, cluster, value, source) in [
        (&topic, &broker, &cluster, 1, Source::Topic),
        (&NONE, &broker, &cluster, 2, Source::Broker),
        (&NONE, &NONE, &cluster, 3, Source::Cluster),
        (&NONE, &NONE, &NONE, 3_600_000, Source::Startup),
    ] {
        let defaults = Defaults { broker, cluster, node: &node };
        assert_eq!(TopicSettings::resolve(topic, defaults).retention_ms, Some(value));
        let described = find(defaults.describe_topic(topic, 1), "retention.ms");
        assert_eq!(
            (described.value.unwrap(), described.source),
            (value.to_string().into(), source)
        );
    }
}

#[test]
fn the_finest_unit_wins_and_negative_is_for_ever() {
    let retention = |pairs: &[(&str, &str)]| {
        let node = BrokerSettings::from_pairs(pairs.iter().copied()).unwrap();
        let described = find(only(&node).describe_topic(&NONE, 1), "retention.ms").value.unwrap();
        (TopicSettings::resolve(&NONE, only(&node)).retention_ms, described.into_owned())
    };
    let (hours, minutes) = (("log.retention.hours", "2"), ("log.retention.minutes", "3"));
    assert_eq!(retention(&[hours, minutes]).0, Some(180_000));
    assert_eq!(retention(&[hours, minutes, ("log.retention.ms", "4")]).0, Some(4));
    assert_eq!(retention(&[("log.retention.hours", "-1")]), (None, "-1".into()));
}

#[test]
fn a_topic_lists_all_of_kafkas_settings_and_says_which_it_set() {
    let node = BrokerSettings::default();
    let set = overrides(&[("cleanup.policy", "delete")]);
    let all: Vec<_> = only(&node).describe_topic(&set, 1).collect();
    assert_eq!(all.len(), 37);
    assert!(all.iter().all(|setting| setting.value.is_some() && !setting.read_only));
    let own: Vec<_> = all.iter().filter(|setting| setting.source != Source::Default).collect();
    assert_eq!(own.len(), 1);
    assert_eq!(
        synonyms(own[0]),
        [
            ("cleanup.policy", "delete", Source::Topic),
            ("log.cleanup.policy", "delete", Source::Default)
        ]
    );
    assert_eq!(synonyms(&find(all.into_iter(), "retention.ms")), []);
}

#[test]
fn the_internal_segment_size_wins_and_shows_only_when_set() {
    let node = BrokerSettings::default();
    let set = overrides(&[("internal.segment.bytes", "100"), ("segment.bytes", "2000000")]);
    assert_eq!(TopicSettings::resolve(&set, only(&node)).segment_bytes, 100);
    assert_eq!(only(&node).describe_topic(&set, 1).count(), 38);
}

#[test]
fn unset_replica_counts_stay_unset_but_are_described_as_what_they_come_to() {
    let node = BrokerSettings::default();
    assert_eq!(node.default_replication_factor, None);
    assert_eq!(TopicSettings::resolve(&NONE, only(&node)).min_insync_replicas, None);
    for (count, factor, in_sync) in [(1, "1", "1"), (2, "2", "1"), (5, "3", "2")] {
        let topic = find(only(&node).describe_topic(&NONE, count), "min.insync.replicas");
        let broker = find(only(&node).describe_broker(count), "default.replication.factor");
        assert_eq!((broker.value.unwrap(), topic.value.unwrap()), (factor.into(), in_sync.into()));
    }
}

#[test]
fn a_broker_reports_each_name_in_its_own_unit() {
    let node =
        BrokerSettings::from_pairs([("log.retention.hours", "1"), ("broker.id", "7")]).unwrap();
    let get = |name| find(only(&node).describe_broker(1), name);
    let (hours, ms) = (get("log.retention.hours"), get("log.retention.ms"));
    assert_eq!(
        (hours.value.as_deref(), hours.source, hours.read_only),
        (Some("1"), Source::Startup, true)
    );
    assert_eq!((ms.value, ms.source, ms.read_only), (None, Source::Default, false));
    assert_eq!(synonyms(&get("log.roll.ms")), []);
    assert_eq!(
        synonyms(&get("min.insync.replicas")),
        [("min.insync.replicas", "1", Source::Default)]
    );
    assert_eq!(get("node.id").value.unwrap(), "7");
    assert_eq!(get("group.initial.rebalance.delay.ms").value.unwrap(), "0");
}
