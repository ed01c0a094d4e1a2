//! Requests that are malformed or past a limit.

use std::sync::{Arc, Barrier};

use axum::body::Body;
use axum::http::Request;
use klamm_metadata::{Action, Resource};
use klamm_registry::{Caller, Intent, Pending};
use klamm_schemas::SchemaName;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::rig::*;

#[tokio::test]
async fn a_bad_request_gets_a_4xx_and_writes_nothing() {
    let node = Node::new();
    let schema = |text: &str| json!({ "schema": text }).to_string();
    let nested = r#"{"type":"array","items":"#.repeat(20_000) + "\"int\"" + &"}".repeat(20_000);
    let many = vec![json!({ "name": "n", "subject": "s", "version": 1 }); 1001];
    for (what, body, code) in [
        ("no body", String::new(), 400),
        ("half a body", r#"{"schema": "#.into(), 400),
        ("a schema that is no string", r#"{"schema": {"type": "int"}}"#.into(), 400),
        (
            "a deep body",
            format!(r#"{{"metadata":{{"properties":{{"a":{}"#, "[".repeat(99_999)),
            400,
        ),
        ("no schema", "{}".into(), 42201),
        ("half a schema", schema("{"), 42201),
        ("an unknown type", schema("\"integer\""), 42201),
        ("an unknown format", r#"{"schema": "a", "schemaType": "XML"}"#.into(), 42201),
        ("a reference to itself", using_part("s", 1).to_string(), 42201),
        (
            "many references",
            with(record("R", ""), json!({ "references": many })).to_string(),
            42209,
        ),
        ("a long schema", schema(&format!("\"int\"{}", " ".repeat(1 << 20))), 42209),
        ("a long body", schema("\"int\"") + &" ".repeat(4 << 20), 42209),
        ("a deep schema", schema(&nested), 42209),
    ] {
        let (_, reply) = node.send("POST /subjects/s/versions", "application/json", body).await;
        assert_eq!(reply["error_code"], code, "{what}: {reply}");
    }
    let long = "s".repeat(1001);
    for subject in ["a%0Ab", ":.test:", ":*:a", ":.a::.b:c", ":.::.:c", "__GLOBAL", &long] {
        assert_eq!(node.register(subject, record("R", "")).await, Err(42208), "{subject}");
    }
    for (line, code) in [
        ("GET /subjects/%FF/versions", 400),
        ("GET /subjects?limit=all", 400),
        ("DELETE /subjects/s?permanent=yes", 400),
        ("GET /subjects/a/b/versions", 404),
        ("POST /associations", 42205),
    ] {
        assert_eq!(node.ask(line).await, Err(code), "{line}");
    }
    let as_form = node.send("POST /subjects/s/versions", "text/plain", schema("\"int\""));
    assert_eq!(as_form.await.0, 415);
    assert_eq!(node.topic.records(), []);

    let marked = format!("\u{feff} {}\r\n", schema("\"int\""));
    let media_type = "application/vnd.schemaregistry.v1+json; charset=utf-8";
    assert_eq!(node.send("POST /subjects/s/versions", media_type, marked).await.0, 200);
}

#[tokio::test]
async fn a_cycle_of_references_that_another_registry_stored_is_refused_when_it_is_met() {
    let topic = Topic::default();
    for (id, subject, other) in [(1, "a", "b"), (2, "b", "a")] {
        let key = json!({ "keytype": "SCHEMA", "subject": subject, "version": 1 });
        let references = json!([{ "name": other, "subject": other, "version": 1 }]);
        let value = json!({ "id": id, "references": references, "schema": format!("\"{other}\"") });
        topic.push(&key.to_string(), Some(&value.to_string()));
    }
    let (node, body) = (topic.node(), using_part("a", 1).to_string());
    let (status, reply) = node.send("POST /subjects/c/versions", "application/json", body).await;
    assert!(status == 422 && reply["message"].as_str().unwrap().contains("cycle"), "{reply}");
    assert_eq!(node.ask("GET /schemas/ids/1").await.unwrap()["subject"], "a");
}

#[tokio::test]
async fn schemas_are_parsed_when_needed_and_only_those_in_use_stay_so() {
    let topic = Topic::default();
    // Each of these counts for nearly 1 MiB, since it has to be parsed with the part.
    let part = record("Part", "")["schema"].as_str().unwrap().to_owned() + &" ".repeat(1_000_000);
    for id in 0..=20 {
        let key = json!({ "keytype": "SCHEMA", "subject": id.to_string(), "version": 1 });
        let schema = if id == 0 { json!({ "schema": part }) } else { using_part("0", 1) };
        topic.push(&key.to_string(), Some(&with(schema, json!({ "id": id })).to_string()));
    }
    let view = topic.node().registry.catch_up().await.unwrap();
    let version = |id: i32| view.live(&id.to_string(), SchemaName::Id(id)).unwrap();
    assert!(version(1).parsed().is_none());
    let in_use = view.parse(version(1)).unwrap();
    for id in 2..=20 {
        view.parse(version(id)).unwrap();
        assert!(Arc::ptr_eq(&view.parse(version(1)).unwrap(), &in_use));
    }
    assert!(version(2).parsed().is_none() && version(20).parsed().is_some());
}

/// Tells when its right is checked, and holds that thread until the test meets it at the barrier.
struct Hesitant(UnboundedSender<()>, Arc<Barrier>);

impl Caller for Hesitant {
    fn principal(&self) -> &str {
        "User:hesitant"
    }

    fn may(&self, _: Action, _: Resource<'_>) -> bool {
        self.0.send(()).unwrap();
        self.1.wait();
        true
    }

    fn could(&self, _: Action, _: Resource<'_>) -> bool {
        true
    }

    fn begin<'a>(&'a self, _: &'a Intent) -> Pending<'a, Result<(), String>> {
        unreachable!("its requests change nothing")
    }
}

#[tokio::test]
async fn a_request_that_was_given_up_goes_through_no_more_versions() {
    let node = Node::new();
    node.register("s", record("R", "")).await.unwrap();
    let view = node.registry.catch_up().await.unwrap();
    for path in ["/subjects/s", "/compatibility/subjects/s/versions"] {
        let ((sender, mut checks), barrier) = (unbounded_channel(), Arc::new(Barrier::new(2)));
        let body = Body::from(record("R", "a:int?").to_string());
        let request = Request::post(path).body(body).unwrap();
        tokio::select! {
            _ = node.registry.serve(Arc::new(Hesitant(sender, barrier.clone())), request) => {
                panic!("it is held at the barrier");
            }
            _ = checks.recv() => {}
        }
        barrier.wait();
        assert_eq!(checks.recv().await, None);
        assert!(view.live("s", SchemaName::Id(1)).unwrap().parsed().is_none(), "{path}");
    }
}
