//! Describing and altering settings.

use std::collections::BTreeMap;

use klamm_wire::messages::alter_configs::*;
use klamm_wire::messages::describe_configs::*;
use klamm_wire::messages::incremental_alter_configs::IncrementalAlterConfigsRequest;
use klamm_wire::messages::list_config_resources::ListConfigResourcesRequest;
use klamm_wire::messages::metadata::MetadataRequest;

use crate::support::*;

const FROM_TOPIC: i8 = 1;
const FROM_CLUSTER: i8 = 3;
const FROM_FILE: i8 = 4;
const FROM_DEFAULT: i8 = 5;

fn describe_request(resource_type: i8, name: &str) -> DescribeConfigsRequest {
    let resource = DescribeConfigsResource {
        resource_type,
        resource_name: name.into(),
        configuration_keys: None,
    };
    DescribeConfigsRequest { resources: vec![resource], include_synonyms: true, ..default() }
}

fn by_name(response: DescribeConfigsResponse) -> BTreeMap<String, DescribeConfigsResourceResult> {
    let result = only(response.results);
    assert_eq!(result.error_code, ErrorCode::NONE);
    result.configs.into_iter().map(|config| (config.name.to_string(), config)).collect()
}

/// Waits, since Kafka shows a change a moment after it answers.
#[track_caller]
fn expect_setting(client: &mut Client, topic: &Topic, name: &str, value: &str, source: i8) {
    wait_until(&format!("{name}={value} from source {source}"), || {
        let config = &by_name(client.ask(&describe_request(TOPIC_RESOURCE, &topic.name)))[name];
        (config.value.as_deref(), config.config_source) == (Some(value), source)
    });
}

#[test]
fn a_setting_is_the_topics_own_exactly_when_the_user_set_it() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let name = unique_name();
    let settings = [("cleanup.policy", "compact"), ("retention.ms", "604800000")];
    let created = only(client.ask(&create_request(&name, 1, &settings)).topics).configs.unwrap();
    let created: BTreeMap<_, _> =
        created.into_iter().map(|c| (c.name.to_string(), (c.value, c.config_source))).collect();
    for (name, value, source) in [
        ("cleanup.policy", "compact", FROM_TOPIC),
        ("retention.ms", "604800000", FROM_TOPIC),
        ("retention.bytes", "-1", FROM_DEFAULT),
        ("min.compaction.lag.ms", "0", FROM_DEFAULT),
        ("message.timestamp.type", "CreateTime", FROM_DEFAULT),
        ("min.cleanable.dirty.ratio", "0.5", FROM_DEFAULT),
    ] {
        assert_eq!(created[name], (Some(value.into()), source), "{name}");
    }

    wait_until("the topic", || client.metadata(&name).error_code == ErrorCode::NONE);
    for version in DescribeConfigsRequest::VERSIONS {
        let described = by_name(client.ask_at(version, &describe_request(TOPIC_RESOURCE, &name)));
        let synonyms = described["cleanup.policy"].synonyms.iter();
        let synonyms: Vec<_> = synonyms.map(|s| (&*s.name, s.value.as_deref(), s.source)).collect();
        let own = ("cleanup.policy", Some("compact"), FROM_TOPIC);
        assert_eq!(synonyms, [own, ("log.cleanup.policy", Some("delete"), FROM_DEFAULT)]);
        let described = described.into_iter().map(|(name, c)| (name, (c.value, c.config_source)));
        assert_eq!(described.collect::<BTreeMap<_, _>>(), created);
    }
}

#[test]
fn incremental_edits_set_append_subtract_and_delete() {
    let broker = Broker::any();
    let mut client = broker.connect();
    for version in IncrementalAlterConfigsRequest::VERSIONS {
        let topic = client.topic(&[]);
        for (edit, operand, value, source) in [
            (Edit::Append, "compact", "delete,compact", FROM_TOPIC),
            (Edit::Subtract, "delete", "compact", FROM_TOPIC),
            (Edit::Set, "delete", "delete", FROM_TOPIC),
            (Edit::Delete, "", "delete", FROM_DEFAULT),
        ] {
            let request = edit_request(&topic, edit, "cleanup.policy", operand);
            assert_eq!(only(client.ask_at(version, &request).responses).error_code, default());
            expect_setting(&mut client, &topic, "cleanup.policy", value, source);
        }
    }
}

#[test]
fn a_refused_or_trial_edit_changes_nothing() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    let edit = |edit, name, value| edit_request(&topic, edit, name, value);
    let trial = IncrementalAlterConfigsRequest {
        validate_only: true,
        ..edit(Edit::Set, "retention.ms", "1")
    };
    let missing = |value| edit_request(&Topic::unknown(), Edit::Set, "retention.ms", value);
    for (request, code) in [
        (trial, ErrorCode::NONE),
        (missing("1"), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (missing("soon"), ErrorCode::INVALID_CONFIG),
        (edit(Edit::Set, "retention.ms", "-2"), ErrorCode::INVALID_CONFIG),
        (edit(Edit::Append, "retention.ms", "1"), ErrorCode::INVALID_CONFIG),
        (edit(Edit::Set, "no.such.setting", "1"), ErrorCode::INVALID_CONFIG),
    ] {
        assert_eq!(only(client.ask(&request).responses).error_code, code, "{request:?}");
    }
    expect_setting(&mut client, &topic, "retention.ms", "604800000", FROM_DEFAULT);
}

#[test]
fn alter_configs_replaces_all_of_a_topics_settings() {
    let broker = Broker::any();
    let mut client = broker.connect();
    for version in AlterConfigsRequest::VERSIONS {
        let topic = client.topic(&[("retention.bytes", "5")]);
        let resource = AlterConfigsResource {
            resource_type: TOPIC_RESOURCE,
            resource_name: topic.name.clone(),
            configs: vec![AlterableConfig { name: "retention.ms".into(), value: Some("7".into()) }],
        };
        let request = AlterConfigsRequest { resources: vec![resource], validate_only: false };
        assert_eq!(only(client.ask_at(version, &request).responses).error_code, ErrorCode::NONE);
        expect_setting(&mut client, &topic, "retention.ms", "7", FROM_TOPIC);
        expect_setting(&mut client, &topic, "retention.bytes", "-1", FROM_DEFAULT);
    }
}

#[test]
fn a_broker_describes_its_settings_and_a_missing_topic_has_none() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let id = client.ask(&MetadataRequest::default()).controller_id.to_string();
    let settings = by_name(client.ask(&describe_request(BROKER_RESOURCE, &id)));
    assert_eq!(settings["node.id"].value.as_deref(), Some(&*id));
    assert_eq!(settings["message.max.bytes"].value.as_deref(), Some("1048588"));

    let missing = only(client.ask(&describe_request(TOPIC_RESOURCE, &unique_name())).results);
    assert_eq!(missing.error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
}

#[test]
fn one_resource_of_an_unknown_type_fails_a_whole_description() {
    let broker = Broker::any();
    let mut request = describe_request(BROKER_RESOURCE, "");
    request.resources.extend(describe_request(3, "x").resources);
    let results = broker.connect().ask(&request).results;
    let codes: Vec<_> = results.iter().map(|result| result.error_code).collect();
    assert_eq!(codes, [ErrorCode::INVALID_REQUEST; 2]);
}

#[test]
fn topics_are_listed_as_resources_from_version_1() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    for version in ListConfigResourcesRequest::VERSIONS {
        let request = ListConfigResourcesRequest { resource_types: vec![TOPIC_RESOURCE] };
        let response = client.ask_at(version, &request);
        assert_eq!(response.error_code, ErrorCode::NONE);
        let listed = response.config_resources.iter().any(|r| r.resource_name == topic.name);
        assert_eq!(listed, version >= 1);
    }
}

#[test]
fn a_topic_beats_the_cluster_which_beats_the_file_live_and_after_a_crash() {
    let mut node = Node::start(&["message.max.bytes=1000"]);
    let mut client = node.connect();
    let topic = client.topic(&[]);
    let expect_limit = |client: &mut Client, limit: usize, source| {
        expect_setting(client, &topic, "max.message.bytes", &limit.to_string(), source);
        client.append(&topic, &batch(&[&"x".repeat(limit - 100)]));
        let outcome = client.try_append(&topic, &batch(&[&"x".repeat(limit)]));
        assert_eq!(outcome, Err(ErrorCode::MESSAGE_TOO_LARGE));
    };
    expect_limit(&mut client, 1000, FROM_FILE);

    let code = client.edit((BROKER_RESOURCE, ""), Edit::Set, "message.max.bytes", "2000");
    assert_eq!(code, ErrorCode::NONE);
    expect_limit(&mut client, 2000, FROM_CLUSTER);

    client.set(&topic, "max.message.bytes", "3000");
    expect_limit(&mut client, 3000, FROM_TOPIC);
    expect_limit(&mut node.crash_and_resume(), 3000, FROM_TOPIC);
}
