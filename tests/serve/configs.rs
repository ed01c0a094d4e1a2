//! The APIs that describe and change settings. Expected codes are those that Kafka 4.4 gives.

use klamm::Embedded;
use klamm_metadata::AUDIT_TOPIC;
use klamm_wire::messages::alter_configs::{self, AlterConfigsRequest};
use klamm_wire::messages::describe_configs::{
    DescribeConfigsRequest, DescribeConfigsResource, DescribeConfigsResult,
};
use klamm_wire::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterableConfig, IncrementalAlterConfigsRequest,
};
use klamm_wire::messages::list_config_resources::ListConfigResourcesRequest;
use klamm_wire::{ErrorCode, Message};

use crate::kafka::Kafka;

type Resource<'a> = (i8, &'a str);

const ORDERS: Resource = (2, "orders");
const BROKER: Resource = (4, "1");
const CLUSTER: Resource = (4, "");

const SET: i8 = 0;
const DELETE: i8 = 1;
const APPEND: i8 = 2;
const SUBTRACT: i8 = 3;

const FROM_TOPIC: i8 = 1;
const FROM_BROKER: i8 = 2;
const FROM_CLUSTER: i8 = 3;
const FROM_STARTUP: i8 = 4;
const FROM_DEFAULT: i8 = 5;
const FROM_GROUP: i8 = 8;

/// A node with the topic `orders`.
fn start() -> (Embedded, Kafka) {
    let node = Embedded::builder().setting("log.retention.hours", 1).start().unwrap();
    let kafka = Kafka::connect(node.address());
    kafka.create("orders", &[("segment.ms", "604800000")]);
    (node, kafka)
}

fn to_describe((resource_type, name): Resource, names: &[&str]) -> DescribeConfigsResource {
    let configuration_keys = Some(names.iter().map(|&name| name.into()).collect());
    DescribeConfigsResource { resource_type, resource_name: name.into(), configuration_keys }
}

fn describe(kafka: &Kafka, resource: Resource, names: &[&str]) -> DescribeConfigsResult {
    let resources = vec![to_describe(resource, names)];
    kafka.call(&DescribeConfigsRequest { resources, ..Default::default() }).results.remove(0)
}

#[track_caller]
fn assert_setting(kafka: &Kafka, resource: Resource, name: &str, value: &str, source: i8) {
    let configs = describe(kafka, resource, &[name]).configs;
    let found: Vec<_> = configs.iter().map(|it| (it.value.as_deref(), it.config_source)).collect();
    assert_eq!(found, [(Some(value), source)]);
}

fn to_edit(
    (resource_type, name): Resource,
    edits: &[(&str, i8, Option<&str>)],
) -> AlterConfigsResource {
    let configs = edits.iter().map(|&(name, config_operation, value)| AlterableConfig {
        name: name.into(),
        config_operation,
        value: value.map(Into::into),
    });
    AlterConfigsResource { resource_type, resource_name: name.into(), configs: configs.collect() }
}

fn edit_all(kafka: &Kafka, resources: Vec<AlterConfigsResource>, validate_only: bool) -> Vec<i16> {
    let response = kafka.call(&IncrementalAlterConfigsRequest { resources, validate_only });
    response.responses.iter().map(|response| response.error_code.0).collect()
}

#[track_caller]
fn edit(kafka: &Kafka, resource: Resource, name: &str, operation: i8, value: &str) {
    let resources = vec![to_edit(resource, &[(name, operation, Some(value))])];
    assert_eq!(edit_all(kafka, resources, false), [0]);
}

#[test]
fn every_version_describes_a_topic_with_synonyms_and_help_when_asked() {
    let (_node, kafka) = start();
    for version in DescribeConfigsRequest::VERSIONS {
        for asked in [false, true] {
            let request = DescribeConfigsRequest {
                resources: vec![to_describe(ORDERS, &[])],
                include_synonyms: asked,
                include_documentation: asked && version >= 3,
            };
            let configs = kafka.call_at(version, &request).results.remove(0).configs;
            assert_eq!(configs.len(), 37);
            let retention = configs.iter().find(|config| config.name == "retention.ms").unwrap();
            assert_eq!(retention.value.as_deref(), Some("3600000"));
            assert_eq!(retention.config_type, if version >= 3 { 5 } else { 0 });
            let help = retention.documentation.as_deref().unwrap_or_default();
            assert_eq!(!help.is_empty(), request.include_documentation);
            let synonyms: Vec<_> =
                retention.synonyms.iter().map(|it| (&*it.name, it.source)).collect();
            assert_eq!(synonyms, [("log.retention.hours", FROM_STARTUP)][..usize::from(asked)]);
        }
    }
    // Set at creation, if only to its default.
    assert_setting(&kafka, ORDERS, "segment.ms", "604800000", FROM_TOPIC);
}

#[test]
fn a_limit_applies_to_the_next_record_from_whichever_level_is_strongest() {
    let (_node, kafka) = start();
    let takes = |bytes: usize| {
        assert_eq!(kafka.produce("orders", bytes + 500), Err(ErrorCode::MESSAGE_TOO_LARGE));
        kafka.produce("orders", bytes - 500).unwrap();
    };
    let levels = [
        (CLUSTER, "message.max.bytes", 1000, FROM_CLUSTER),
        (BROKER, "message.max.bytes", 3000, FROM_BROKER),
        (ORDERS, "max.message.bytes", 2000, FROM_TOPIC),
    ];
    for (resource, name, bytes, source) in levels {
        edit(&kafka, resource, name, SET, &bytes.to_string());
        assert_setting(&kafka, ORDERS, "max.message.bytes", &bytes.to_string(), source);
        takes(bytes);
    }
    for (resource, name, bytes, _) in levels.into_iter().rev() {
        takes(bytes);
        edit(&kafka, resource, name, DELETE, "");
    }
    takes(1_048_588);
}

#[test]
fn changes_survive_a_restart() {
    let (node, kafka) = start();
    edit(&kafka, ORDERS, "cleanup.policy", APPEND, "compact");
    assert_setting(&kafka, ORDERS, "cleanup.policy", "delete,compact", FROM_TOPIC);
    edit(&kafka, ORDERS, "cleanup.policy", SUBTRACT, "delete");
    edit(&kafka, CLUSTER, "log.retention.ms", SET, "5000");
    edit(&kafka, BROKER, "compression.type", SET, "zstd");

    let node = node.restart().unwrap();
    let kafka = Kafka::connect(node.address());
    assert_setting(&kafka, ORDERS, "cleanup.policy", "compact", FROM_TOPIC);
    assert_setting(&kafka, ORDERS, "retention.ms", "5000", FROM_CLUSTER);
    assert_setting(&kafka, BROKER, "compression.type", "zstd", FROM_BROKER);
    assert_setting(&kafka, BROKER, "log.retention.hours", "1", FROM_STARTUP);
    let cluster = describe(&kafka, CLUSTER, &[]).configs;
    assert_eq!(
        cluster.iter().map(|config| &*config.name).collect::<Vec<_>>(),
        ["log.retention.ms"]
    );
}

#[test]
fn alter_configs_replaces_every_override() {
    let (_node, kafka) = start();
    let replace = |version, (resource_type, resource): Resource, name: &str, value: &str| {
        let config =
            alter_configs::AlterableConfig { name: name.into(), value: Some(value.into()) };
        let resource = alter_configs::AlterConfigsResource {
            resource_type,
            resource_name: resource.into(),
            configs: vec![config],
        };
        let request = AlterConfigsRequest { resources: vec![resource], validate_only: false };
        kafka.call_at(version, &request).responses[0].error_code
    };
    for version in AlterConfigsRequest::VERSIONS {
        let value = version.to_string();
        edit(&kafka, ORDERS, "flush.ms", SET, "1");
        assert_eq!(replace(version, ORDERS, "retention.ms", &value), ErrorCode::NONE);
        assert_setting(&kafka, ORDERS, "retention.ms", &value, FROM_TOPIC);
        assert_setting(&kafka, ORDERS, "flush.ms", &i64::MAX.to_string(), FROM_DEFAULT);

        let (group, interval) = ((32, "readers"), "consumer.assignment.interval.ms");
        edit(&kafka, group, "consumer.session.timeout.ms", SET, "50000");
        assert_eq!(replace(version, group, interval, &value), ErrorCode::NONE);
        assert_setting(&kafka, group, interval, &value, FROM_GROUP);
        assert_setting(&kafka, group, "consumer.session.timeout.ms", "45000", FROM_DEFAULT);

        assert_eq!(replace(version, (8, "1"), "root", "WARN"), ErrorCode::INVALID_REQUEST);
    }
}

#[test]
fn a_refused_or_merely_validated_change_leaves_nothing_behind() {
    let (_node, kafka) = start();
    let good = ("retention.ms", SET, Some("1"));
    for (resource, edits, code) in [
        (ORDERS, &[good, ("flush.ms", SET, Some("soon"))][..], 40),
        (ORDERS, &[good, good], 42),
        (ORDERS, &[good, ("flush.ms", SET, None)], 42),
        (ORDERS, &[good, ("flush.ms", 7, Some("1"))], 42),
        ((2, "missing"), &[good], 3),
        ((2, "a b"), &[good], 17),
        ((2, ""), &[good], 42),
        (BROKER, &[("num.partitions", SET, Some("2"))], 42),
        ((4, "77"), &[("log.retention.ms", SET, Some("1"))], 42),
        ((32, "group"), &[good], 40),
        ((32, "group"), &[("share.session.timeout.ms", SET, Some("50000"))], 40),
        ((16, "subscription"), &[("interval.ms", SET, Some("1000"))], 42),
        // An embedded node's log is not its own.
        ((8, "1"), &[("root", SET, Some("WARN"))], 40),
        ((99, "orders"), &[good], 42),
    ] {
        assert_eq!(edit_all(&kafka, vec![to_edit(resource, edits)], false), [code], "{edits:?}");
    }
    assert_eq!(edit_all(&kafka, vec![to_edit(ORDERS, &[good]); 2], false), [42, 42]);
    assert_eq!(edit_all(&kafka, vec![to_edit(ORDERS, &[good])], true), [0]);
    assert_setting(&kafka, ORDERS, "retention.ms", "3600000", FROM_STARTUP);

    let mixed = [(99, "x"), (2, "missing"), ORDERS].map(|resource| to_edit(resource, &[good]));
    assert_eq!(edit_all(&kafka, mixed.into(), false), [42, 3, 0]);
    assert_setting(&kafka, ORDERS, "retention.ms", "1", FROM_TOPIC);
}

#[test]
fn what_cannot_be_described_gets_kafkas_code() {
    let (_node, kafka) = start();
    for (resource, code) in [
        ((2, "missing"), 3),
        ((2, ""), 17),
        ((4, "77"), 42),
        ((4, "x"), 42),
        ((8, ""), 42),
        ((0, "x"), 42),
        ((32, ""), 42),
        ((16, "subscription"), 0),
    ] {
        let result = describe(&kafka, resource, &[]);
        assert_eq!((result.error_code.0, result.configs.len()), (code, 0), "{resource:?}");
    }
}

#[test]
fn repeating_a_resource_cannot_blow_up_the_reply() {
    let (_node, kafka) = start();
    for (asked, answered) in [(2, 2), (10_000, 101)] {
        let resources = vec![to_describe(ORDERS, &[]); asked];
        let response = kafka.call(&DescribeConfigsRequest { resources, ..Default::default() });
        assert_eq!(response.results.len(), answered);
    }
}

#[test]
fn resources_are_listed_by_type() {
    let (_node, kafka) = start();
    let list = |version, types: &[i8]| {
        let request = ListConfigResourcesRequest { resource_types: types.into() };
        let response = kafka.call_at(version, &request);
        // The audit topic appears a moment after the first change.
        let listed =
            response.config_resources.iter().filter(|it| *it.resource_name != *AUDIT_TOPIC);
        let listed: Vec<_> =
            listed.map(|it| format!("{}/{}", it.resource_type, it.resource_name)).collect();
        response.error_code.into_result().map(|()| listed.join(" "))
    };
    edit(&kafka, (32, "readers"), "consumer.session.timeout.ms", SET, "50000");
    assert_eq!(list(1, &[]).unwrap(), "32/readers 8/1 4/1 2/orders");
    assert_eq!(list(1, &[2, 2, 16]).unwrap(), "2/orders");
    assert_eq!(list(0, &[]).unwrap(), "");
    assert_eq!(list(1, &[99]), Err(ErrorCode::UNSUPPORTED_VERSION));
}
