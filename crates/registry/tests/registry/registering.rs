//! Ids, versions, compatibility, references, contexts and listings.

use crate::rig::*;

#[tokio::test]
async fn a_schema_has_one_id_under_every_subject_and_in_every_layout() {
    let node = Node::new();
    assert_eq!(node.register("a", record("R", "x:int")).await, Ok((1, 1)));
    assert_eq!(node.register("a", record("R", "x:int y:int?")).await, Ok((2, 2)));
    assert_eq!(node.register("b", record("R", "x:int y:int?")).await, Ok((2, 1)));
    let written = node.topic.records().len();
    let spaced = "\u{feff}{ \"type\": \"record\",\r\n \"name\": \"R\", \"fields\": [ {\"name\": \"x\", \"type\": \"int\"} ] }\r\n";
    assert_eq!(node.register("a", json!({ "schema": spaced })).await, Ok((1, 1)));
    assert_eq!(node.topic.records().len(), written);

    let found = node.ask_with("POST /subjects/b", record("R", "x:int y:int?")).await.unwrap();
    assert_eq!(node.ask("GET /subjects/b/versions/latest").await.as_ref(), Ok(&found));
    assert_eq!(node.ask("GET /schemas/ids/2?subject=b").await.as_ref(), Ok(&found));
    let by_guid = format!("GET /schemas/guids/{}", found["guid"].as_str().unwrap());
    assert_eq!(node.ask(&by_guid).await.unwrap()["schema"], found["schema"]);
    assert_eq!(node.ask("GET /schemas/ids/1?fetchMaxId=True").await.unwrap()["maxId"], 2);
    assert_eq!(node.ask("GET /schemas/ids/1/schema").await.unwrap()["name"], "R");
    assert_eq!(node.ask("GET /schemas/ids/2/subjects").await, Ok(json!(["a", "b"])));
    assert_eq!(node.ask_with("POST /subjects/b", record("R", "x:int")).await, Err(40403));
    assert_eq!(node.ask_with("POST /subjects/c", record("R", "x:int")).await, Err(40401));
    for (line, code) in [
        ("GET /subjects/c/versions", 40401),
        ("GET /subjects/c/versions/1", 40401),
        ("GET /subjects/a/versions/3", 40402),
        ("GET /subjects/a/versions/0", 42202),
        ("GET /subjects/a/versions/first", 42202),
        ("GET /schemas/ids/3", 40403),
        ("GET /schemas/guids/3", 40403),
    ] {
        assert_eq!(node.ask(line).await, Err(code), "{line}");
    }
}

#[tokio::test]
async fn normalizing_makes_one_schema_of_two_orders_of_properties() {
    let node = Node::new();
    let [first, second] = [r#""b":1,"a":2"#, r#""a":2,"b":1"#]
        .map(|properties| json!({ "schema": format!(r#"{{"type":"string",{properties}}}"#) }));
    assert_eq!(node.register("s", first).await, Ok((1, 1)));
    assert_eq!(node.ask_with("POST /subjects/s", second.clone()).await, Err(40403));
    let normalized = node.ask_with("POST /subjects/s?normalize=true", second.clone()).await;
    assert_eq!(normalized.unwrap()["id"], 1);
    node.ask_with("PUT /config", json!({ "normalize": true })).await.unwrap();
    assert_eq!(node.register("s", second).await, Ok((1, 1)));
}

#[tokio::test]
async fn the_level_says_which_versions_a_new_one_has_to_fit() {
    let node = Node::new();
    node.register("s", record("R", "x:int")).await.unwrap();
    node.register("s", record("R", "")).await.unwrap();
    let retyped = record("R", "x:string?");
    let check = async |path: &str| {
        let line = format!("POST /compatibility/subjects/{path}?verbose=true");
        node.ask_with(&line, retyped.clone()).await
    };
    let fits = Ok(json!({ "is_compatible": true, "messages": [] }));
    assert_eq!(check("s/versions").await, fits);
    assert_eq!(check("new/versions/latest").await, fits);
    assert_eq!(check("s/versions/1").await.unwrap()["is_compatible"], false);
    assert_eq!(check("s/versions/9").await, Err(40402));

    node.set_level("s", "BACKWARD_TRANSITIVE").await;
    assert_eq!(check("s/versions/latest").await, fits);
    assert_eq!(check("s/versions").await.unwrap()["is_compatible"], false);
    let (status, refusal) =
        node.send("POST /subjects/s/versions", "application/json", retyped.to_string()).await;
    let message = refusal["message"].as_str().unwrap();
    assert!(status == 409 && message.contains("R.x") && message.contains("version 1"), "{message}");
    node.ask("DELETE /subjects/s/versions/1").await.unwrap();
    assert_eq!(node.register("s", retyped).await, Ok((3, 3)));
    node.set_level("s", "NONE").await;
    assert_eq!(node.register("s", json!({ "schema": "\"long\"" })).await, Ok((4, 4)));
}

#[tokio::test]
async fn a_comparison_reaches_through_references() {
    let node = Node::new();
    assert_eq!(node.register("whole", using_part("part", 1)).await, Err(42201));
    node.register("part", record("Part", "x:int")).await.unwrap();
    assert_eq!(node.register("whole", using_part("part", -1)).await, Ok((2, 1)));
    assert_eq!(node.ask("GET /schemas/ids/2").await.unwrap()["references"][0]["version"], 1);
    assert_eq!(node.ask("GET /subjects/part/versions/1/referencedby").await, Ok(json!([2])));
    node.set_level("part", "NONE").await;
    node.register("part", record("Part", "x:string")).await.unwrap();
    assert_eq!(node.register("whole", using_part("part", 2)).await, Err(409));
}

#[tokio::test]
async fn each_context_has_its_own_ids_subjects_and_settings() {
    let node = Node::new();
    node.register("part", record("Other", "")).await.unwrap();
    assert_eq!(node.register(":.test:part", record("Part", "")).await, Ok((1, 1)));
    let whole = node.ask_with("POST /contexts/test/subjects/whole/versions", using_part("part", 1));
    assert_eq!(whole.await.unwrap()["subject"], ":.test:whole");
    assert_eq!(node.register(":.:part", record("Part", "")).await, Err(409));

    for (line, subject) in [
        ("GET /schemas/ids/1", "part"),
        ("GET /schemas/ids/1?subject=part", "part"),
        ("GET /schemas/ids/1?subject=:.test:", ":.test:part"),
        ("GET /contexts/:.test:/schemas/ids/1", ":.test:part"),
        ("GET /schemas/ids/2?subject=whole", ":.test:whole"),
    ] {
        assert_eq!(node.ask(line).await.unwrap()["subject"], subject, "{line}");
    }
    assert_eq!(node.ask("GET /schemas/ids/2").await, Err(40403));
    for (line, listed) in [
        ("GET /contexts", json!([".", ".test"])),
        ("GET /subjects", json!([":.test:part", ":.test:whole", "part"])),
        ("GET /subjects?offset=1&limit=1", json!([":.test:whole"])),
        ("GET /subjects?subjectPrefix=p", json!(["part"])),
        ("GET /subjects?subjectPrefix=:*:p", json!([":.test:part", "part"])),
        ("GET /contexts/.test/subjects/", json!([":.test:part", ":.test:whole"])),
    ] {
        assert_eq!(node.ask(line).await, Ok(listed), "{line}");
    }
    node.set_level(":.test:", "NONE").await;
    assert_eq!(node.register(":.test:part", record("Other", "")).await, Ok((3, 2)));
    assert_eq!(node.register("part", record("Part", "")).await, Err(409));
    assert_eq!(node.ask("DELETE /contexts/.test").await, Err(42211));
}

#[tokio::test]
async fn metadata_and_rules_are_part_of_a_schema_and_pass_to_the_next_version() {
    let node = Node::new();
    let rule = json!({ "name": "r", "kind": "CONDITION", "mode": "WRITE", "type": "CEL", "disabled": false });
    let config = json!({
        "compatibilityGroup": "major", "defaultMetadata": { "properties": { "owner": "ann" } },
    });
    node.ask_with("PUT /config/s", config).await.unwrap();
    let major = |number: i32| json!({ "metadata": { "properties": { "major": number } } });
    node.register("s", with(record("R", "x:int"), major(1))).await.unwrap();
    assert_eq!(
        node.register("s", json!({ "ruleSet": { "domainRules": [rule] } })).await,
        Ok((2, 2))
    );
    assert_eq!(node.register("s", record("R", "x:string")).await, Err(409));
    assert_eq!(node.register("s", with(record("R", "x:string"), major(2))).await, Ok((3, 3)));
    assert_eq!(node.register("s", record("R", "x:string")).await, Ok((3, 3)));

    let found = node.ask("GET /subjects/s/metadata?key=major&value=1").await.unwrap();
    assert_eq!(found["version"], 2);
    assert_eq!(found["metadata"], json!({ "properties": { "major": "1", "owner": "ann" } }));
    assert_eq!(found["ruleSet"], json!({ "domainRules": [rule] }));
    assert_eq!(
        node.register("s", json!({ "ruleSet": { "migrationRules": [rule] } })).await,
        Err(42210)
    );
}

#[tokio::test]
async fn naming_the_version_makes_an_earlier_schema_the_latest_again() {
    let node = Node::new();
    let at = |version: i32| with(record("R", ""), json!({ "version": version }));
    node.register("s", record("R", "")).await.unwrap();
    node.register("s", record("R", "x:int?")).await.unwrap();
    assert_eq!(node.register("s", at(4)).await, Err(42201));
    for version in [-1, -1, 3] {
        assert_eq!(node.register("s", at(version)).await, Ok((3, 3)));
    }
}

#[tokio::test]
async fn leaving_the_schema_out_shows_it_only_to_who_may_read_it() {
    let reader = Node::new();
    let writer = Node { denied: Some(klamm_metadata::Action::Read), ..reader.clone() };
    assert_eq!(writer.register("s", record("R", "secret:int")).await, Ok((1, 1)));
    for line in ["POST /subjects/s", "POST /subjects/s/versions"] {
        assert_eq!(writer.ask_with(line, json!({ "metadata": {} })).await, Err(40301), "{line}");
        assert_eq!(reader.ask_with(line, json!({ "metadata": {} })).await.unwrap()["id"], 1);
    }
}
