//! The schema registry's topic, rights and audit trail. `crates/registry` tests the API itself.

use klamm_metadata::{
    Action, AuditOutcome, NamePattern, PatternType, Permission, ResourceType, Rule, SCHEMAS_TOPIC,
    Team,
};
use klamm_wire::messages::create_acls::{AclCreation, CreateAclsRequest};
use klamm_wire::messages::create_partitions::{CreatePartitionsRequest, CreatePartitionsTopic};
use klamm_wire::messages::delete_topics::{DeleteTopicState, DeleteTopicsRequest};
use klamm_wire::messages::klamm_governance::AlterGovernanceRequest;
use serde_json::json;

use crate::support::*;

const HTTP: &str = "klamm.http.listener=127.0.0.1:0";
const REFUSED: ErrorCode = ErrorCode::POLICY_VIOLATION;
const DENIED: u64 = 40301;

fn registry_of(node: &mut Node) -> Registry {
    Registry::at(&node.announced("HTTP", 0))
}

fn schemas_topic(client: &mut Client) -> Topic {
    Topic { name: SCHEMAS_TOPIC.into(), id: client.metadata(SCHEMAS_TOPIC).topic_id }
}

/// As another registry would write the first version of `subject`.
fn foreign_record(subject: &str, id: i32, schema: &str) -> Bytes {
    let key = json!({ "keytype": "SCHEMA", "subject": subject, "version": 1, "magic": 1 });
    let value = json!({ "subject": subject, "version": 1, "id": id, "schema": schema });
    let [key, value] = [key, value].map(|it| it.to_string().into_bytes());
    BatchBuilder::new(Compression::Lz4)
        .push(now(), Some(&key), Some(&value), &[])
        .build()
        .to_bytes()
}

#[test]
fn the_first_write_makes_the_topic_whatever_the_rules_and_no_client_can_harm_it() {
    let mut node = Node::start(&[HTTP]);
    let (registry, mut client) = (registry_of(&mut node), node.connect());
    let rule = Rule { name: "naming".into(), names: Some(NamePattern::Dotted), ..default() };
    client.ask(&AlterGovernanceRequest { rules: vec![(&rule).into()], ..default() });
    assert_eq!(registry.ask("GET /"), Ok(json!({})));
    assert_eq!(registry.ask("GET /subjects"), Ok(json!([])));
    assert_eq!(registry.register("s", &avro_record("R", "integer")), Err(42201));
    // More than the sockets hold, so the client can read the refusal only if all is taken from it.
    assert_eq!(registry.register("s", &json!({ "schema": "x".repeat(16 << 20) })), Err(42209));
    assert_eq!(client.metadata(SCHEMAS_TOPIC).error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    assert_eq!(registry.register("s", &avro_record("R", "int")), Ok(1));

    let (topic, record) = (schemas_topic(&mut client), foreign_record("t", 1, "\"int\""));
    assert_eq!(client.try_append(&topic, &record), Err(REFUSED));
    assert_eq!(client.delete_records(&topic, 1), Err(REFUSED));
    for (edit, name, value) in [
        (Edit::Set, "cleanup.policy", "delete"),
        (Edit::Set, "unclean.leader.election.enable", "true"),
        (Edit::Delete, "klamm.registry", ""),
    ] {
        assert_eq!(client.edit((TOPIC_RESOURCE, SCHEMAS_TOPIC), edit, name, value), REFUSED);
    }
    let topics =
        vec![CreatePartitionsTopic { name: SCHEMAS_TOPIC.into(), count: 2, assignments: None }];
    let grown = client.ask(&CreatePartitionsRequest { topics, ..default() });
    assert_eq!(only(grown.results).error_code, REFUSED);
    let topics = vec![DeleteTopicState { name: None, topic_id: topic.id }];
    let deleted = client.ask(&DeleteTopicsRequest { topics, ..default() });
    assert_eq!(only(deleted.responses).error_code, REFUSED);
    let other = only(client.ask(&create_request("other", 1, &[("klamm.registry", "true")])).topics);
    assert_eq!(other.error_code, ErrorCode::INVALID_CONFIG);

    // Whoever means it can start over.
    client.set(&topic, "klamm.registry", "false");
    client.delete_topic(&topic);
    assert_eq!(registry.register("t", &avro_record("T", "int")), Ok(1));
    assert_eq!(registry.ask("GET /subjects"), Ok(json!(["t"])));
}

#[test]
fn another_registrys_topic_is_followed_but_not_written_until_it_is_taken_over() {
    let mut node = Node::start(&[HTTP]);
    let (registry, mut client) = (registry_of(&mut node), node.connect());
    let topic = client.create_topic(SCHEMAS_TOPIC, 1, &[]);
    client.append(&topic, &foreign_record("a", 41, "\"int\""));
    assert_eq!(registry.register("a", &json!({ "schema": "\"int\"" })), Ok(41));
    client.append(&topic, &batch(&["no record of a registry's"]));
    client.append(&topic, &foreign_record("b", 42, "\"long\""));
    assert_eq!(registry.ask("GET /subjects"), Ok(json!(["a", "b"])));
    assert!(node.log().contains("damaged records of _schemas, the first at offset 1"));

    assert_eq!(registry.ask("GET /mode"), Ok(json!({ "mode": "READONLY" })));
    assert_eq!(registry.register("c", &avro_record("R", "int")), Err(42205));
    assert_eq!(registry.ask_with("PUT /mode", &json!({ "mode": "READWRITE" })), Err(42205));
    client.set(&topic, "klamm.registry", "true");
    assert_eq!(registry.register("c", &avro_record("R", "int")), Ok(43));
    assert_eq!(client.try_append(&topic, &foreign_record("d", 43, "\"bytes\"")), Err(REFUSED));
    let policy = client.setting((TOPIC_RESOURCE, SCHEMAS_TOPIC), "cleanup.policy");
    assert_eq!(policy.value.as_deref(), Some("compact"));
}

#[test]
fn the_highest_id_outlasts_deletion_compaction_and_a_crash() {
    let mut node = Node::start(&[HTTP, "log.cleaner.backoff.ms=20"]);
    let (registry, mut client) = (registry_of(&mut node), node.connect());
    assert_eq!(registry.register("kept", &avro_record("Kept", "int")), Ok(1));
    let topic = schemas_topic(&mut client);
    client.set(&topic, "internal.segment.bytes", "400");
    client.set(&topic, "min.cleanable.dirty.ratio", "0");
    assert_eq!(registry.register("gone", &avro_record("Gone", "int")), Ok(2));
    registry.ask("DELETE /subjects/gone").unwrap();
    registry.ask("DELETE /subjects/gone?permanent=true").unwrap();
    let mut levels = ["FULL", "NONE"].into_iter().cycle();
    wait_until("compaction", || {
        registry.ask_with("PUT /config", &json!({ "compatibility": levels.next() })).unwrap();
        !client.consume(&topic).iter().flat_map(|it| &it.value).any(|it| it.contains("Gone"))
    });

    node.crash_and_resume();
    let registry = registry_of(&mut node);
    assert_eq!(registry.register("new", &avro_record("New", "int")), Ok(3));
    assert_eq!(registry.ask("GET /subjects?deleted=true"), Ok(json!(["kept", "new"])));
}

/// Ann is in the team that owns `sales.`, and Bob is in none. The third registry is the admin's.
fn with_users() -> (Node, Client, [Registry; 3]) {
    let users = r#"user_ann="ann" user_bob="bob" user_admin="admin""#;
    let mut node = Node::start(&[
        HTTP,
        "listeners=SASL_PLAINTEXT://127.0.0.1:0",
        "sasl.enabled.mechanisms=PLAIN",
        &format!("listener.name.sasl_plaintext.plain.sasl.jaas.config={PLAIN_MODULE} {users};"),
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users=User:admin",
    ]);
    let (registry, mut admin) =
        (registry_of(&mut node), node.connect().logged_in("PLAIN", "admin", "admin"));
    assert_eq!(registry.ask("GET /subjects"), Err(401));
    let (prefixes, members) = (["sales.".into()].into(), ["User:ann".into()].into());
    let team = Team { name: "sales".into(), prefixes, members, ..default() };
    admin.ask(&AlterGovernanceRequest { teams: vec![(&team).into()], ..default() });
    (node, admin, ["ann", "bob", "admin"].map(|user| registry.logged_in(user, user)))
}

fn allow_bob(admin: &mut Client, action: Action, subject: &str) {
    let acl = AclCreation {
        resource_type: ResourceType::Subject.code(),
        resource_name: subject.into(),
        resource_pattern_type: PatternType::Literal.code(),
        principal: "User:bob".into(),
        host: "*".into(),
        operation: action.code(),
        permission_type: Permission::Allow.code(),
    };
    let created = admin.ask(&CreateAclsRequest { creations: vec![acl] });
    assert_eq!(only(created.results).error_code, ErrorCode::NONE);
}

#[test]
fn a_team_has_its_subjects_and_others_see_only_those_that_are_public() {
    let (_node, _admin, [ann, bob, admin]) = with_users();
    let secret = avro_record("Lead", "int");
    assert_eq!(ann.register("sales.leads-value", &secret), Ok(1));
    assert_eq!(ann.register("public.sales.orders-value", &avro_record("Order", "int")), Ok(2));
    assert_eq!(ann.register(":.test:sales.leads-value", &secret), Ok(1));
    assert_eq!(ann.register("payroll-value", &secret), Err(DENIED));
    let guid = ann.ask("GET /schemas/ids/1").unwrap()["guid"].as_str().unwrap().to_owned();

    assert_eq!(bob.ask("GET /subjects"), Ok(json!(["public.sales.orders-value"])));
    assert_eq!(bob.ask("GET /contexts"), Ok(json!(["."])));
    assert_eq!(bob.ask("GET /schemas"), Ok(json!([bob.ask("GET /schemas/ids/2").unwrap()])));
    assert_eq!(admin.ask("GET /contexts"), Ok(json!([".", ".test"])));
    for line in [
        "GET /subjects/sales.leads-value/versions",
        "GET /subjects/sales.leads-value/versions/1",
        "GET /subjects/sales.none-value/versions/1",
        "GET /subjects/sales.leads-value/metadata",
        "GET /subjects/sales.leads-value/versions/1/referencedby",
        "GET /schemas/ids/1?subject=sales.leads-value",
        "GET /schemas/ids/1/schema",
        "GET /schemas/ids/1/subjects",
        &format!("GET /schemas/guids/{guid}"),
        "GET /config/sales.leads-value",
        "GET /mode/sales.leads-value",
        "DELETE /subjects/public.sales.orders-value",
        "DELETE /subjects/public.sales.orders-value/versions/1",
        "DELETE /config/public.sales.orders-value",
        "DELETE /mode",
        "DELETE /contexts/test",
    ] {
        assert_eq!(bob.ask(line), Err(DENIED), "{line}");
    }
    for path in [
        "/subjects/public.sales.orders-value/versions",
        "/subjects/sales.leads-value",
        "/compatibility/subjects/sales.leads-value/versions",
    ] {
        assert_eq!(bob.ask_with(&format!("POST {path}"), &secret), Err(DENIED), "{path}");
    }

    let (none, import) = (json!({ "compatibility": "NONE" }), json!({ "mode": "IMPORT" }));
    ann.ask_with("PUT /config/sales.leads-value", &none).unwrap();
    assert_eq!(ann.ask_with("PUT /config", &none), Err(DENIED));
    assert_eq!(ann.ask_with("PUT /mode/sales.new-value", &import), Err(DENIED));
    admin.ask_with("PUT /mode/sales.new-value", &import).unwrap();
}

#[test]
fn neither_an_alias_nor_a_reference_gets_round_an_acl() {
    let (_node, mut admin, [ann, bob, _]) = with_users();
    ann.register("sales.part", &avro_record("Part", "int")).unwrap();
    allow_bob(&mut admin, Action::All, "own");
    let mut whole = avro_record("Whole", "Part");
    whole["references"] = json!([{ "name": "Part", "subject": "sales.part", "version": 1 }]);
    assert_eq!(bob.register("own", &whole), Err(DENIED));
    bob.ask_with("PUT /config/own", &json!({ "alias": "sales.part" })).unwrap();
    assert_eq!(bob.ask("GET /subjects/own/versions/1"), Err(DENIED));
    assert_eq!(bob.ask("GET /schemas/ids/1?subject=own"), Err(DENIED));

    allow_bob(&mut admin, Action::Read, "sales.part");
    assert_eq!(bob.register("own", &avro_record("Part", "long")), Err(DENIED));
    bob.ask("DELETE /config/own").unwrap();
    assert_eq!(bob.register("own", &whole), Ok(2));
    assert_eq!(ann.ask("GET /subjects/sales.part/versions/1/referencedby"), Ok(json!([])));
}

#[test]
fn changes_and_denials_are_in_the_audit_trail_and_repeats_and_secrets_are_not() {
    let (_node, mut admin, [ann, bob, _]) = with_users();
    for _ in 0..2 {
        ann.register("sales.a", &json!({ "schema": "\"int\"" })).unwrap();
    }
    let config =
        json!({ "compatibility": "FULL", "defaultMetadata": { "properties": { "key": "hush" } } });
    ann.ask_with("PUT /config/sales.a", &config).unwrap();
    ann.ask("DELETE /subjects/sales.a").unwrap();
    assert_eq!(bob.ask("GET /schemas/ids/1"), Err(DENIED));
    let events = wait_for("the denial", || {
        let trail = admin.trail().into_iter().filter(|it| it.resource == "Subject:sales.a");
        Some(Vec::from_iter(trail))
            .filter(|it| it.last().is_some_and(|it| it.outcome == AuditOutcome::Denied))
    });
    let told = events
        .iter()
        .map(|it| format!("{} {} {:?} {}", it.principal, it.action, it.outcome, it.detail));
    assert_eq!(
        Vec::from_iter(told),
        [
            "User:ann RegisterSchema Begun AVRO schema ef524ea1-b91e-7317-3d93-8ade36c1db32",
            "User:ann AlterSchemaConfig Begun compatibilityLevel=FULL, defaultMetadata",
            "User:ann DeleteSubject Begun versions up to 1, softly",
            "User:bob Read Denied ",
        ]
    );
}
