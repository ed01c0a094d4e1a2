//! `klamm.validate.key` and `klamm.validate.value`.

use klamm_records::Header;
use klamm_schemas::Envelope;
use klamm_wire::messages::produce::PartitionProduceResponse;
use serde_json::{Value, json};

use crate::support::*;

const INVALID: ErrorCode = ErrorCode::INVALID_RECORD;
/// The Avro record `{"x": 1}`.
const ONE: &[u8] = b"\x02";

fn start() -> (Node, Registry, Client) {
    let mut node = Node::start(&["klamm.http.listener=127.0.0.1:0"]);
    let (registry, client) = (Registry::at(&node.announced("HTTP", 0)), node.connect());
    (node, registry, client)
}

fn register(registry: &Registry, topic: &Topic, ending: &str, schema: &Value) -> i32 {
    registry.register(&format!("{}-{ending}", topic.name), schema).unwrap() as i32
}

fn framed(id: i32, payload: &[u8]) -> Vec<u8> {
    [&Envelope::prefix(id), payload].concat()
}

fn of_values(compression: Compression, values: &[&[u8]]) -> BatchBuilder {
    let mut builder = BatchBuilder::new(compression);
    for value in values {
        builder.push(now(), None, Some(value), &[]);
    }
    builder
}

fn one(key: Option<&[u8]>, value: Option<&[u8]>, headers: &[Header<'_>]) -> Bytes {
    BatchBuilder::new(Compression::None).push(now(), key, value, headers).build().to_bytes()
}

/// The index and the reason of each record that is refused.
fn faults(response: PartitionProduceResponse) -> Vec<(i32, String)> {
    let code = if response.record_errors.is_empty() { ErrorCode::NONE } else { INVALID };
    assert_eq!(response.error_code, code, "{response:?}");
    let errors = response.record_errors.into_iter();
    errors.map(|it| (it.batch_index, it.batch_index_error_message.unwrap().to_string())).collect()
}

/// Why the value is refused, or nothing.
fn fault(client: &mut Client, topic: &Topic, value: &[u8]) -> String {
    let faults = faults(client.produce(topic, &one(None, Some(value), &[])));
    faults.into_iter().map(|(_, reason)| reason).collect()
}

#[test]
fn a_bad_record_fails_its_batch_under_every_codec_with_its_index_and_the_reason() {
    let (_node, registry, mut client) = start();
    let topic = client.topic(&[("klamm.validate.value", "full")]);
    let id = register(&registry, &topic, "value", &avro_record("Order", "int"));
    let other = registry.register("other-value", &avro_record("Other", "int")).unwrap() as i32;
    let (good, foreign, short) = (framed(id, ONE), framed(other, ONE), framed(id, b""));
    for compression in Compression::ALL {
        let values = [&good[..], b"hunter2", &good, &foreign, &short, b""];
        let found =
            faults(client.produce(&topic, &of_values(compression, &values).build().to_bytes()));
        let unregistered =
            format!("schema {other} is no live version of the subject \"{}-value\"", topic.name);
        let expected =
            [(1, "names no schema"), (3, &*unregistered), (4, "Order.x"), (5, "names no schema")];
        assert_eq!(found.len(), expected.len(), "{found:?}");
        for ((index, reason), (wanted, words)) in found.iter().zip(expected) {
            assert!(*index == wanted && reason.contains(words), "{index}: {reason}");
            assert!(reason.starts_with("its value fails klamm.validate.value: "), "{reason}");
            assert!(!reason.contains("hunter2"), "{reason}");
        }
        client.append(&topic, &of_values(compression, &[&good, &good]).build().to_bytes());
    }
    assert_eq!(client.offset_at(&topic, LATEST), 2 * Compression::ALL.len() as i64);
}

#[test]
fn each_level_is_about_its_own_part_and_nulls_pass() {
    let (_node, registry, mut client) = start();
    let topic = client.topic(&[("klamm.validate.key", "id")]);
    let key_id = register(&registry, &topic, "key", &avro_record("Key", "int"));
    let value_id = register(&registry, &topic, "value", &avro_record("Order", "int"));
    let (key, value) = (framed(key_id, b"not decoded"), framed(value_id, ONE));

    client.append(&topic, &one(Some(&key), Some(b"anything"), &[]));
    client.append(&topic, &one(None, Some(b"anything"), &[]));
    let (_, reason) = only(faults(client.produce(&topic, &one(Some(&value), None, &[]))));
    assert!(reason.starts_with("its key fails klamm.validate.key: schema"), "{reason}");

    client.set(&topic, "klamm.validate.value", "full");
    client.append(&topic, &one(Some(&key), None, &[]));
    client.append(&topic, &one(Some(&key), Some(&value), &[]));
    assert_eq!(client.try_append(&topic, &one(Some(&key), Some(b"anything"), &[])), Err(INVALID));
    client.set(&topic, "klamm.validate.value", "off");
    assert_eq!(fault(&mut client, &topic, b"anything"), "");
}

#[test]
fn each_format_is_checked_by_a_prefix_and_by_a_guid_in_a_header() {
    let (_node, registry, mut client) = start();
    let protobuf = r#"syntax = "proto3"; message First {} message Second { string text = 1; }"#;
    let json = r#"{"type": "object", "required": ["id"]}"#;
    let cases = [
        (avro_record("Order", "int"), &b""[..], ONE, &b"\x02\x02"[..]),
        (
            json!({ "schemaType": "PROTOBUF", "schema": protobuf }),
            b"\x02\x02",
            b"\x0a\x01a",
            b"\x0a\x01\xff",
        ),
        (json!({ "schemaType": "JSON", "schema": json }), b"", br#"{"id": 1}"#, b"{}"),
    ];
    for (schema, indexes, good, bad) in cases {
        let topic = client.topic(&[("klamm.validate.value", "full")]);
        let id = register(&registry, &topic, "value", &schema);
        let version =
            registry.ask(&format!("GET /subjects/{}-value/versions/1", topic.name)).unwrap();
        let guid =
            u128::from_str_radix(&version["guid"].as_str().unwrap().replace('-', ""), 16).unwrap();
        let mut with_header = |guid: u128, payload| {
            let name = [&[1], &guid.to_be_bytes()[..], indexes].concat();
            let header = Header { key: b"__value_schema_id", value: Some(&name) };
            client.try_append(&topic, &one(None, Some(payload), &[header]))
        };
        assert_eq!(with_header(guid, good), Ok(0), "{schema}");
        assert_eq!(with_header(guid, bad), Err(INVALID), "{schema}");
        assert_eq!(with_header(guid ^ 1, good), Err(INVALID), "{schema}");
        assert_eq!(fault(&mut client, &topic, &framed(id, &[indexes, good].concat())), "");
        let reason = fault(&mut client, &topic, &framed(id, &[indexes, bad].concat()));
        assert!(reason.contains(&format!("it does not fit schema {id}")), "{reason}");
    }
}

#[test]
fn a_batch_too_large_for_a_network_thread_is_checked_to_its_end() {
    let (_node, registry, mut client) = start();
    let topic = client.topic(&[("klamm.validate.value", "full")]);
    let id = register(&registry, &topic, "value", &avro_record("Order", "int"));
    let (good, bad) = (framed(id, ONE), framed(id, b""));
    let mut values = vec![&good[..]; 20_000];
    for compression in [Compression::None, Compression::Zstd] {
        client.append(&topic, &of_values(compression, &values).build().to_bytes());
        values.push(&bad);
        let response = client.produce(&topic, &of_values(compression, &values).build().to_bytes());
        assert_eq!(only(faults(response)).0, 20_000);
        values.pop();
    }
}

#[test]
fn further_subjects_count_by_name_and_by_prefix() {
    let (_node, registry, mut client) = start();
    let subjects = ("klamm.validate.subjects", "shop.Order, events-*");
    let topic = client.topic(&[("klamm.validate.value", "full"), subjects]);
    for (subject, passes) in
        [("shop.Order", true), ("shop.Orders", false), ("events-A", true), ("events", false)]
    {
        let schema = avro_record(&subject.replace('-', "_"), "int");
        let id = registry.register(subject, &schema).unwrap() as i32;
        assert_eq!(fault(&mut client, &topic, &framed(id, ONE)).is_empty(), passes, "{subject}");
    }
}

#[test]
fn a_prefix_does_not_take_an_id_from_another_context() {
    let (_node, registry, mut client) = start();
    for (subject, kind) in [(":.other:text", "string"), ("number", "int")] {
        assert_eq!(registry.register(subject, &avro_record("R", kind)).unwrap(), 1);
    }
    for (prefix, passes) in [("*", true), (":.other:*", false)] {
        let settings = [("klamm.validate.value", "full"), ("klamm.validate.subjects", prefix)];
        let topic = client.topic(&settings);
        assert_eq!(fault(&mut client, &topic, &framed(1, ONE)).is_empty(), passes, "{prefix}");
    }
}

#[test]
fn validation_follows_the_registry_and_outlasts_a_kill() {
    let (mut node, registry, mut client) = start();
    let topic = client.topic(&[("klamm.validate.value", "id")]);
    assert_ne!(fault(&mut client, &topic, &framed(1, ONE)), "");
    let [first, second] = ["int", "long"]
        .map(|kind| register(&registry, &topic, "value", &avro_record("Order", kind)));
    assert_eq!(fault(&mut client, &topic, &framed(first, ONE)), "");
    registry.ask(&format!("DELETE /subjects/{}-value/versions/1", topic.name)).unwrap();
    wait_until("the deletion", || !fault(&mut client, &topic, &framed(first, ONE)).is_empty());

    node.settings.push("klamm.http.listener=off".into());
    let mut client = node.crash_and_resume();
    assert_eq!(fault(&mut client, &topic, &framed(second, ONE)), "");
    assert_ne!(fault(&mut client, &topic, &framed(first, ONE)), "");
}
