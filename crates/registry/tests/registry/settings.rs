//! Configs, aliases, modes and importing.

use crate::rig::*;

#[tokio::test]
async fn a_subject_inherits_what_it_does_not_set() {
    let node = Node::new();
    let level = |level: &str| Ok(json!({ "compatibilityLevel": level }));
    assert_eq!(node.ask("GET /config").await, level("BACKWARD"));
    node.set_level("", "FULL").await;
    assert_eq!(node.ask("GET /config/s").await, Err(40408));
    assert_eq!(node.ask("GET /config/s?defaultToGlobal=true").await, level("FULL"));
    node.ask_with("PUT /config/s", json!({ "normalize": true })).await.unwrap();
    let inherited = json!({ "normalize": true, "compatibilityLevel": "FULL" });
    assert_eq!(node.ask("GET /config/s").await, Ok(inherited));
    node.set_level("s", "NONE").await;
    let own = json!({ "normalize": true, "compatibilityLevel": "NONE" });
    assert_eq!(node.ask("DELETE /config/s").await, Ok(own));
    assert_eq!(node.ask("DELETE /config/s").await, Err(40401));
    assert_eq!(node.ask("DELETE /config").await, level("FULL"));
    assert_eq!(node.ask("GET /config").await, level("BACKWARD"));
    for body in [json!({ "compatibility": "SIDEWAYS" }), json!({ "compatability": "FULL" })] {
        assert_eq!(node.ask_with("PUT /config", body).await, Err(42203));
    }
}

#[tokio::test]
async fn an_alias_stands_for_its_subject() {
    let node = Node::new();
    node.ask_with("PUT /config/short", json!({ "alias": "long" })).await.unwrap();
    node.register("short", record("R", "")).await.unwrap();
    assert_eq!(node.ask("GET /subjects").await, Ok(json!(["long"])));
    assert_eq!(node.ask("GET /subjects/short/versions/1").await.unwrap()["subject"], "long");
}

#[tokio::test]
async fn read_only_refuses_changes_but_not_a_schema_that_is_there() {
    let node = Node::new();
    let set = async |path: &str, mode: &str| {
        node.ask_with(&format!("PUT /mode{path}"), json!({ "mode": mode })).await
    };
    node.register("s", record("R", "")).await.unwrap();
    assert_eq!(node.ask("GET /mode").await, Ok(json!({ "mode": "READWRITE" })));
    assert_eq!(node.ask("GET /mode/s").await, Err(40409));
    assert_eq!(set("", "SHUT").await, Err(42204));
    assert_eq!(set("", "readonly").await, Ok(json!({ "mode": "READONLY" })));
    assert_eq!(node.register("s", record("R", "")).await, Ok((1, 1)));
    assert_eq!(node.register("s", record("R", "x:int?")).await, Err(42205));
    assert_eq!(node.ask("DELETE /subjects/s").await, Err(42205));
    assert_eq!(node.ask_with("PUT /config", json!({ "compatibility": "NONE" })).await, Err(42205));
    set("/s", "READWRITE").await.unwrap();
    assert_eq!(node.register("s", record("R", "x:int?")).await, Ok((2, 2)));
    set("", "READONLY_OVERRIDE").await.unwrap();
    assert_eq!(node.register("s", record("R", "y:int?")).await, Err(42205));
}

#[tokio::test]
async fn an_import_keeps_ids_versions_and_texts_and_replaces_nothing() {
    let node = Node::new();
    let at = |fields: &str, id: i32, version: i32| {
        with(record("R", fields), json!({ "id": id, "version": version }))
    };
    let import = json!({ "mode": "IMPORT" });
    node.register("old", record("Old", "")).await.unwrap();
    assert_eq!(node.register("s", at("x:int", 70, 5)).await, Err(42205));
    assert_eq!(node.ask_with("PUT /mode", import.clone()).await, Err(42205));
    node.ask_with("PUT /mode?force=true", import).await.unwrap();

    assert_eq!(node.register("s", record("R", "x:int")).await, Err(42205));
    for _ in 0..2 {
        assert_eq!(node.register("s", at("x:int", 70, 5)).await, Ok((70, 5)));
    }
    assert_eq!(node.register("s", at("x:string", 60, 2)).await, Ok((60, 2)));
    assert_eq!(node.register("t", at("x:int", 70, 1)).await, Ok((70, 1)));
    assert_eq!(node.register("u", at("x:long", 70, 1)).await, Err(42205));
    assert_eq!(node.register("s", at("x:long", 71, 5)).await, Err(42205));
    let spaced = r#"{"type": "array", "items": "int"}"#;
    node.register("v", json!({ "schema": spaced, "id": 2 })).await.unwrap();
    assert_eq!(node.ask("GET /schemas/ids/2").await.unwrap()["schema"], spaced);

    node.ask("DELETE /mode").await.unwrap();
    assert_eq!(node.register("v", json!({ "schema": spaced.replace(' ', "") })).await, Ok((2, 1)));
    assert_eq!(node.register("s", record("R", "x:long")).await, Ok((71, 6)));
}
