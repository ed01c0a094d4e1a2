//! The settings of groups, brokers and loggers that change while a node runs.

use std::io::Read;
use std::time::Duration;

use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::messages::incremental_alter_configs::IncrementalAlterConfigsRequest;
use klamm_wire::messages::list_config_resources::ListConfigResourcesRequest;

use crate::support::*;

const BROKER: (i8, &str) = (BROKER_RESOURCE, "1");
const CLUSTER: (i8, &str) = (BROKER_RESOURCE, "");
const LOGGERS: (i8, &str) = (LOGGER_RESOURCE, "1");
const SESSION: &str = "consumer.session.timeout.ms";

#[track_caller]
fn set(client: &mut Client, resource: (i8, &str), name: &str, value: &str) {
    assert_eq!(client.edit(resource, Edit::Set, name, value), ErrorCode::NONE);
}

/// A setting's synonyms, each as `SOURCE:NAME=VALUE`.
fn synonyms(client: &mut Client, resource: (i8, &str), name: &str) -> String {
    let all = client.setting(resource, name).synonyms.into_iter();
    let all = all.map(|it| format!("{}:{}={}", it.source, it.name, it.value.unwrap()));
    all.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_group_that_does_not_exist_takes_settings_within_the_brokers_bounds() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let id = unique_name();
    let group = (GROUP_RESOURCE, &*id);
    let is_listed = |client: &mut Client| {
        let request = ListConfigResourcesRequest { resource_types: vec![GROUP_RESOURCE] };
        client.ask(&request).config_resources.iter().any(|it| it.resource_name == id)
    };
    let inherited = "5:group.consumer.session.timeout.ms=45000";
    assert_eq!(synonyms(&mut client, group, SESSION), inherited);

    for (edit, name, value) in [
        (Edit::Set, SESSION, "44999"),
        (Edit::Set, SESSION, "60001"),
        (Edit::Append, SESSION, "50000"),
        (Edit::Set, "consumer.heartbeat.interval.ms", "1"),
        (Edit::Set, "consumer.assignment.interval.ms", "-1"),
        (Edit::Set, "nope", "1"),
    ] {
        assert_eq!(client.edit(group, edit, name, value), ErrorCode::INVALID_CONFIG, "{name}");
    }
    assert!(!is_listed(&mut client));

    set(&mut client, group, SESSION, "50000");
    wait_until("the group to be listed", || is_listed(&mut client));
    assert_eq!(synonyms(&mut client, group, SESSION), format!("8:{SESSION}=50000 {inherited}"));
    let own = client.setting(group, SESSION);
    assert_eq!((own.value.as_deref(), own.config_source, own.read_only), (Some("50000"), 8, false));

    assert_eq!(client.edit(group, Edit::Delete, SESSION, ""), ErrorCode::NONE);
    wait_until("the group to be forgotten", || !is_listed(&mut client));
}

#[test]
fn a_broker_says_which_settings_can_change_live() {
    let broker = Broker::any();
    let mut client = broker.connect();
    for (name, value, is_live) in [
        ("log.cleaner.backoff.ms", "1000", true),
        ("log.cleaner.dedupe.buffer.size", "134217728", true),
        ("log.cleaner.io.max.bytes.per.second", "1000000", true),
        ("max.connections", "1000", true),
        ("max.connections.per.ip", "1000", true),
        ("max.connections.per.ip.overrides", "127.0.0.1:1000", true),
        ("producer.id.expiration.ms", "1000", true),
        ("group.consumer.assignment.interval.ms", "0", true),
        ("log.cleaner.enable", "false", false),
        ("group.consumer.session.timeout.ms", "50000", false),
        ("num.partitions", "2", false),
    ] {
        assert_eq!(client.setting(BROKER, name).read_only, !is_live, "{name}");
        for resource in [BROKER, CLUSTER] {
            let request = resource_edit_request(resource, Edit::Set, name, value);
            let trial = IncrementalAlterConfigsRequest { validate_only: true, ..request };
            let code = if is_live { ErrorCode::NONE } else { ErrorCode::INVALID_REQUEST };
            assert_eq!(only(client.ask(&trial).responses).error_code, code, "{name}");
        }
    }
    let too_long = client.edit(BROKER, Edit::Set, "group.consumer.assignment.interval.ms", "15001");
    assert_eq!(too_long, ErrorCode::INVALID_REQUEST);
}

#[test]
fn a_group_inherits_through_every_layer_and_all_survive_a_crash() {
    const INTERVAL: &str = "group.consumer.assignment.interval.ms";
    let mut node = Node::start(&[&format!("{INTERVAL}=4")]);
    let mut client = node.connect();
    let (group, own) = ((GROUP_RESOURCE, "g"), "consumer.assignment.interval.ms");
    set(&mut client, CLUSTER, INTERVAL, "3");
    set(&mut client, BROKER, INTERVAL, "2");
    set(&mut client, group, own, "1");
    assert_eq!(
        synonyms(&mut node.crash_and_resume(), group, own),
        format!("8:{own}=1 2:{INTERVAL}=2 3:{INTERVAL}=3 4:{INTERVAL}=4 5:{INTERVAL}=1000")
    );
}

#[test]
fn tuning_reads_back_with_a_warning_and_a_promise_that_would_not_be_kept_is_refused() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    set(&mut client, CLUSTER, "num.io.threads", "16");
    assert_eq!(synonyms(&mut client, BROKER, "num.io.threads"), "3:num.io.threads=16");
    assert!(node.log().contains("num.io.threads is accepted"));
    for name in ["cordoned.log.dirs", "ssl.protocol", "listeners"] {
        assert_eq!(client.edit(BROKER, Edit::Set, name, "1"), ErrorCode::INVALID_REQUEST, "{name}");
    }
}

/// Whether the node answers on a new connection, which is then kept.
fn admitted(node: &Node) -> Option<Client> {
    let mut client = node.connect();
    client.send_at(0, &ApiVersionsRequest::default());
    client.socket.read(&mut [0]).is_ok_and(|count| count > 0).then_some(client)
}

#[test]
fn the_limit_for_an_address_and_its_exceptions_apply_live() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    set(&mut client, BROKER, "max.connections.per.ip", "1");
    wait_until("a second connection to be refused", || admitted(&node).is_none());
    set(&mut client, CLUSTER, "max.connections.per.ip.overrides", "localhost:2");
    let _second = wait_for("a second connection to be let in", || admitted(&node));
    assert!(admitted(&node).is_none());
}

#[test]
fn a_lowered_limit_on_connections_keeps_those_that_are_in_and_a_raised_one_ends_the_wait() {
    let node = Node::start(&["max.connections=3"]);
    let [mut admin, mut stayer, mut leaver] = [(); 3].map(|()| node.connect());
    leaver.assert_open();
    set(&mut admin, BROKER, "max.connections", "2");
    wait_until("the new limit", || node.log().contains("2 may be open in all"));
    stayer.assert_open();

    // The place that this frees is over the limit.
    drop(leaver);
    let mut waiter = node.connect();
    let asked = waiter.send_at(0, &ApiVersionsRequest::default());
    wait_until("the warning", || node.log().contains("must wait, since all 2 connections"));
    waiter.socket.set_read_timeout(Some(Duration::from_millis(200))).unwrap();
    assert!(waiter.socket.peek(&mut [0]).is_err(), "a third connection is served");

    waiter.socket.set_read_timeout(Some(PATIENCE)).unwrap();
    set(&mut admin, BROKER, "max.connections", "3");
    assert_eq!(waiter.receive(asked).error_code, ErrorCode::NONE);
}

#[test]
fn producers_expire_by_the_setting_in_force() {
    let node = Node::start(&["producer.id.expiration.check.interval.ms=50"]);
    let mut client = node.connect();
    let (topic, producer) = (client.topic(&[]), client.producer());
    client.append(&topic, &producer.batch(0, &["first"]));
    let after_a_gap = producer.batch(5, &["later"]);
    let refused = Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
    assert_eq!(client.try_append(&topic, &after_a_gap), refused);
    set(&mut client, CLUSTER, "producer.id.expiration.ms", "1");
    wait_until("the producer to expire", || client.try_append(&topic, &after_a_gap) == Ok(1));
}

#[test]
fn a_mistake_about_a_logger_gets_kafkas_code() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let root = client.setting(LOGGERS, "root");
    assert_eq!((root.config_source, root.read_only, root.config_type), (6, false, 0));
    for (edit, name, value, code) in [
        (Edit::Set, "root", "debug", ErrorCode::INVALID_CONFIG),
        (Edit::Set, "nope", "DEBUG", ErrorCode::INVALID_CONFIG),
        (Edit::Delete, "root", "", ErrorCode::INVALID_REQUEST),
        (Edit::Append, "root", "DEBUG", ErrorCode::INVALID_REQUEST),
    ] {
        assert_eq!(client.edit(LOGGERS, edit, name, value), code, "{name}={value}");
    }
    let request = resource_edit_request(LOGGERS, Edit::Set, "root", "TRACE");
    let trial = IncrementalAlterConfigsRequest { validate_only: true, ..request };
    assert_eq!(only(client.ask(&trial).responses).error_code, ErrorCode::NONE);
    assert_eq!(client.setting(LOGGERS, "root"), root);
}

#[test]
fn a_loggers_level_decides_what_is_logged_from_then_on() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    let mut threads = 1..;
    let mut is_warned = |client: &mut Client| {
        let before = node.log().matches("num.io.threads").count();
        set(client, CLUSTER, "num.io.threads", &threads.next().unwrap().to_string());
        node.log().matches("num.io.threads").count() > before
    };
    assert!(is_warned(&mut client));
    for (edit, logger, level, in_force) in [
        (Edit::Set, "root", "ERROR", "ERROR"),
        (Edit::Set, "klamm_broker", "WARN", "WARN"),
        (Edit::Delete, "klamm_broker", "", "ERROR"),
    ] {
        assert_eq!(client.edit(LOGGERS, edit, logger, level), ErrorCode::NONE);
        assert_eq!(client.setting(LOGGERS, "klamm_broker").value.unwrap(), in_force);
        assert_eq!(is_warned(&mut client), in_force == "WARN");
    }
}
