//! The records of `_schemas`: Confluent's, damaged, compacted, and written by several nodes at once.

use std::collections::BTreeMap;

use tokio::task::JoinSet;

use crate::rig::*;

#[tokio::test]
async fn records_have_confluents_keys_and_values() {
    let node = Node::new();
    node.register(":.c:s", json!({ "schema": "\"int\"" })).await.unwrap();
    node.set_level("", "FULL").await;
    node.ask_with("PUT /mode/t", json!({ "mode": "IMPORT" })).await.unwrap();
    node.ask("DELETE /subjects/:.c:s").await.unwrap();
    node.ask("DELETE /subjects/:.c:s?permanent=true").await.unwrap();
    node.ask("DELETE /contexts/c").await.unwrap();
    let records = node.topic.records().into_iter();
    let lines = records.map(|(key, value)| format!("\n{key} {}", value.as_deref().unwrap_or("-")));
    assert_eq!(
        String::from_iter(lines),
        r#"
{"keytype":"CONTEXT","tenant":"default","context":".c","magic":0} {"tenant":"default","context":".c"}
{"keytype":"SCHEMA","subject":":.c:s","version":1,"magic":1} {"subject":":.c:s","version":1,"id":1,"guid":"ef524ea1-b91e-7317-3d93-8ade36c1db32","schema":"\"int\"","deleted":false}
{"keytype":"CONFIG","subject":null,"magic":0} {"subject":null,"compatibilityLevel":"FULL"}
{"keytype":"MODE","subject":"t","magic":0} {"subject":"t","mode":"IMPORT"}
{"keytype":"DELETE_SUBJECT","subject":":.c:s","magic":0} {"subject":":.c:s","version":1}
{"keytype":"NOOP","subject":":.c:__klamm_highest_id","magic":0} {"subject":":.c:__klamm_highest_id","id":1}
{"keytype":"SCHEMA","subject":":.c:s","version":1,"magic":1} -
{"keytype":"CONTEXT","tenant":"default","context":".c","magic":0} -"#
    );
}

#[tokio::test]
async fn a_guid_is_the_one_that_confluents_registry_gives() {
    let user = r#"{"type":"record","name":"User","namespace":"ssup2.com","fields":[
        {"name":"id","type":"int"},{"name":"name","type":"string"},{"name":"email","type":"string"}]}"#;
    let reply = Node::new().ask_with("POST /subjects/s/versions", json!({ "schema": user })).await;
    // As a published reply of Confluent's has it.
    assert_eq!(reply.unwrap()["guid"], "e06655b8-8d49-9800-f924-ea691503f834");
}

#[tokio::test]
async fn another_registrys_records_are_read_and_damaged_ones_left_out() {
    let topic = Topic::default();
    let version = |subject: &str, number: i32| {
        format!(r#"{{"subject":"{subject}","version":{number},"magic":1,"keytype":"SCHEMA"}}"#)
    };
    // A default that is not of its field's type, which registries used to take.
    let lax = r#"{"type":"record","name":"R","fields":[{"name":"x","type":"int","default":null}]}"#;
    let lax_value = json!({ "id": 7, "schema": lax, "references": null, "deleted": false });
    for (key, value) in [
        (r#"{"keytype":"NOOP","magic":0}"#, None),
        (&version("gone", 1), Some(r#"{"id":3,"schema":"\"long\"","deleted":true}"#)),
        (r#"{"keytype":"CLEAR_SUBJECT","subject":null,"magic":0}"#, Some(r#"{"subject":null}"#)),
        (&version("lax", 1), Some(&*lax_value.to_string())),
        ("not JSON", Some("{}")),
        (r#"{"keytype":"ASSOCIATION","magic":0}"#, Some("{}")),
        (&version("lax", 2), Some("{")),
        (&version("lax", 3), Some(r#"{"id":7,"schema":"\"string\""}"#)),
        (&version("other", 1), Some(r#"{"id":9,"schemaType":"XML","schema":"<a/>"}"#)),
        (&version("broken", 1), Some(r#"{"id":8,"schema":"{"}"#)),
        (r#"{"keytype":"CONFIG","subject":"lax"}"#, Some(r#"{"compatibilityLevel":"FULL","x":1}"#)),
    ] {
        topic.push(key, value);
    }
    let node = topic.node();
    assert_eq!(node.ask("GET /subjects?deleted=true").await, Ok(json!(["broken", "lax"])));
    assert_eq!(node.ask("GET /subjects/lax/versions").await, Ok(json!([1])));
    assert_eq!(node.ask("GET /config/lax").await.unwrap()["compatibilityLevel"], "FULL");
    let spaced = json!({ "schema": lax.replace(',', ", ") });
    assert_eq!(node.register("lax", spaced.clone()).await, Ok((7, 1)));
    assert_eq!(node.register("new", spaced).await, Err(42201));
    assert_eq!(node.register("broken", record("R", "")).await, Err(42201));
    assert_eq!(node.register("new", record("R", "")).await, Ok((10, 1)));
}

#[tokio::test]
async fn without_a_leader_only_what_cannot_have_changed_is_served() {
    let node = Node::new();
    node.register("s", record("R", "")).await.unwrap();
    node.ask("GET /subjects").await.unwrap();
    node.topic.0.lock().is_down = true;
    let (by_id, again, unknown, latest) = tokio::join!(
        node.ask("GET /schemas/ids/1"),
        node.register("s", record("R", "")),
        node.ask("GET /schemas/ids/2"),
        node.ask("GET /subjects/s/versions/latest"),
    );
    assert_eq!((&by_id.unwrap()["id"], again), (&json!(1), Ok((1, 1))));
    assert_eq!([unknown, latest], [Err(50004), Err(50004)]);
}

/// Makes random changes, and gives each id that it was told with its schema.
async fn change_at_random(node: Node, seed: u64) -> Vec<(u64, Value)> {
    let (mut random, mut told) = (fastrand::Rng::with_seed(seed), Vec::new());
    for _ in 0..40 {
        let (subject, version) = (random.char('a'..='c'), random.u8(1..4));
        let permanent = format!("?permanent={}", random.bool());
        let schema = record("R", &format!("f{}:int?", random.u8(..30)));
        match random.u8(..6) {
            0 => _ = node.ask(&format!("DELETE /subjects/{subject}{permanent}")).await,
            1 => {
                _ = node
                    .ask(&format!("DELETE /subjects/{subject}/versions/{version}{permanent}"))
                    .await
            }
            2 => node.set_level(&subject.to_string(), "FULL").await,
            _ => told.push((
                node.register(&subject.to_string(), schema.clone()).await.unwrap().0,
                schema,
            )),
        }
    }
    told
}

#[tokio::test]
async fn no_id_is_given_twice_by_racing_nodes_or_after_compaction() {
    for seed in 0..8 {
        let topic = Topic::default();
        let racing =
            JoinSet::from_iter((0..3).map(|it| change_at_random(topic.node(), seed * 3 + it)));
        let mut by_id = BTreeMap::new();
        for (id, schema) in racing.join_all().await.concat() {
            assert_eq!(*by_id.entry(id).or_insert(schema.clone()), schema, "seed {seed}");
        }
        let (whole, thinned) = (topic.node(), topic.compacted().node());
        for line in ["GET /schemas?deleted=true", "GET /config/a", "GET /config/b"] {
            assert_eq!(thinned.ask(line).await, whole.ask(line).await, "seed {seed}: {line}");
        }
        for subject in ["a", "b", "c"] {
            for permanent in [false, true] {
                _ = whole.ask(&format!("DELETE /subjects/{subject}?permanent={permanent}")).await;
            }
        }
        let next = by_id.keys().last().unwrap() + 1;
        let emptied = topic.compacted().node();
        assert_eq!(emptied.register("a", record("New", "")).await, Ok((next, 1)), "seed {seed}");
    }
}
