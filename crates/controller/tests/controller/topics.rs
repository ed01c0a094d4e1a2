//! Creating, growing and deleting topics. The error codes are those of Kafka 4.4.

use std::collections::BTreeSet;

use klamm_controller::{NewPartitions, NewTopic, Refusal, TopicRef};
use klamm_metadata::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use klamm_wire::{ErrorCode as Code, TopicId, Uuid};

use crate::{Cluster, assigned, code_of, named, nodes, sized};

fn codes<T>(results: Vec<Result<T, Refusal>>) -> Vec<Code> {
    results.into_iter().map(code_of).collect()
}

fn with_setting(topic: NewTopic, name: &str, value: Option<&str>) -> NewTopic {
    NewTopic { settings: vec![(name.into(), value.map(Into::into))], ..topic }
}

fn grow(topic: &str, count: i32, assignments: Option<&[&[i32]]>) -> NewPartitions {
    let assignments = assignments.map(|given| given.iter().map(|ids| nodes(ids)).collect());
    NewPartitions { topic: topic.into(), count, assignments }
}

#[test]
fn a_bad_topic_is_refused_with_kafkas_code() {
    let mut cluster = Cluster::new(3, &[]);
    cluster.fence(3);
    cluster.create(named("a.b"));
    let cases = [
        (named(""), Code::INVALID_TOPIC_EXCEPTION),
        (named("a b"), Code::INVALID_TOPIC_EXCEPTION),
        (named("a_b"), Code::INVALID_TOPIC_EXCEPTION),
        (named("__cluster_metadata"), Code::INVALID_REQUEST),
        (sized("a.b", 0, 0), Code::TOPIC_ALREADY_EXISTS),
        (sized("x", 0, 1), Code::INVALID_PARTITIONS),
        (sized("x", -2, 1), Code::INVALID_PARTITIONS),
        (sized("x", 0, 0), Code::INVALID_REPLICATION_FACTOR),
        (sized("x", 1, 4), Code::INVALID_REPLICATION_FACTOR),
        (sized("x", 10_001, 1), Code::POLICY_VIOLATION),
        (sized("x", i32::MAX, 1), Code::POLICY_VIOLATION),
        (NewTopic { partitions: Some(1), ..assigned("x", &[(0, &[1])]) }, Code::INVALID_REQUEST),
        (
            NewTopic { replication_factor: Some(1), ..assigned("x", &[(0, &[1])]) },
            Code::INVALID_REQUEST,
        ),
        (assigned("x", &[(1, &[1])]), Code::INVALID_REPLICA_ASSIGNMENT),
        (assigned("x", &[(0, &[1]), (0, &[1])]), Code::INVALID_REPLICA_ASSIGNMENT),
        (assigned("x", &[(0, &[])]), Code::INVALID_REPLICA_ASSIGNMENT),
        (assigned("x", &[(0, &[1, 1])]), Code::INVALID_REPLICA_ASSIGNMENT),
        (assigned("x", &[(0, &[9])]), Code::INVALID_REPLICA_ASSIGNMENT),
        (assigned("x", &[(0, &[3])]), Code::INVALID_REPLICA_ASSIGNMENT),
        (assigned("x", &[(0, &[1]), (1, &[1, 2])]), Code::INVALID_REPLICA_ASSIGNMENT),
        (with_setting(sized("x", 0, 1), "nonsense", Some("1")), Code::INVALID_CONFIG),
        (with_setting(named("x"), "retention.ms", Some("soon")), Code::INVALID_CONFIG),
        (with_setting(named("x"), "retention.ms", None), Code::INVALID_CONFIG),
    ];
    for (topic, code) in cases {
        let refused =
            cluster.refused(|draft| draft.create_topics(std::slice::from_ref(&topic)).remove(0));
        assert_eq!(refused, code, "{topic:?}");
    }
}

#[test]
fn topics_of_one_request_fail_separately_and_see_each_other() {
    let mut cluster = Cluster::new(1, &[]);
    let topics = ["twice", "q.r", "twice", "q_r"].map(named);
    assert_eq!(
        codes(cluster.run(|draft| draft.create_topics(&topics))),
        [Code::INVALID_REQUEST, Code::NONE, Code::INVALID_REQUEST, Code::INVALID_TOPIC_EXCEPTION]
    );
    assert_eq!(cluster.image.topics().len(), 1);
}

#[test]
fn the_partition_limits_hold_for_a_request_a_topic_and_the_cluster() {
    let mut cluster = Cluster::new(1, &[]);
    let halves = [sized("a", 5000, 1), sized("b", 5001, 1)];
    assert_eq!(
        codes(cluster.run(|draft| draft.create_topics(&halves))),
        [Code::POLICY_VIOLATION; 2]
    );
    for name in ["a", "b"] {
        cluster.create(sized(name, 10_000, 1));
        for count in (20_000..=100_000).step_by(10_000) {
            cluster
                .run(|draft| draft.create_partitions(&[grow(name, count, None)]))
                .remove(0)
                .unwrap();
        }
        let one_more = [grow(name, 100_001, None)];
        assert_eq!(
            cluster.refused(|draft| draft.create_partitions(&one_more).remove(0)),
            Code::POLICY_VIOLATION
        );
    }
    assert_eq!(cluster.refused(|draft| draft.ensure_topic("c")), Code::POLICY_VIOLATION);
    cluster.run(|draft| draft.ensure_topic(OFFSETS_TOPIC)).expect("groups work in a full cluster");
}

#[test]
fn defaults_follow_the_size_of_the_cluster() {
    for (brokers, replicas, min_in_sync) in [(1, 1, 1), (2, 2, 1), (3, 3, 2), (5, 3, 2)] {
        let mut cluster = Cluster::new(brokers, &[]);
        assert_eq!(cluster.create(named("t")).partition_count(), 1);
        assert_eq!(
            cluster.run(|draft| draft.ensure_topic(OFFSETS_TOPIC)).unwrap().partition_count(),
            50
        );
        for name in ["t", OFFSETS_TOPIC] {
            let partition = cluster.first_partition(name);
            assert_eq!((partition.replicas.len(), partition.min_in_sync), (replicas, min_in_sync));
        }
    }
}

#[test]
fn founders_that_have_yet_to_register_keep_a_default_topic_from_having_too_few_replicas() {
    let mut cluster = Cluster::new(1, &[]);
    let founders = BTreeSet::from_iter(nodes(&[1, 2, 3]));
    cluster.controller =
        klamm_controller::Controller::new(crate::broker_settings(&[]), founders, 7);
    assert_eq!(cluster.refused(|draft| draft.ensure_topic("t")), Code::LEADER_NOT_AVAILABLE);
    for id in [2, 3] {
        cluster.restart(id);
    }
    cluster.create(named("t"));
    assert_eq!(cluster.state().replicas.len(), 3);
}

#[test]
fn settings_override_the_defaults() {
    let settings = [
        ("num.partitions", "4"),
        ("default.replication.factor", "1"),
        ("offsets.topic.num.partitions", "2"),
        ("transaction.state.log.num.partitions", "3"),
    ];
    let mut cluster = Cluster::new(3, &settings);
    assert_eq!(cluster.create(named("t")).partition_count(), 4);
    assert_eq!(cluster.first_partition("t").replicas.len(), 1);
    let offsets = cluster.run(|draft| draft.ensure_topic(OFFSETS_TOPIC)).unwrap();
    assert_eq!((offsets.partition_count(), &*offsets.overrides["cleanup.policy"]), (2, "compact"));
    assert_eq!(cluster.run(|draft| draft.ensure_topic(OFFSETS_TOPIC)), Ok(offsets));
    let transactions = cluster.run(|draft| draft.ensure_topic(TRANSACTIONS_TOPIC)).unwrap();
    assert_eq!(transactions.partition_count(), 3);
}

#[test]
fn an_assignment_is_kept_and_its_first_live_broker_leads() {
    let mut cluster = Cluster::new(3, &[]);
    cluster.fence(3);
    let topic = cluster.create(assigned("t", &[(1, &[1, 2]), (0, &[3, 2])]));
    let first = topic.partition(0).unwrap();
    assert_eq!((&first.replicas, &first.in_sync), (&nodes(&[3, 2]), &nodes(&[2])));
    assert_eq!((first.leader.unwrap().0, &*first.directories), (2, &[Uuid(3), Uuid(2)][..]));
    assert_eq!(topic.partition(1).unwrap().replicas, nodes(&[1, 2]));
}

#[test]
fn a_topic_only_grows_and_keeps_its_replication_factor() {
    let mut cluster = Cluster::new(3, &[]);
    cluster.create(sized("t", 2, 2));
    cluster.run(|draft| draft.ensure_topic(OFFSETS_TOPIC)).unwrap();
    let cases = [
        (grow("absent", 3, None), Code::UNKNOWN_TOPIC_OR_PARTITION),
        (grow("t", 2, None), Code::INVALID_PARTITIONS),
        (grow("t", i32::MIN, None), Code::INVALID_PARTITIONS),
        (grow("t", i32::MAX, None), Code::POLICY_VIOLATION),
        (grow("t", 4, Some(&[&[1, 2]])), Code::INVALID_REPLICA_ASSIGNMENT),
        (grow("t", 3, Some(&[&[1]])), Code::INVALID_REPLICA_ASSIGNMENT),
        (grow(OFFSETS_TOPIC, 51, None), Code::INVALID_REQUEST),
    ];
    for (wish, code) in cases {
        let refused =
            cluster.refused(|draft| draft.create_partitions(std::slice::from_ref(&wish)).remove(0));
        assert_eq!(refused, code, "{wish:?}");
    }
    let twice = [grow("t", 3, None), grow("t", 4, None)];
    assert_eq!(
        codes(cluster.run(|draft| draft.create_partitions(&twice))),
        [Code::INVALID_REQUEST; 2]
    );

    for wish in [grow("t", 3, Some(&[&[3, 1]])), grow("t", 5, None)] {
        cluster.run(|draft| draft.create_partitions(&[wish])).remove(0).unwrap();
    }
    let topic = cluster.image.topic_named("t").unwrap();
    assert_eq!(topic.partition(2).unwrap().replicas, nodes(&[3, 1]));
    assert_eq!(topic.partitions().map(|(_, p)| p.replicas.len()).collect::<Vec<_>>(), [2; 5]);
}

#[test]
fn deletion_by_name_or_id_frees_the_name_for_a_new_id() {
    let mut cluster = Cluster::new(1, &[]);
    let [a, b, c] = ["a", "b", "c"].map(|name| cluster.create(named(name)).id);
    cluster.run(|draft| draft.ensure_topic(OFFSETS_TOPIC)).unwrap();
    let name = |name: &str| TopicRef::Name(name.into());
    let (topics, expected): (Vec<_>, Vec<_>) = [
        (name("a"), Code::NONE),
        (TopicRef::Id(b), Code::NONE),
        (name("c"), Code::INVALID_REQUEST),
        (TopicRef::Id(c), Code::INVALID_REQUEST),
        (name("absent"), Code::UNKNOWN_TOPIC_OR_PARTITION),
        (TopicRef::Id(TopicId(Uuid(5))), Code::UNKNOWN_TOPIC_ID),
        (name(OFFSETS_TOPIC), Code::INVALID_REQUEST),
    ]
    .into_iter()
    .unzip();
    assert_eq!(codes(cluster.run(|draft| draft.delete_topics(&topics))), expected);
    assert_eq!([a, b, c].map(|id| cluster.image.retired_topic(id).is_some()), [true, true, false]);
    assert_ne!(cluster.create(named("a")).id, a);
}

#[test]
fn deletion_can_be_disabled() {
    let mut cluster = Cluster::new(1, &[("delete.topic.enable", "false")]);
    let topic = [TopicRef::Id(cluster.create(named("t")).id)];
    assert_eq!(
        cluster.refused(|draft| draft.delete_topics(&topic).remove(0)),
        Code::TOPIC_DELETION_DISABLED
    );
}
