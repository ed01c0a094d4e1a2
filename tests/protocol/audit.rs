//! The audit trail: what it tells, that it is whole, and that no client can touch it.

use klamm_metadata::{AUDIT_TOPIC, AuditLine, AuditOutcome};
use klamm_wire::frame;
use klamm_wire::messages::create_acls::{AclCreation, CreateAclsRequest};
use klamm_wire::messages::delete_topics::{DeleteTopicState, DeleteTopicsRequest};
use klamm_wire::messages::klamm_admin::AwaitAuditTrailRequest;
use klamm_wire::messages::produce::ProduceRequest;

use crate::support::*;

impl Client {
    pub(crate) fn audit_topic(&mut self) -> Topic {
        wait_until("the relay", || {
            self.ask(&AwaitAuditTrailRequest { timeout_ms: 1000 }).waiting == 0
        });
        Topic { name: AUDIT_TOPIC.into(), id: self.metadata(AUDIT_TOPIC).topic_id }
    }

    /// Every event so far. Each is there once, in order.
    pub(crate) fn trail(&mut self) -> Vec<AuditLine> {
        let topic = self.audit_topic();
        let parse = |value: &String| serde_json::from_str::<AuditLine>(value).unwrap();
        let lines = Vec::from_iter(self.values(&topic).iter().map(parse));
        assert!(lines.iter().map(|line| line.sequence).eq(0..lines.len() as u64), "{lines:#?}");
        lines
    }
}

#[test]
fn each_change_says_who_did_what_to_which_resource() {
    let node = Node::start(&[]);
    let (mut client, began) = (node.connect(), now());
    let (topic, reader) = (client.create_topic("orders", 2, &[]), Member::of(&client.group()));
    client.set(&topic, "retention.ms", "600000");
    client.append(&topic, &batch(&["a"]));
    client.commit(&reader, &topic, 1);
    client.delete_records(&topic, 1).unwrap();
    assert_eq!(client.delete_group(&reader.group), ErrorCode::NONE);
    client.delete_topic(&topic);

    let trail = client.trail();
    let told = trail
        .iter()
        .map(|it| format!("{} {} {}: {}", it.action, it.resource, it.outcome, it.detail));
    let expected = [
        format!(
            "CreateTopics Topic:orders Done: created with id {}; partitions=2, replicas=1",
            topic.id
        ),
        "AlterConfigs Topic:orders Done: retention.ms=600000".into(),
        "DeleteRecords Topic:orders Begun: partition 0 below 1".into(),
        format!("DeleteGroups Group:{} Begun: ", reader.group),
        format!("DeleteTopics Topic:orders Done: id {} deleted", topic.id),
    ];
    assert_eq!(Vec::from_iter(told), expected);
    for line in &trail {
        assert_eq!((&*line.principal, line.count), ("User:ANONYMOUS", 1));
        assert!(line.address.starts_with("127.0.0.1:") && !line.client_id.is_empty());
        assert!((began..=now()).contains(&line.timestamp));
    }
}

#[test]
fn no_change_is_missing_or_repeated_across_crashes() {
    let mut node = Node::start(&[]);
    let (mut client, mut created) = (node.connect(), Vec::new());
    for round in 0..6 {
        for _ in 0..=round {
            let name = unique_name();
            assert_eq!(
                only(client.ask(&create_request(&name, 1, &[])).topics).error_code,
                ErrorCode::NONE
            );
            created.push(format!("Topic:{name}"));
        }
        client = node.crash_and_resume();
    }
    assert_eq!(Vec::from_iter(client.trail().into_iter().map(|line| line.resource)), created);
}

#[test]
fn events_wait_while_their_topic_cannot_take_them() {
    let mut node = Node::start(&[&format!("klamm.disk.reserve.bytes={}", 1_u64 << 60)]);
    let mut client = node.connect();
    client.create_topic("orders", 1, &[]);
    assert_eq!(client.ask(&AwaitAuditTrailRequest { timeout_ms: 100 }).waiting, 1);
    node.settings.clear();
    assert_eq!(only(node.crash_and_resume().trail()).resource, "Topic:orders");
}

#[test]
fn no_client_can_make_write_trim_alter_or_delete_the_topic() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    let squat = create_request(AUDIT_TOPIC, 1, &[("retention.ms", "1")]);
    assert_eq!(only(client.ask(&squat).topics).error_code, ErrorCode::INVALID_TOPIC_EXCEPTION);
    client.topic(&[]);
    let (topic, before) = (client.audit_topic(), client.trail());
    assert!(client.metadata(AUDIT_TOPIC).is_internal);

    // Kafka lets this client id write to its internal topics.
    let (request, version) =
        (produce_request(&topic, &[(0, batch(&["forged"]))]), latest::<ProduceRequest>());
    client.write(&frame::encode_request(&request, version, 0, Some("__admin_client")).unwrap());
    client.read_frame();
    assert_eq!(
        client.try_append(&topic, &batch(&["forged"])),
        Err(ErrorCode::INVALID_TOPIC_EXCEPTION)
    );
    let who = client.transactor();
    client.enlist(3, &who.add_request(&topic, &[0]));
    _ = client.end(4, &who, true);
    client.take_over(&who);

    assert_eq!(client.delete_records(&topic, -1), Err(ErrorCode::INVALID_TOPIC_EXCEPTION));
    for (edit, name) in [(Edit::Set, "retention.ms"), (Edit::Delete, "retention.bytes")] {
        assert_eq!(
            client.edit((TOPIC_RESOURCE, AUDIT_TOPIC), edit, name, "1"),
            ErrorCode::POLICY_VIOLATION
        );
    }
    let topics = vec![DeleteTopicState { name: None, topic_id: topic.id }];
    let deleted = only(client.ask(&DeleteTopicsRequest { topics, ..default() }).responses);
    assert_eq!(deleted.error_code, ErrorCode::INVALID_REQUEST);

    for attempt in ["Write", "DeleteRecords", "AlterConfigs", "DeleteTopics"] {
        wait_until(attempt, || client.trail().iter().any(|line| line.action == attempt));
    }
    let after = client.trail();
    assert_eq!(after[..before.len()], before);
    assert!(
        after[before.len()..].iter().all(|line| line.outcome == AuditOutcome::Refused),
        "{after:#?}"
    );
    assert!(client.offset_at(&topic, -1) <= client.trail().len() as i64, "a marker was written");
}

#[test]
fn denials_that_repeat_are_counted() {
    let mut node = Node::start(&[
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    ]);
    let mut client = node.connect();
    for _ in 0..200 {
        assert_eq!(client.metadata("secret").error_code, ErrorCode::TOPIC_AUTHORIZATION_FAILED);
    }
    // A node that stops reports what it has counted.

    node.stop();
    node.settings.clear();
    node.resume();
    let trail = node.connect().trail();
    assert_eq!(trail.iter().map(|line| line.count).sum::<u64>(), 200);
    assert!(trail.len() < 10, "{trail:#?}");
    for line in trail {
        assert_eq!(
            (&*line.action, &*line.resource, line.outcome),
            ("Describe", "Topic:secret", AuditOutcome::Denied)
        );
    }
}

#[test]
fn a_change_too_long_for_one_event_is_told_in_full() {
    let node = Node::start(&[
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users=User:ANONYMOUS",
    ]);
    let mut client = node.connect();
    let users = Vec::from_iter((100..400).map(|number| format!("User:{number}")));
    let may_read = |user: &String| AclCreation {
        resource_type: 2,
        resource_name: "orders".into(),
        resource_pattern_type: 3,
        principal: user.as_str().into(),
        host: "*".into(),
        operation: 3,
        permission_type: 3,
    };
    client.ask(&CreateAclsRequest { creations: users.iter().map(may_read).collect() });
    let told = Vec::from_iter(client.trail().into_iter().map(|line| line.detail));
    let added = Vec::from_iter(users.iter().map(|user| format!("added Allow {user} Read from *")));
    assert_eq!(told.join("; "), added.join("; "));

    let replicas = Vec::from_iter((0..2000).map(|index| format!("{index}:1"))).join(",");
    let settings = [("leader.replication.throttled.replicas", &*replicas), ("retention.ms", "1")];
    client.create_topic("orders", 1, &settings);
    let creation = only(client.trail().split_off(told.len()));
    assert!(creation.detail.contains("..., retention.ms=1"), "{creation:?}");
}
